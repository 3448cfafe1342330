// Open is what an installer does around the start of a control plane that kubeadm
// did not make. It checks the network and derives the controller manager's arguments.
// Given a kubeconfig, it then writes all that kubeadm join needs, and prints the join command.
//
//	go run ./examples/open -pods 10.244.0.0/16 -services 10.96.0.0/16 -kubeconfig admin.conf
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/rbac"
	"github.com/kubejoin/kubejoin/token"
)

func main() {
	log.SetFlags(0)
	var network dualstack.Network
	flag.StringVar(&network.PodSubnet, "pods", "10.244.0.0/16", "the pod `CIDRs`")
	flag.StringVar(&network.ServiceSubnet, "services", "10.96.0.0/16", "the service `CIDRs`")
	flag.StringVar(&network.KubernetesVersion, "version", "", "the cluster's `version`; empty asks the API server")
	kubeconfig := flag.String("kubeconfig", "", "the new cluster's admin `file`")
	flag.Parse()

	if err := plan(os.Stdout, network); err != nil {
		log.Fatal(err)
	}
	if *kubeconfig == "" {
		return
	}
	admin, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err == nil {
		err = open(context.Background(), os.Stdout, admin, network)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// plan runs before anything is built.
func plan(out io.Writer, network dualstack.Network) (err error) {
	if network.ControllerManagerArgs, err = dualstack.ControllerManagerArgs(network); err != nil {
		return err
	}
	if err := dualstack.Check(network).Err(); err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, "kube-controller-manager", strings.Join(network.ControllerManagerArgs.Strings(), " "))
	return err
}

// open runs once the control plane answers. A second run writes nothing.
func open(ctx context.Context, out io.Writer, admin *rest.Config, network dualstack.Network) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	client, err := kubernetes.NewForConfig(admin)
	if err != nil {
		return err
	}
	if err := rest.LoadTLSFiles(admin); err != nil {
		return err
	}
	// Permissions come first: the signer never retries a write that was refused.
	if err := grant(ctx, client); err != nil {
		return err
	}
	clusterInfo := client.CoreV1().ConfigMaps("kube-public")
	if err := discovery.Publish(ctx, clusterInfo, admin.Host, admin.CAData); err != nil {
		return err
	}
	spec, err := token.NewStore(client.CoreV1().Secrets("kube-system")).Ensure(ctx, "installer",
		token.NodeSpec(24*time.Hour))
	if err != nil {
		return err
	}
	if err := discovery.WaitSigned(ctx, clusterInfo, spec.Token); err != nil {
		return err
	}
	params, err := joinconfig.ForCluster(admin, spec.Token)
	if err != nil {
		return err
	}
	if err := publishConfig(ctx, client, params.Endpoint, network); err != nil {
		return err
	}
	command, err := params.Command()
	if err == nil {
		_, err = fmt.Fprintln(out, command)
	}
	return err
}

// publishConfig writes the two ConfigMaps that kubeadm join reads after discovery.
func publishConfig(ctx context.Context, client kubernetes.Interface, endpoint string, network dualstack.Network) error {
	if network.KubernetesVersion == "" {
		version, err := client.Discovery().ServerVersion()
		if err != nil {
			return err
		}
		network.KubernetesVersion = version.GitVersion
	}
	return joinconfig.PublishConfig(ctx, client.CoreV1().ConfigMaps("kube-system"), joinconfig.ClusterConfig{
		KubernetesVersion: network.KubernetesVersion, ControlPlaneEndpoint: endpoint,
		PodSubnet: network.PodSubnet, ServiceSubnet: network.ServiceSubnet,
	})
}

// grant adds only the permissions that the cluster lacks.
func grant(ctx context.Context, client kubernetes.Interface) error {
	policy, err := rbac.Load(ctx, client.RbacV1())
	if err != nil {
		return err
	}
	gaps, err := rbac.Unmet(ctx, rbac.Offline(policy), append(rbac.WorkerJoin(), rbac.NodeUpgrade()...)...)
	if err != nil {
		return err
	}
	return rbac.Ensure(ctx, client.RbacV1(), rbac.Objects(gaps...))
}
