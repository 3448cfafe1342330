package gather

import (
	"cmp"
	"context"
	"errors"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/conn/apiclient"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/rbac"
	"github.com/kubejoin/kubejoin/token"
)

// answers is an authorizer that has already asked.
type answers map[rbac.Action]rbac.Decision

func (a answers) Allowed(_ context.Context, r rbac.Request) (rbac.Decision, error) {
	return a[r.Action], nil
}

// review asks all questions at once, so that a slow link costs one round trip.
func (c Config) review(
	ctx context.Context, authorizer rbac.Authorizer, expectations []rbac.Expectation,
) snapshot.Review {
	ctx, cancel := context.WithTimeout(ctx, 3*c.Timeout) // in place of the authorizer's own limit
	defer cancel()
	all := snapshot.Review{Asked: true}
	for _, one := range each(expectations, func(_ int, e rbac.Expectation) snapshot.Review {
		decisions, given := make([]rbac.Decision, len(e.Actions)), answers{}
		if err := cmp.Or(each(e.Actions, func(i int, action rbac.Action) (err error) {
			decisions[i], err = authorizer.Allowed(ctx, rbac.Request{Identity: e.Identity, Action: action})
			return err
		})...); err != nil {
			return fact.Of[[]kubejoin.Finding](nil, err)
		}
		for i, action := range e.Actions {
			given[action] = decisions[i]
		}
		report, err := rbac.Check(context.WithoutCancel(ctx), given, e)
		return fact.Of(report.Findings, err)
	}) {
		all.Value, all.Failure = append(all.Value, one.Value...), cmp.Or(all.Failure, one.Failure)
	}
	if snapshot.Denied(all) {
		all.Failure = nil
	} else if all.Failure.Is(fact.Unseen) { // the API server's own authorizer is in trouble
		all.Failure.Kind = fact.Broken
	}
	return all
}

// explaining adds the near miss from the cluster's objects to a denial.
type explaining struct {
	rbac.Authorizer
	offline func() rbac.Authorizer
}

func (x explaining) Allowed(ctx context.Context, r rbac.Request) (rbac.Decision, error) {
	decision, err := x.Authorizer.Allowed(ctx, r)
	if err != nil || decision.Allowed || x.offline() == nil {
		return decision, err
	}
	if hint, err := x.offline().Allowed(ctx, r); err == nil && !hint.Allowed && hint.Reason != "" {
		decision.Reason = hint.Reason
	}
	return decision, nil
}

// loadPolicy returns nil if it cannot be had soon, since it is only for a hint.
func (l *Collector) loadPolicy(ctx context.Context) rbac.Authorizer {
	const path = "/apis/rbac.authorization.k8s.io/v1/"
	ctx, cancel := context.WithTimeout(ctx, l.Timeout)
	defer cancel()
	var p rbac.Policy
	var errs [4]error
	p.Roles, errs[0] = apiclient.List(ctx, l.admin.client, path+"roles", nil, apiclient.Whole[rbacv1.Role])
	p.ClusterRoles, errs[1] = apiclient.List(ctx, l.admin.client, path+"clusterroles", nil,
		apiclient.Whole[rbacv1.ClusterRole])
	p.RoleBindings, errs[2] = apiclient.List(ctx, l.admin.client, path+"rolebindings", nil,
		apiclient.Whole[rbacv1.RoleBinding])
	p.ClusterRoleBindings, errs[3] = apiclient.List(ctx, l.admin.client, path+"clusterrolebindings", nil,
		apiclient.Whole[rbacv1.ClusterRoleBinding])
	if errors.Join(errs[:]...) != nil {
		return nil
	}
	return rbac.Offline(p)
}

// About picks the expectations about a token, which those with a zero identity are, or about anyone else.
func About(tokens bool, expectations []rbac.Expectation) []rbac.Expectation {
	return slices.DeleteFunc(slices.Clone(expectations), func(e rbac.Expectation) bool {
		isZero := e.Identity.User == "" && len(e.Identity.Groups) == 0
		return (isZero || slices.Contains(e.Identity.Groups, api.BootstrapDefaultGroup)) != tokens
	})
}

