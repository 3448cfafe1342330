package rbac

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/internal/quote"
)

// nearMiss names what comes closest to allowing a denied request. own holds the
// bindings that name its identity.
func (o *offline) nearMiss(r Request, own []*binding) string {
	var hints []string
	for _, b := range own {
		if o.roles[b.role] == nil && b.reaches(r.Action) && len(hints) < 3 {
			hints = append(hints, fmt.Sprintf("%s names this identity, but its %s%s", b.describe("RoleBinding"), b.role.describe("Role"), notFound))
		}
	}
	if len(hints) > 0 {
		return strings.Join(hints, "; ")
	}

	// A role that was written for this action, not one that allows everything.
	meant := map[key]bool{}
	for k, role := range o.roles {
		if role.meantFor(r.Action) {
			meant[k] = true
		}
	}
	for _, b := range own {
		if meant[b.role] {
			return fmt.Sprintf("%s grants it, but only in its own namespace", b.describe("RoleBinding"))
		}
	}
	var closest *binding
	most := -1
	for i := range o.bindings {
		if b := &o.bindings[i]; len(meant) > 0 && meant[b.role] && b.reaches(r.Action) {
			if score := b.likeness(r.Identity); score > most {
				closest, most = b, score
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
	return o.unbound(meant, r.Action)
}

// unbound names the narrowest role that would do, and that nothing binds.
func (o *offline) unbound(meant map[key]bool, a Action) string {
	for i := range o.bindings {
		delete(meant, o.bindings[i].role)
	}
	var best []key
	for k := range meant {
		if k.namespace == a.Namespace && len(o.roles[k].rules) <= 3 && k.name != "view" && k.name != "edit" && k.name != "admin" {
			best = append(best, k)
		}
	}
	if len(best) == 0 {
		return ""
	}
	return slices.MinFunc(best, func(a, b key) int { return strings.Compare(a.name, b.name) }).describe("Role") + " would allow it, but nothing binds it"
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
