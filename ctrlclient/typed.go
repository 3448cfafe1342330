package ctrlclient

import (
	"context"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// objects has the methods of a typed client of client-go, for the kind T and its list L.
type objects[T, L any] struct {
	client    client.Client
	namespace string
}

func typed[T, L any](c client.Client, namespace string) objects[T, L] {
	return objects[T, L]{c, namespace}
}

func object[T any](value *T) client.Object { return any(value).(client.Object) }

func (o objects[T, L]) Get(ctx context.Context, name string, _ metav1.GetOptions) (*T, error) {
	value := new(T)
	return value, o.client.Get(ctx, client.ObjectKey{Namespace: o.namespace, Name: name}, object(value))
}

// List passes on neither pages nor fields, which a cache cannot serve. Its callers filter again.
func (o objects[T, L]) List(ctx context.Context, options metav1.ListOptions) (*L, error) {
	selector, err := labels.Parse(options.LabelSelector)
	if err != nil {
		return nil, err
	}
	list := new(L)
	return list, o.client.List(ctx, any(list).(client.ObjectList), client.InNamespace(o.namespace),
		client.MatchingLabelsSelector{Selector: selector})
}

// Create works on a copy, as client-go leaves its argument alone.
func (o objects[T, L]) Create(ctx context.Context, value *T, options metav1.CreateOptions) (*T, error) {
	stored := object(value).DeepCopyObject().(client.Object)
	return any(stored).(*T), o.client.Create(ctx, stored, &client.CreateOptions{DryRun: options.DryRun})
}

func (o objects[T, L]) Update(ctx context.Context, value *T, options metav1.UpdateOptions) (*T, error) {
	stored := object(value).DeepCopyObject().(client.Object)
	return any(stored).(*T), o.client.Update(ctx, stored, &client.UpdateOptions{DryRun: options.DryRun})
}

func (o objects[T, L]) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	value := object(new(T))
	value.SetNamespace(o.namespace)
	value.SetName(name)
	return o.client.Delete(ctx, value, &client.DeleteOptions{Preconditions: options.Preconditions, DryRun: options.DryRun})
}

// rbacClient serves rbac.Ensure and rbac.Load, which only get, list, create and update.
// Each kind's other methods come from a nil interface, one level deeper, so it is not exported.
type rbacClient struct{ client client.Client }

type (
	roles struct {
		objects[rbacv1.Role, rbacv1.RoleList]
		otherRoleMethods
	}
	roleBindings struct {
		objects[rbacv1.RoleBinding, rbacv1.RoleBindingList]
		otherRoleBindingMethods
	}
	clusterRoles struct {
		objects[rbacv1.ClusterRole, rbacv1.ClusterRoleList]
		otherClusterRoleMethods
	}
	clusterRoleBindings struct {
		objects[rbacv1.ClusterRoleBinding, rbacv1.ClusterRoleBindingList]
		otherClusterRoleBindingMethods
	}

	otherRoleMethods        struct{ rbacclient.RoleInterface }
	otherRoleBindingMethods struct {
		rbacclient.RoleBindingInterface
	}
	otherClusterRoleMethods struct {
		rbacclient.ClusterRoleInterface
	}
	otherClusterRoleBindingMethods struct {
		rbacclient.ClusterRoleBindingInterface
	}
)

func (c rbacClient) Roles(namespace string) rbacclient.RoleInterface {
	return roles{objects: typed[rbacv1.Role, rbacv1.RoleList](c.client, namespace)}
}

func (c rbacClient) RoleBindings(namespace string) rbacclient.RoleBindingInterface {
	return roleBindings{objects: typed[rbacv1.RoleBinding, rbacv1.RoleBindingList](c.client, namespace)}
}

func (c rbacClient) ClusterRoles() rbacclient.ClusterRoleInterface {
	return clusterRoles{objects: typed[rbacv1.ClusterRole, rbacv1.ClusterRoleList](c.client, "")}
}

func (c rbacClient) ClusterRoleBindings() rbacclient.ClusterRoleBindingInterface {
	return clusterRoleBindings{objects: typed[rbacv1.ClusterRoleBinding, rbacv1.ClusterRoleBindingList](c.client, "")}
}
