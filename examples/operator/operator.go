// Package operator stands for an operator that prepares hosted control planes
// for their nodes. Its test shows how to assert that a node could join.
package operator

import (
	"context"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/rbac"
	"github.com/kubejoin/kubejoin/token"
)

// Tenant is one hosted cluster.
type Tenant struct {
	Name, Server string
	CAData       []byte
	// TokenGroup is the group of its nodes' token.
	TokenGroup string
}

// Reconcile opens a tenant's cluster for joins, and returns its nodes' token.
func Reconcile(ctx context.Context, client kubernetes.Interface, tenant Tenant) (token.Token, error) {
	if err := rbac.Ensure(ctx, client.RbacV1(), rbac.Objects(rbac.WorkerJoin(tenant.TokenGroup)...)); err != nil {
		return token.Token{}, err
	}
	if err := discovery.Publish(ctx, client.CoreV1().ConfigMaps("kube-public"), tenant.Server, tenant.CAData); err != nil {
		return token.Token{}, err
	}
	spec := token.NodeSpec(time.Hour)
	spec.Groups = []string{tenant.TokenGroup}
	spec, err := token.NewStore(client.CoreV1().Secrets("kube-system")).Ensure(ctx, tenant.Name, spec)
	return spec.Token, err
}
