package rbac_test

import (
	"context"
	"fmt"
	"log"

	"k8s.io/client-go/kubernetes/fake"

	"github.com/kubejoin/kubejoin/discovery/discoverytest"
	"github.com/kubejoin/kubejoin/rbac"
)

func ExampleCheck() {
	report, _ := rbac.Check(context.Background(), rbac.Offline(rbac.Policy{}), rbac.Discovery()...)
	fmt.Println(report.Findings[0].Message)
	// Output:
	// system:anonymous may not get configmaps cluster-info in kube-public, so token discovery cannot read cluster-info
}

func ExampleLive() {
	cluster, err := discoverytest.Start(discoverytest.SignerForbidden)
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	report, _ := rbac.Check(context.Background(),
		rbac.Live(cluster.Clientset().AuthorizationV1().SubjectAccessReviews()), rbac.WorkerJoin()...)
	fmt.Println(report.Findings[0].Code, report.Findings[0].Subject)
	// Output: signer-forbidden system:serviceaccount:kube-system:bootstrap-signer
}

func ExampleEnsure() {
	ctx, client := context.Background(), fake.NewClientset().RbacV1()
	for range 2 {
		policy, _ := rbac.Load(ctx, client)
		gaps, _ := rbac.Unmet(ctx, rbac.Offline(policy), rbac.WorkerJoin()...)
		fmt.Println(len(gaps), rbac.Ensure(ctx, client, rbac.Objects(gaps...)))
	}
	// Output:
	// 7 <nil>
	// 0 <nil>
}

func ExampleObjects() {
	for _, binding := range rbac.Objects(rbac.NodeCSR("system:bootstrappers:workers")...).ClusterRoleBindings {
		fmt.Println(binding.RoleRef.Name, binding.Subjects[0].Name)
	}
	// Output:
	// system:node-bootstrapper system:bootstrappers:workers
	// system:certificates.k8s.io:certificatesigningrequests:nodeclient system:bootstrappers:workers
	// system:certificates.k8s.io:certificatesigningrequests:selfnodeclient system:nodes
}

func ExampleParse() {
	policy, _ := rbac.Parse([]byte(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: any-name}
roleRef: {kind: ClusterRole, name: cluster-admin}
subjects: [{kind: Group, name: "system:bootstrappers"}]
`))
	report, _ := rbac.Check(context.Background(), rbac.Offline(policy), rbac.Limits()...)
	fmt.Println(len(report.Findings), report.Findings[0].Code)
	// Output: 2 permission-too-broad
}

func ExampleNodeUpgrade() {
	policy := rbac.Objects(rbac.WorkerJoin()...)
	report, _ := rbac.Check(context.Background(), rbac.Offline(policy), rbac.NodeUpgrade()...)
	fmt.Println(report.Findings[0].Subject, len(report.Findings))
	// Output: group system:nodes 2
}
