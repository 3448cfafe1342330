package rbac

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubejoin/kubejoin/internal/kube/builtinrbac"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// A key names an object. The namespace is empty for the cluster-wide kinds.
type key struct{ namespace, name string }

func namespaced(meta *metav1.ObjectMeta) key {
	return key{cmp.Or(meta.Namespace, metav1.NamespaceDefault), meta.Name} // where kubectl would put it
}

func (k key) describe(kind string) string {
	if k.namespace == "" {
		return "Cluster" + kind + " " + quote.Value(k.name)
	}
	return kind + " " + quote.Value(k.namespace+"/"+k.name)
}

type role struct {
	key
	rules    []rbacv1.PolicyRule
	labels   labels.Set
	selects  *rbacv1.AggregationRule
	members  []*role // of an aggregated role
	bindings []*binding
}

type binding struct {
	key
	ref      key
	role     *role // nil when ref dangles
	subjects []rbacv1.Subject
}

// A principal is a user or a group, as a request names it.
type principal struct {
	group bool
	name  string
}

type scoped struct {
	principal
	namespace string
}

type offline struct {
	roles    map[key]*role
	bindings []binding
	// bound holds the bindings that name a principal, by their namespace.
	bound map[scoped][]*binding
	// naming holds the roles with a rule that spells a resource out, or, under
	// "", that has URLs.
	naming map[string][]*role
}

// Offline answers as the API server's RBAC authorizer would from the policy,
// which must not change afterwards. It is safe for concurrent use.
//
// Kubernetes' built-in roles and bindings for the path of a join are assumed,
// unless the policy has one of the same name or lists that kind from a real
// cluster. It tells such a list by the built-in system:discovery and
// extension-apiserver-authentication-reader, so a built-in role that was
// deleted from a cluster is seen to be missing.
func Offline(policy Policy) Authorizer {
	o := &offline{roles: make(map[key]*role, len(policy.Roles)+len(policy.ClusterRoles))}
	o.bindings = make([]binding, 0, len(policy.RoleBindings)+len(policy.ClusterRoleBindings)+16)
	position := make(map[key]int, cap(o.bindings))
	bind := func(b binding, ref rbacv1.RoleRef) {
		if b.ref.name = ref.Name; ref.Kind == "Role" {
			b.ref.namespace = cmp.Or(b.namespace, "(none)") // a ClusterRoleBinding cannot refer to a Role
		} else if ref.Kind != "ClusterRole" {
			b.ref.namespace = "(unknown kind)"
		}
		if i, seen := position[b.key]; seen { // applying a later object replaces the earlier
			o.bindings[i] = b
			return
		}
		position[b.key] = len(o.bindings)
		o.bindings = append(o.bindings, b)
	}
	for _, p := range []Policy{assumed(policy), policy} {
		for i := range p.Roles {
			k := namespaced(&p.Roles[i].ObjectMeta)
			o.roles[k] = &role{key: k, rules: p.Roles[i].Rules}
		}
		for i := range p.ClusterRoles {
			r := &p.ClusterRoles[i]
			o.roles[key{name: r.Name}] = &role{
				key: key{name: r.Name}, rules: r.Rules, labels: r.Labels, selects: r.AggregationRule,
			}
		}
		for i := range p.RoleBindings {
			b := &p.RoleBindings[i]
			bind(binding{key: namespaced(&b.ObjectMeta), subjects: b.Subjects}, b.RoleRef)
		}
		for i := range p.ClusterRoleBindings {
			b := &p.ClusterRoleBindings[i]
			bind(binding{key: key{name: b.Name}, subjects: b.Subjects}, b.RoleRef)
		}
	}
	o.aggregate()
	o.index()
	return o
}

func assumed(given Policy) Policy {
	p := PolicyOf(builtinrbac.Objects()...)
	if holds(given.Roles, builtinrbac.RoleMarker) {
		p.Roles = nil
	}
	if holds(given.RoleBindings, builtinrbac.RoleBindingMarker) {
		p.RoleBindings = nil
	}
	if holds(given.ClusterRoles, builtinrbac.ClusterMarker) {
		p.ClusterRoles = nil
	}
	if holds(given.ClusterRoleBindings, builtinrbac.ClusterMarker) {
		p.ClusterRoleBindings = nil
	}
	return p
}

func holds[T any, P object[T]](objects []T, name string) bool {
	for i := range objects {
		if P(&objects[i]).GetName() == name {
			return true
		}
	}
	return false
}

