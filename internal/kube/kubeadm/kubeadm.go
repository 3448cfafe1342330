// Package kubeadm reads kubeadm's own documents.
package kubeadm

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/placeholder"
)

// Group is the API group of kubeadm's documents.
const Group = "kubeadm.k8s.io"

// Where, in kube-system, a cluster keeps its ClusterConfiguration.
const (
	ConfigMap  = "kubeadm-config"
	ClusterKey = "ClusterConfiguration"
)

// Arg is an extra argument and where it is written.
type Arg struct {
	Name, Value string
	At          document.Value
}

// ExtraArgs reads arguments as a map (v1beta3) or as a list of names and values
// (v1beta4). A template in place of either is an argument of that name.
func ExtraArgs(v document.Value) (args []Arg) {
	if v.IsMap() {
		for _, e := range Bounded(v, v.Entries()) {
			args = append(args, Arg{flagName(e.Key), e.Value.Text(), e.Value})
		}
		return args
	}
	for _, item := range Bounded(v, v.Items()) {
		args = append(args, Arg{flagName(item.Get("name").Text()), item.Get("value").Text(), item})
	}
	return args
}

// Bounded returns one component's arguments, or fails their place if there are
// many more than any component has flags.
func Bounded[T any](at document.Value, args []T) []T {
	const most = 1000
	if len(args) > most {
		at.Fail(fmt.Sprintf("is past the limit of %d arguments", most))
		return nil
	}
	return args
}

// flagName returns a name as the components read it: _ is -.
func flagName(name string) string {
	if placeholder.In(name) {
		return name
	}
	return strings.ReplaceAll(name, "_", "-")
}

// Cluster is what a ClusterConfiguration says of a running cluster.
type Cluster struct {
	Version, PodSubnet, ServiceSubnet    string
	ControlPlaneEndpoint                 string
	ControllerManagerArgs, APIServerArgs []Arg
}

// ReadCluster reads the ClusterConfiguration of the kubeadm-config ConfigMap.
func ReadCluster(text string) (*Cluster, error) {
	file, err := document.Parse(ClusterKey, text)
	if err != nil {
		return nil, err
	}
	if len(file.Documents) == 0 {
		return nil, errors.New("its ClusterConfiguration key is missing or empty")
	}
	doc := file.Documents[0]
	cluster := &Cluster{
		Version:               doc.Get("kubernetesVersion").Text(),
		PodSubnet:             doc.Get("networking", "podSubnet").Text(),
		ServiceSubnet:         doc.Get("networking", "serviceSubnet").Text(),
		ControlPlaneEndpoint:  doc.Get("controlPlaneEndpoint").Text(),
		ControllerManagerArgs: ExtraArgs(doc.Get("controllerManager", "extraArgs")),
		APIServerArgs:         ExtraArgs(doc.Get("apiServer", "extraArgs")),
	}
	return cluster, file.Err()
}

// NodeNameRule says what IsNodeName asks for.
const NodeNameRule = `a node's name must be a DNS subdomain: letters, digits, "-" and ".", with a letter or digit at ` +
	`each end`

// IsNodeName reports whether kubeadm takes a name, which it first trims and puts into lower case.
func IsNodeName(name string) bool {
	return len(validation.IsDNS1123Subdomain(strings.ToLower(strings.TrimSpace(name)))) == 0
}
