package rbac

import (
	"context"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/kube/manifest"
	"github.com/kubejoin/kubejoin/internal/text/charset"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Policy is a set of RBAC objects.
type Policy struct {
	Roles               []rbacv1.Role
	ClusterRoles        []rbacv1.ClusterRole
	RoleBindings        []rbacv1.RoleBinding
	ClusterRoleBindings []rbacv1.ClusterRoleBinding
}

// object is a pointer to one of the four kinds.
type object[T any] interface {
	*T
	metav1.Object
	runtime.Object
}

// PolicyOf collects the RBAC objects among objects, and ignores the rest.
func PolicyOf(objects ...runtime.Object) Policy {
	var p Policy
	for _, o := range objects {
		switch o := o.(type) {
		case *rbacv1.Role:
			p.Roles = append(p.Roles, *o)
		case *rbacv1.ClusterRole:
			p.ClusterRoles = append(p.ClusterRoles, *o)
		case *rbacv1.RoleBinding:
			p.RoleBindings = append(p.RoleBindings, *o)
		case *rbacv1.ClusterRoleBinding:
			p.ClusterRoleBindings = append(p.ClusterRoleBindings, *o)
		}
	}
	return p
}

// Objects returns copies of the policy's objects with their kinds set, roles
// before bindings, for any client to create.
func (p Policy) Objects() []runtime.Object {
	objects := appendTyped(nil, p.ClusterRoles, "ClusterRole")
	objects = appendTyped(objects, p.Roles, "Role")
	objects = appendTyped(objects, p.ClusterRoleBindings, "ClusterRoleBinding")
	return appendTyped(objects, p.RoleBindings, "RoleBinding")
}

func appendTyped[T any, P object[T]](objects []runtime.Object, items []T, kind string) []runtime.Object {
	for i := range items {
		o := P(&items[i]).DeepCopyObject()
		o.GetObjectKind().SetGroupVersionKind(rbacv1.SchemeGroupVersion.WithKind(kind))
		objects = append(objects, o)
	}
	return objects
}

// YAML returns the policy as a stream of documents, for kubectl.
// Managed fields are left out.
func (p Policy) YAML() []byte {
	var stream []byte
	for i, o := range p.Objects() {
		if i > 0 {
			stream = append(stream, "---\n"...)
		}
		o.(metav1.Object).SetManagedFields(nil)
		text, _ := yaml.Marshal(o) // without managed fields, nothing in these types can fail to marshal
		stream = append(stream, text...)
	}
	return stream
}

// Parse reads the RBAC objects of YAML or JSON manifests, also inside lists, and
// ignores other kinds. An object that holds a template is an error, since what
// it grants is unknown.
func Parse(manifests []byte) (Policy, error) {
	file, err := document.Parse("", charset.Decode(manifests))
	if err != nil {
		return Policy{}, err
	}
	objects, templates := manifest.RBAC(document.Objects(file.Documents))
	if err := file.Err(); err != nil {
		return Policy{}, err
	}
	if len(templates) > 0 {
		return Policy{}, fmt.Errorf("%s is still a template", templates[0].Subject())
	}
	return PolicyOf(objects...), nil
}

// Client reads and writes RBAC objects. clientset.RbacV1() is one, real or fake.
type Client interface {
	rbacclient.RolesGetter
	rbacclient.ClusterRolesGetter
	rbacclient.RoleBindingsGetter
	rbacclient.ClusterRoleBindingsGetter
}

// Load reads every RBAC object of a cluster, in pages.
func Load(ctx context.Context, client Client) (p Policy, err error) {
	limit, all := apicall.Limit(ctx), metav1.ListOptions{}
	p.Roles, err = apicall.List(ctx, limit, all, client.Roles(metav1.NamespaceAll).List,
		func(l *rbacv1.RoleList) []rbacv1.Role { return l.Items })
	if err == nil {
		p.ClusterRoles, err = apicall.List(ctx, limit, all, client.ClusterRoles().List,
			func(l *rbacv1.ClusterRoleList) []rbacv1.ClusterRole { return l.Items })
	}
	if err == nil {
		p.RoleBindings, err = apicall.List(ctx, limit, all, client.RoleBindings(metav1.NamespaceAll).List,
			func(l *rbacv1.RoleBindingList) []rbacv1.RoleBinding { return l.Items })
	}
	if err == nil {
		p.ClusterRoleBindings, err = apicall.List(ctx, limit, all, client.ClusterRoleBindings().List,
			func(l *rbacv1.ClusterRoleBindingList) []rbacv1.ClusterRoleBinding { return l.Items })
	}
	if err != nil {
		return Policy{}, fmt.Errorf("listing RBAC objects: %w", quote.Error(err))
	}
	return p, nil
}