func (o *offline) aggregate() {
	for _, r := range o.roles {
		if r.selects == nil {
			continue
		}
		var selectors []labels.Selector
		for i := range r.selects.ClusterRoleSelectors {
			if s, err := metav1.LabelSelectorAsSelector(&r.selects.ClusterRoleSelectors[i]); err == nil {
				selectors = append(selectors, s)
			}
		}
		for k, member := range o.roles {
			if k.namespace == "" && member != r && slices.ContainsFunc(selectors, func(s labels.Selector) bool {
				return s.Matches(member.labels)
			}) {
				r.members = append(r.members, member)
			}
		}
	}
}

func (o *offline) index() {
	o.naming = map[string][]*role{}
	name := func(resource string, r *role) {
		if roles := o.naming[resource]; len(roles) == 0 || roles[len(roles)-1] != r {
			o.naming[resource] = append(roles, r)
		}
	}
	for _, r := range o.roles {
		for i := range r.rules {
			for _, resource := range r.rules[i].Resources {
				name(resource, r)
			}
			if len(r.rules[i].NonResourceURLs) > 0 {
				name("", r)
			}
		}
	}
	o.bound = make(map[scoped][]*binding, len(o.bindings))
	for i := range o.bindings {
		b := &o.bindings[i]
		if b.role = o.roles[b.ref]; b.role != nil {
			b.role.bindings = append(b.role.bindings, b)
		}
		for _, s := range b.subjects {
			if who, ok := b.principal(s); ok {
				at := scoped{who, b.namespace}
				o.bound[at] = append(o.bound[at], b)
			}
		}
	}
}

func (b *binding) principal(s rbacv1.Subject) (principal, bool) {
	if namespace := cmp.Or(s.Namespace, b.namespace); s.Kind == rbacv1.ServiceAccountKind && namespace != "" {
		return principal{name: ServiceAccount(namespace, s.Name).User}, true
	}
	return principal{s.Kind == rbacv1.GroupKind, s.Name}, (s.Kind == rbacv1.GroupKind || s.Kind == rbacv1.UserKind) &&
		s.Name != ""
}

func (b *binding) reaches(a Action) bool {
	return b.namespace == "" || b.namespace == a.Namespace && a.Path == ""
}

func (o *offline) Allowed(ctx context.Context, r Request) (Decision, error) {
	if err := ctx.Err(); err != nil {
		return Decision{}, err
	}
	groups := r.Identity.allGroups()
	if slices.Contains(groups, mastersGroup) {
		return Decision{true, "members of " + mastersGroup + " pass every check"}, nil
	}
	principals := []principal{{name: r.Identity.User}}
	for _, group := range groups {
		principals = append(principals, principal{true, group})
	}
	var own []*binding
	for _, who := range principals {
		own = append(own, o.bound[scoped{who, ""}]...)
		if r.Action.Namespace != "" && r.Action.Path == "" {
			own = append(own, o.bound[scoped{who, r.Action.Namespace}]...)
		}
	}
	refused := map[*role]bool{}
	for _, b := range own {
		if b.role.grants(r.Action, refused) {
			return Decision{true, fmt.Sprintf("allowed by %s of %s", b.describe("RoleBinding"), b.ref.describe("Role"))}, nil
		}
	}
	return Decision{Reason: o.nearMiss(r, principals, own)}, nil
}

// grants follows aggregation. The controller replaces an aggregated role's own
// rules by its members', so they count only where it has none.
func (r *role) grants(a Action, seen map[*role]bool) bool {
	if r == nil || seen[r] {
		return false
	}
	if len(r.members) == 0 {
		return r.lists(a)
	}
	seen[r] = true
	return slices.ContainsFunc(r.members, func(member *role) bool { return member.grants(a, seen) })
}

func (r *role) lists(a Action) bool {
	for i := range r.rules {
		if allows(&r.rules[i], a) {
			return true
		}
	}
	return false
}

func allows(rule *rbacv1.PolicyRule, a Action) bool {
	matches := func(values []string, want string) bool {
		return slices.Contains(values, want) || slices.Contains(values, "*")
	}
	switch {
	case !matches(rule.Verbs, a.Verb):
		return false
	case a.Path != "":
		return slices.ContainsFunc(rule.NonResourceURLs, func(url string) bool {
			return url == a.Path || strings.HasSuffix(url, "*") && strings.HasPrefix(a.Path, strings.TrimRight(url, "*"))
		})
	}
	return matches(rule.APIGroups, a.APIGroup) &&
		(matches(rule.Resources, a.resource()) ||
			a.Subresource != "" && slices.Contains(rule.Resources, "*/"+a.Subresource)) &&
		(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, a.Name))
}
