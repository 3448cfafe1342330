package ctrlclient_test

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/kubejoin/kubejoin/ctrlclient"
	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/rbac"
	"github.com/kubejoin/kubejoin/token"
)

func ExampleTokens() {
	tokens := ctrlclient.Tokens(fake.NewClientBuilder().Build())
	spec, err := tokens.Ensure(context.Background(), "machine-1", token.NodeSpec(time.Hour))
	fmt.Println(spec.Token.ID(), err)
	// Output: izl429 <nil>
}

func ExampleClusterInfo() {
	caData, _, _ := cert.GenerateSelfSignedCertKey("ca", nil, nil)
	clusterInfo := ctrlclient.ClusterInfo(fake.NewClientBuilder().Build())
	fmt.Println(discovery.Publish(context.Background(), clusterInfo, "https://cluster.example:6443", caData))
	// Output: <nil>
}

func ExampleEnsureRBAC() {
	ctx, c := context.Background(), fake.NewClientBuilder().Build()
	_ = ctrlclient.EnsureRBAC(ctx, c, rbac.Objects(rbac.Discovery()...))
	policy, _ := ctrlclient.LoadRBAC(ctx, c)
	fmt.Println(policy.RoleBindings[0].Name)
	// Output: kubeadm:bootstrap-signer-clusterinfo
}

func ExampleCondition() {
	report := dualstack.Check(dualstack.Network{PodSubnet: "10.0.0.0/33"})
	condition := ctrlclient.Condition("NetworkValid", report)
	fmt.Println(condition.Status, condition.Reason)
	// Output: False RangeMalformed
}

func ExampleFieldErrors() {
	report := dualstack.Check(dualstack.Network{PodSubnet: "10.0.0.0/33"})
	root := field.NewPath("spec", "network")
	errs, _ := ctrlclient.FieldErrors(report, root, map[string]*field.Path{"podSubnet": root.Child("pods")})
	fmt.Println(errs[0].Field)
	// Output: spec.network.pods
}
