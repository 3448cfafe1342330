package rbac

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/kubejoin/kubejoin/internal/kube/builtinrbac"
)

// Objects returns the roles and bindings that satisfy the expectations and grant
// nothing else. Forbidden expectations give nothing.
//
// They are harmless however a client applies them, since none has the name of an
// object of Kubernetes or kubeadm. A caller's own expectation gives "kubejoin:"
// and its Name. The sets of this package, and what [Unmet] returns, give names
// that also end in a digest of the grant, so one never replaces another. Like
// kubeadm's, the bindings for certificate requests refer to built-in ClusterRoles.
func Objects(expectations ...Expectation) Policy {
	var p Policy
	for _, e := range expectations {
		if e.Forbidden {
			continue
		}
		if e.bindsBuiltin() {
			p.bind(key{name: e.emittedName(e.object)}, e.builtinRole, e.Identity.subjects())
			continue
		}
		name := ownPrefix + e.Name
		if e.builtinRole == "" && e.object != "" { // with a built-in role, kubeadm's name is that of its binding
			name = e.object
		}
		if e.object != "" || e.narrowed {
			name = e.emittedName(name)
		}
		for _, action := range e.Actions {
			k := key{action.Namespace, name}
			if action.Path != "" {
				k.namespace = ""
			}
			p.grant(k, action.rule())
			p.bind(k, name, e.Identity.subjects())
		}
	}
	return p
}

const ownPrefix = "kubejoin:"

// emittedName returns a name that only this very grant has, and from which
// sharedName gets the usual one back.
func (e Expectation) emittedName(usual string) string {
	grant := sha256.New()
	_ = json.NewEncoder(grant).Encode([]any{e.Identity.subjects(), e.Actions}) // plain data always encodes
	return fmt.Sprintf("%s%s:%x", ownPrefix, strings.TrimPrefix(usual, ownPrefix), grant.Sum(nil)[:4])
}

var emitted = regexp.MustCompile(`\A(?:` + ownPrefix + `((?:kubeadm|system):.+)|(` + ownPrefix + `.+)):[0-9a-f]{8}\z`)

// sharedName returns what kubeadm or Kubernetes calls the object that holds the
// same grant. Other names stay as they are.
func sharedName(name string) string { return emitted.ReplaceAllString(name, "$1$2") }

// bindsBuiltin reports whether binding the built-in role is enough. It is not
// where the caller added actions, or where the role may be what is broken.
func (e Expectation) bindsBuiltin() bool {
	for _, r := range PolicyOf(builtinrbac.Objects()...).ClusterRoles {
		if r.Name == e.builtinRole && !e.narrowed {
			return !slices.ContainsFunc(e.Actions, func(a Action) bool { return !(&role{rules: r.Rules}).lists(a) })
		}
	}
	return false
}

func (a Action) rule() rbacv1.PolicyRule {
	if a.Path != "" {
		return rbacv1.PolicyRule{Verbs: []string{a.Verb}, NonResourceURLs: []string{a.Path}}
	}
	rule := rbacv1.PolicyRule{Verbs: []string{a.Verb}, APIGroups: []string{a.APIGroup}, Resources: []string{a.resource()}}
	if a.Name != "" {
		rule.ResourceNames = []string{a.Name}
	}
	return rule
}

// entry returns the object with the key, which it appends if need be.
func entry[T any, P object[T]](objects *[]T, k key) P {
	for i := range *objects {
		if o := P(&(*objects)[i]); o.GetName() == k.name && o.GetNamespace() == k.namespace {
			return o
		}
	}
	*objects = append(*objects, *new(T))
	o := P(&(*objects)[len(*objects)-1])
	o.SetNamespace(k.namespace)
	o.SetName(k.name)
	return o
}

func (p *Policy) grant(k key, rules ...rbacv1.PolicyRule) {
	if k.namespace == "" {
		addRules(&entry(&p.ClusterRoles, k).Rules, rules)
	} else {
		addRules(&entry(&p.Roles, k).Rules, rules)
	}
}

func (p *Policy) bind(k key, role string, subjects []rbacv1.Subject) {
	if k.namespace == "" {
		b := entry(&p.ClusterRoleBindings, k)
		b.RoleRef = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role}
		addSubjects(&b.Subjects, subjects)
	} else {
		b := entry(&p.RoleBindings, k)
		b.RoleRef = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role}
		addSubjects(&b.Subjects, subjects)
	}
}

// addRules appends what the rules do not cover yet, and reports whether there was any.
func addRules(rules *[]rbacv1.PolicyRule, wanted []rbacv1.PolicyRule) (changed bool) {
	for _, rule := range wanted {
		if covered, _ := validation.Covers(*rules, []rbacv1.PolicyRule{rule}); !covered {
			*rules, changed = append(*rules, rule), true
		}
	}
	return changed
}

func addSubjects(subjects *[]rbacv1.Subject, wanted []rbacv1.Subject) (changed bool) {
	for _, s := range wanted {
		if !slices.ContainsFunc(*subjects, func(have rbacv1.Subject) bool {
			return have.Kind == s.Kind && have.Name == s.Name && have.Namespace == s.Namespace
		}) {
			*subjects, changed = append(*subjects, s), true
		}
	}
	return changed
}

func addSelectors(rule *rbacv1.AggregationRule, wanted []metav1.LabelSelector) (changed bool) {
	for _, s := range wanted {
		if !slices.ContainsFunc(rule.ClusterRoleSelectors, func(have metav1.LabelSelector) bool {
			return reflect.DeepEqual(have, s)
		}) {
			rule.ClusterRoleSelectors, changed = append(rule.ClusterRoleSelectors, s), true
		}
	}
	return changed
}
