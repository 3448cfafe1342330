// Package kubeadm reads kubeadm's own documents.
package kubeadm

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/document"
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
	dualstack.Arg
	At document.Value
}

// ExtraArgs reads arguments as a map (v1beta3) or as a list of names and values
// (v1beta4). A template in place of either is an argument of that name.
func ExtraArgs(v document.Value) (args []Arg) {
	if v.IsMap() {
		for _, e := range Bounded(v, v.Entries()) {
			args = append(args, Arg{dualstack.Arg{Name: e.Key, Value: e.Value.Text()}, e.Value})
		}
		return args
	}
	for _, item := range Bounded(v, v.Items()) {
		args = append(args, Arg{dualstack.Arg{Name: item.Get("name").Text(), Value: item.Get("value").Text()}, item})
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

// Plain drops the places.
func Plain(args []Arg) (plain dualstack.Args) {
	for _, arg := range args {
		plain = append(plain, arg.Arg)
	}
	return plain
}

// Cluster is what a ClusterConfiguration says of a running cluster.
type Cluster struct {
	Network      dualstack.Network
	ExternalEtcd bool
}

// ReadCluster reads the ClusterConfiguration of the kubeadm-config ConfigMap.
func ReadCluster(text string) (*Cluster, error) {
	file, err := document.Parse(ClusterKey, []byte(text))
	if err != nil {
		return nil, err
	}
	if len(file.Documents) == 0 {
		return nil, errors.New("its ClusterConfiguration key is missing or empty")
	}
	doc := file.Documents[0]
	cluster := &Cluster{
		ExternalEtcd: doc.Get("etcd", "external").Exists(),
		Network: dualstack.Network{
			KubernetesVersion:     doc.Get("kubernetesVersion").Text(),
			PodSubnet:             doc.Get("networking", "podSubnet").Text(),
			ServiceSubnet:         doc.Get("networking", "serviceSubnet").Text(),
			ControlPlaneEndpoint:  doc.Get("controlPlaneEndpoint").Text(),
			ControllerManagerArgs: Plain(ExtraArgs(doc.Get("controllerManager", "extraArgs"))),
			APIServerArgs:         Plain(ExtraArgs(doc.Get("apiServer", "extraArgs"))),
		},
	}
	return cluster, file.Err()
}

// Fatal returns the findings that stop a network's controller manager or its signer.
func Fatal(n dualstack.Network) []kubejoin.Finding {
	return slices.DeleteFunc(dualstack.Check(n).Findings, func(f kubejoin.Finding) bool {
		return f.Code != kubejoin.CodeSignerDisabled && !strings.HasPrefix(f.Message, "kube-controller-manager ")
	})
}
