package rbac

import (
	"context"
	"errors"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Ensure creates the policy's objects, or adds their rules and subjects to the
// ones that exist. It removes nothing, and a second call writes nothing. A
// binding's role cannot be changed, so where one of the same name refers to
// another role, Ensure makes a second with ":kubejoin" after the name.
//
// Since it only adds, it can share objects. A grant from [Objects] goes into the
// object that kubeadm or Kubernetes has for it, such as kubeadm:get-nodes, so it
// writes nothing on a cluster that kubeadm set up.
//
// The signer never retries a failed write. After its permissions are restored, create
// a token or change cluster-info so that it tries again.
func Ensure(ctx context.Context, client Client, policy Policy) error {
	for _, o := range policy.Objects() {
		var err error
		o.(metav1.Object).SetName(sharedName(o.(metav1.Object).GetName()))
		switch want := o.(type) {
		case *rbacv1.ClusterRole:
			err = reconcile(ctx, client.ClusterRoles(), want, func(have *rbacv1.ClusterRole) (bool, error) {
				return mergeClusterRole(have, want)
			})
		case *rbacv1.Role:
			want.Namespace = namespaced(&want.ObjectMeta).namespace
			err = reconcile(ctx, client.Roles(want.Namespace), want, func(have *rbacv1.Role) (bool, error) {
				return addRules(&have.Rules, want.Rules), nil
			})
		case *rbacv1.ClusterRoleBinding:
			want.RoleRef.Name = sharedName(want.RoleRef.Name)
			err = reconcile(ctx, client.ClusterRoleBindings(), want, func(have *rbacv1.ClusterRoleBinding) (bool, error) {
				return addSubjects(&have.Subjects, want.Subjects), sameRole(have.RoleRef, want.RoleRef)
			})
		case *rbacv1.RoleBinding:
			want.RoleRef.Name = sharedName(want.RoleRef.Name)
			want.Namespace = namespaced(&want.ObjectMeta).namespace
			err = reconcile(ctx, client.RoleBindings(want.Namespace), want, func(have *rbacv1.RoleBinding) (bool, error) {
				return addSubjects(&have.Subjects, want.Subjects), sameRole(have.RoleRef, want.RoleRef)
			})
		}
		if err != nil {
			return fmt.Errorf("ensuring %s %s: %w", o.GetObjectKind().GroupVersionKind().Kind,
				quote.Value(o.(metav1.Object).GetName()), quote.Error(err))
		}
	}
	return nil
}

func mergeClusterRole(have, want *rbacv1.ClusterRole) (bool, error) {
	switch {
	case have.AggregationRule != nil && want.AggregationRule != nil:
		return addSelectors(have.AggregationRule, want.AggregationRule.ClusterRoleSelectors), nil
	case want.AggregationRule != nil:
		return false, errors.New("it exists without aggregation, which would replace its rules")
	}
	changed := addRules(&have.Rules, want.Rules)
	if changed && have.AggregationRule != nil {
		return false, errors.New("it is aggregated, so rules added to it would not last")
	}
	return changed, nil
}

var errOtherRole = errors.New("it refers to another role")

func sameRole(have, want rbacv1.RoleRef) error {
	if have.Kind != want.Kind || have.Name != want.Name {
		return errOtherRole
	}
	return nil
}

type objectClient[P any] interface {
	Get(context.Context, string, metav1.GetOptions) (P, error)
	Create(context.Context, P, metav1.CreateOptions) (P, error)
	Update(context.Context, P, metav1.UpdateOptions) (P, error)
}

// reconcile is not component-helpers' own, which takes no context and deletes a
// binding whose role differs.
func reconcile[P metav1.Object](ctx context.Context, client objectClient[P], want P,
	merge func(have P) (changed bool, err error)) error {
	want.SetResourceVersion("")
	want.SetUID("")
	lost := func(err error) bool {
		return apicall.Lost(err) || errors.Is(err, errOtherRole)
	}
	return apicall.Settle(ctx, lost, func() error {
		have, err := apicall.Call(ctx, apicall.Limit(ctx), func(ctx context.Context) (P, error) {
			return client.Get(ctx, want.GetName(), metav1.GetOptions{})
		})
		absent := apierrors.IsNotFound(err)
		if !absent {
			if err != nil {
				return err
			}
			changed, err := merge(have)
			if errors.Is(err, errOtherRole) {
				want.SetName(want.GetName() + ":kubejoin")
			}
			if err != nil || !changed {
				return err
			}
		}
		_, err = apicall.Call(ctx, apicall.Limit(ctx), func(ctx context.Context) (P, error) {
			if absent {
				return client.Create(ctx, want, metav1.CreateOptions{})
			}
			return client.Update(ctx, have, metav1.UpdateOptions{})
		})
		return err
	})
}