// reviewOthers asks about everyone but the token.
func (l *Collector) reviewOthers(ctx context.Context) {
	if !l.s.Admin.Usable {
		return
	}
	a, r, as := &l.admin, &l.s.Reviews, l.s.Credentials()
	minor := kubeadm.Minor(l.s.Cluster.Value.Network.KubernetesVersion)
	// From 1.29, a control-plane join goes on with an admin.conf of this group.
	clusterAdmins := when(l.Join.ControlPlane && (minor == 0 || minor >= 29), []rbac.Expectation{{
		Name: "cluster-admins", Identity: rbac.Identity{User: "kubernetes-admin", Groups: []string{"kubeadm:cluster-admins"}},
		Code: kubejoin.CodeJoinPermissionMissing, Breaks: "a control-plane join stops once it uses its new admin.conf",
		Actions: []rbac.Action{
			{Verb: "list", Resource: "pods", Namespace: metav1.NamespaceSystem}, {Verb: "patch", Resource: "nodes"},
		},
	}})
	together(func() { r.Anonymous = l.review(ctx, a.explaining, when(!l.Given.ByFile, rbac.Discovery())) },
		func() { r.Signer = l.review(ctx, a.explaining, when(!l.Given.ByFile, rbac.Signer(as))) }, func() {
			r.Approver = l.review(ctx, a.explaining, append(rbac.CSRApprover(as), About(false, rbac.NodeCSR())...))
		}, func() { r.ClusterAdmins = l.review(ctx, a.explaining, clusterAdmins) },
		func() { r.Cleaner = l.review(ctx, a.explaining, rbac.TokenCleaner(as)) },
		func() { r.AnonymousLimits = l.review(ctx, a.authorizer, About(false, rbac.Limits())) },
		func() { r.Others = l.review(ctx, a.explaining, About(false, l.Expectations)) })
}

// reviewToken asks what the token may do: as the admin, who learns of near
// misses, or else as the token itself.
func (l *Collector) reviewToken(ctx context.Context) {
	best := &l.s.Reviews.OfToken
	for _, identity := range when(l.s.Admin.Usable, l.tokenIdentities()) {
		if r := l.reviewAs(ctx, identity, l.admin.explaining, l.admin.authorizer); !best.Join.Asked ||
			len(r.Join.Value) < len(best.Join.Value) {
			*best = r
		}
		if !snapshot.Denied(best.Join) {
			break
		}
	}
	if who := l.s.Session.Value.Identity; !best.Join.OK() && l.session.client != nil {
		*best = l.reviewAs(ctx, who, self(l.session.client, who), self(l.session.client, who))
	}
}

func (l *Collector) reviewAs(
	ctx context.Context, identity rbac.Identity, forNeeds, forLimits rbac.Authorizer,
) snapshot.OfToken {
	as := func(expectations []rbac.Expectation, severities ...kubejoin.Severity) (kept []rbac.Expectation) {
		for _, e := range About(true, expectations) {
			e.Identity = identity
			if len(severities) == 0 || cmp.Or(e.Severity, kubejoin.Error) == severities[0] {
				kept = append(kept, e)
			}
		}
		return kept
	}
	needs := slices.Concat(when(!l.Given.WithoutKubeadm, rbac.KubeadmJoin()), when(l.Given.Kubelet, rbac.NodeCSR()))
	r := snapshot.OfToken{Identity: identity}
	together(func() { r.Join = l.review(ctx, forNeeds, append(as(needs, kubejoin.Error), as(l.Expectations)...)) },
		func() { r.Limits = l.review(ctx, forLimits, as(rbac.Limits())) },
		func() { r.Approval = l.review(ctx, forNeeds, as(rbac.NodeCSR(), kubejoin.Warning)) },
		func() { r.Certs = l.review(ctx, forNeeds, when(l.Given.CertificateKey, as(rbac.ControlPlaneJoin()))) })
	return r
}

// tokenIdentities returns who might join. For any node that is kubeadm's group,
// unless the cluster's tokens are all in other groups.
func (l *Collector) tokenIdentities() (identities []rbac.Identity) {
	member := func(groups ...string) rbac.Identity {
		return rbac.Identity{Groups: append([]string{api.BootstrapDefaultGroup}, groups...)}
	}
	switch who := l.s.Session.Value.Identity; {
	case !l.Given.AnyNode && len(who.Groups) > 0:
		return []rbac.Identity{who}
	case !l.Given.AnyNode && l.s.Admin.Usable && l.admin.secrets[1].OK():
		spec := specOf(l.admin.secrets[1].Value)
		return when(!spec.Token.IsZero(),
			[]rbac.Identity{{User: api.BootstrapUserPrefix + spec.Token.ID(), Groups: member(spec.Groups...).Groups}})
	case !l.Given.AnyNode:
		return nil
	case len(l.Groups) > 0:
		return []rbac.Identity{member(l.Groups...)}
	}
	identities = []rbac.Identity{member(when(!l.Given.WithoutKubeadm, []string{token.NodeGroup})...)}
	for _, spec := range l.live(token.Authentication) {
		if slices.Contains(spec.Groups, token.NodeGroup) && !l.Given.WithoutKubeadm {
			return identities[:1]
		}
		isKnown := func(id rbac.Identity) bool { return slices.Equal(id.Groups[1:], spec.Groups) }
		if len(identities) < 5 && !slices.ContainsFunc(identities, isKnown) {
			identities = append(identities, member(spec.Groups...))
		}
	}
	return identities
}
