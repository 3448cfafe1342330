// Package rbac checks who may do what on the path of a join, and closes the gaps.
//
//	policy, err := rbac.Load(ctx, clientset.RbacV1())
//	report, err := rbac.Check(ctx, rbac.Offline(policy), rbac.WorkerJoin()...)
//
// An [Authorizer] answers from objects ([Offline]) or from a cluster's access
// reviews ([Live], [Self]). Checks judge what an identity may do, never what an
// object is called. [Objects] gives what satisfies expectations, [Unmet] narrows
// those to the gaps, and [Ensure] applies the result without removing anything.
package rbac

import (
	"context"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin/internal/text/quote"
)

const (
	anonymousUser      = "system:anonymous"
	accountPrefix      = "system:serviceaccount:"
	authenticatedGroup = "system:authenticated"
	anonymousGroup     = "system:unauthenticated"
	mastersGroup       = "system:masters"
)

// Identity is who makes a request. An empty User stands for any member of the
// Groups. Authorizers add the groups that authentication would: those of service
// accounts and bootstrap tokens, and system:authenticated or system:unauthenticated.
type Identity struct {
	User   string
	Groups []string
}

// Anonymous returns the identity of a request without credentials.
func Anonymous() Identity { return Identity{User: anonymousUser} }

// ServiceAccount returns the identity of a service account.
func ServiceAccount(namespace, name string) Identity {
	return Identity{User: accountPrefix + namespace + ":" + name}
}

// String names the user, the groups, or both.
func (id Identity) String() string {
	var groups []string
	for _, group := range id.ownGroups() {
		groups = append(groups, quote.Text(group))
	}
	switch {
	case id.User == "":
		return "group " + quote.List(groups)
	case len(groups) == 0:
		return quote.Text(id.User)
	}
	return quote.Text(id.User) + " in group " + quote.List(groups)
}

// ownGroups leaves out the groups that everyone of a kind has, if others remain.
func (id Identity) ownGroups() []string {
	own := slices.DeleteFunc(slices.Clone(id.Groups), func(group string) bool {
		return group == authenticatedGroup || group == anonymousGroup || group == api.BootstrapDefaultGroup
	})
	if len(own) == 0 && id.User == "" {
		return id.Groups
	}
	return own
}

func (id Identity) account() (namespace, name string, ok bool) {
	rest, isAccount := strings.CutPrefix(id.User, accountPrefix)
	namespace, name, ok = strings.Cut(rest, ":")
	return namespace, name, ok && isAccount
}

func (id Identity) allGroups() []string {
	groups := slices.Clone(id.Groups)
	if namespace, _, ok := id.account(); ok {
		groups = append(groups, "system:serviceaccounts", "system:serviceaccounts:"+namespace)
	}
	if strings.HasPrefix(id.User, api.BootstrapUserPrefix) {
		groups = append(groups, api.BootstrapDefaultGroup)
	}
	if id.User == anonymousUser {
		groups = append(groups, anonymousGroup)
	} else if !slices.Contains(groups, anonymousGroup) {
		groups = append(groups, authenticatedGroup)
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// subjects returns the narrowest subjects that outlive one token.
func (id Identity) subjects() (subjects []rbacv1.Subject) {
	if namespace, name, ok := id.account(); ok {
		return []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name}}
	}
	groups := id.ownGroups()
	if id.User != "" && (len(groups) == 0 || !strings.HasPrefix(id.User, api.BootstrapUserPrefix)) {
		return []rbacv1.Subject{{Kind: rbacv1.UserKind, APIGroup: rbacv1.GroupName, Name: id.User}}
	}
	for _, group := range groups {
		subjects = append(subjects, rbacv1.Subject{Kind: rbacv1.GroupKind, APIGroup: rbacv1.GroupName, Name: group})
	}
	return subjects
}

// Action is what a request does: a verb on a resource or, when Path is set, on
// a URL that is no resource.
type Action struct {
	Verb        string
	APIGroup    string
	Resource    string
	Subresource string
	// Namespace is empty for a cluster-wide request.
	Namespace string
	// Name is empty for a request about no single object.
	Name string
	Path string
}

// String returns, for example, "get configmaps cluster-info in kube-public".
func (a Action) String() string {
	words := []string{a.Verb, a.resource(), a.Name}
	if a.Path != "" {
		words = []string{a.Verb, a.Path}
	} else if a.Namespace != "" {
		words = append(words, "in", a.Namespace)
	}
	return quote.Text(strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " "))
}

func (a Action) resource() string {
	if a.Subresource == "" {
		return a.Resource
	}
	return a.Resource + "/" + a.Subresource
}

// Request asks whether an identity may take an action.
type Request struct {
	Identity Identity
	Action   Action
}

// Decision is an authorizer's answer.
type Decision struct {
	Allowed bool
	// Reason, if known, names the binding that allows the request, or what
	// nearly does.
	Reason string
}

// Authorizer decides requests. An error means that it could not, and is never
// taken for a denial.
type Authorizer interface {
	Allowed(context.Context, Request) (Decision, error)
}
