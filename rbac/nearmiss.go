package rbac

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// nearMiss names what comes closest to allowing a denied request. own holds the
// bindings that name one of its principals and reach its namespace.
func (o *offline) nearMiss(r Request, principals []principal, own []*binding) string {
	var hints []string
	for _, b := range own {
		if b.role == nil && len(hints) < 3 {
			hints = append(hints, fmt.Sprintf("%s names this identity, but its %s was not found", b.describe("RoleBinding"),
				b.ref.describe("Role")))
		}
	}
	if len(hints) > 0 {
		return strings.Join(hints, "; ")
	}

	meant := o.meantFor(r.Action)
	var closest *binding
	most := -1
	for _, role := range meant {
		for _, b := range role.bindings {
			if b.reaches(r.Action) {
				if score := b.likeness(r.Identity); score > most {
					closest, most = b, score
				}
			} else if b.names(principals) {
				return fmt.Sprintf("%s grants it, but only in its own namespace", b.describe("RoleBinding"))
			}
		}
	}
	if closest != nil && (most > len("system:") || r.Action.Name != "" && closest.namespace != "") {
		var subjects []string
		for _, s := range closest.subjects {
			subjects = append(subjects, quote.Text(s.Kind)+" "+quote.Value(strings.TrimPrefix(s.Namespace+"/"+s.Name, "/")))
		}
		return fmt.Sprintf("%s grants it, but to %s", closest.describe("RoleBinding"), quote.List(subjects))
	}
	for _, role := range meant {
		narrow := len(role.rules) <= 3 && role.name != "view" && role.name != "edit" && role.name != "admin"
		if narrow && len(role.bindings) == 0 && role.namespace == r.Action.Namespace {
			return role.describe("Role") + " would allow it, but nothing binds it"
		}
	}
	return ""
}

// meantFor returns, by name, the roles that were written for an action, and not
// those that allow everything.
func (o *offline) meantFor(a Action) (meant []*role) {
	resource := a.resource()
	if a.Path != "" {
		resource = ""
	}
	for _, r := range o.naming[resource] {
		if r.meantFor(a) {
			meant = append(meant, r)
		}
	}
	slices.SortFunc(meant, func(a, b *role) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.namespace, b.namespace))
	})
	return meant
}

func (b *binding) names(principals []principal) bool {
	return slices.ContainsFunc(b.subjects, func(s rbacv1.Subject) bool {
		who, ok := b.principal(s)
		return ok && slices.Contains(principals, who)
	})
}

func (r *role) meantFor(a Action) bool {
	for i := range r.rules {
		if rule := &r.rules[i]; allows(rule, a) && (a.Path != "" || slices.Contains(rule.Resources, a.resource())) {
			return true
		}
	}
	return false
}

// likeness is the longest start that one of the binding's subjects shares with
// one of the identity's names.
func (b *binding) likeness(id Identity) (most int) {
	names := append([]string{id.User}, id.Groups...)
	if _, account, ok := id.account(); ok {
		names = append(names, account)
	}
	for _, s := range b.subjects {
		for _, name := range names {
			n := 0
			for n < len(name) && n < len(s.Name) && name[n] == s.Name[n] {
				n++
			}
			most = max(most, n)
		}
	}
	return most
}
