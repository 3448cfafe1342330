//go:build conformance

package conformance

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/discovery/clientcert"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/kube/builtinrbac"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
	"github.com/kubejoin/kubejoin/internal/testing/cases"
	"github.com/kubejoin/kubejoin/internal/testing/controlplane"
	"github.com/kubejoin/kubejoin/rbac"
)

func live() rbac.Authorizer { return rbac.Live(cp.Client.AuthorizationV1().SubjectAccessReviews()) }

func offline(t *testing.T) rbac.Authorizer {
	return rbac.Offline(must(rbac.Load(t.Context(), cp.Client.RbacV1()))(t))
}

// A drawer draws from small sets of names, so that rules and requests often meet.
type drawer struct{ *rand.Rand }

func one[T any](d drawer, values ...T) T { return values[d.IntN(len(values))] }

func (d drawer) some(values ...string) []string {
	return []string{one(d, values...), one(d, values...)}[:1+d.IntN(2)]
}

func (d drawer) rules(cluster bool) (rules []rbacv1.PolicyRule) {
	for range 1 + d.IntN(3) {
		rule := rbacv1.PolicyRule{Verbs: d.some("get", "list", "update", "*")}
		if cluster && d.IntN(5) == 0 {
			rule.NonResourceURLs = d.some("/a", "/a/*", "/a*", "/b/c", "*")
		} else {
			rule.APIGroups, rule.Resources = d.some("", "apps", "*"),
				d.some("pods", "secrets", "pods/log", "*/log", "pods/*", "*")
			if d.IntN(3) == 0 {
				rule.ResourceNames = d.some("x", "y", "*", "")
			}
		}
		rules = append(rules, rule)
	}
	return rules
}

func (d drawer) subjects(cluster bool) (subjects []rbacv1.Subject) {
	for range 1 + d.IntN(2) {
		subject := one(d,
			rbacv1.Subject{
				Kind: "User", Name: one(d, "ann", "devs", "system:anonymous", "system:serviceaccount:default:robot", "*"),
			},
			rbacv1.Subject{Kind: "Group", Name: one(d, "devs", "ann", "system:authenticated", "system:unauthenticated",
				"system:serviceaccounts", "system:serviceaccounts:default", "system:bootstrappers")},
			rbacv1.Subject{Kind: "ServiceAccount", Name: "robot", Namespace: one(d, "default", "kube-public", "")})
		if cluster && subject.Kind == "ServiceAccount" && subject.Namespace == "" {
			subject.Namespace = "default"
		}
		subjects = append(subjects, subject)
	}
	return subjects
}

// Names differ by round, since the aggregation controller may still write to a
// role of the round before.
func (d drawer) policy(round int) (p rbac.Policy) {
	name := func(i int) string { return fmt.Sprint("drawn-", round, "-", i) }
	for i := range 5 {
		meta := metav1.ObjectMeta{Name: name(i), Namespace: one(d, "default", "kube-public")}
		p.Roles = append(p.Roles, rbacv1.Role{ObjectMeta: meta, Rules: d.rules(false)})
		p.RoleBindings = append(p.RoleBindings, rbacv1.RoleBinding{ObjectMeta: meta, Subjects: d.subjects(false),
			RoleRef: rbacv1.RoleRef{Kind: one(d, "Role", "ClusterRole"), Name: name(d.IntN(6))}}) // the last one dangles

		meta = metav1.ObjectMeta{Name: name(i), Labels: map[string]string{"tier": fmt.Sprint(i / 2)}}
		role := rbacv1.ClusterRole{ObjectMeta: meta, Rules: d.rules(true)}
		if i >= 2 && d.IntN(2) == 0 { // roles of one tier gather the tier below
			role.AggregationRule = &rbacv1.AggregationRule{
				ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: map[string]string{"tier": fmt.Sprint(i/2 - 1)}}},
			}
		}
		p.ClusterRoles = append(p.ClusterRoles, role)
		p.ClusterRoleBindings = append(p.ClusterRoleBindings,
			rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: d.subjects(true),
				RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name(d.IntN(6))}})
	}
	return p
}

func (d drawer) request() rbac.Request {
	r := rbac.Request{Identity: one(d, rbac.Anonymous(), rbac.ServiceAccount("default", "robot"),
		rbac.ServiceAccount("kube-public", "robot"),
		rbac.Identity{User: "ann"}, rbac.Identity{User: "bob", Groups: []string{"devs"}},
		rbac.Identity{Groups: []string{"devs"}},
		rbac.Identity{User: "system:bootstrap:abcdef"})}
	if r.Action.Verb = one(d, "get", "list", "update", "delete"); d.IntN(6) == 0 {
		r.Action.Path = one(d, "/a", "/a/b", "/ab", "/b", "/b/c")
		return r
	}
	r.Action.APIGroup, r.Action.Resource, r.Action.Subresource = one(d, "", "apps"), one(d, "pods", "secrets"),
		one(d, "", "", "log", "exec")
	r.Action.Namespace, r.Action.Name = one(d, "", "default", "kube-public"), one(d, "", "x", "z")
	return r
}

// aggregated reports whether the controller has filled in every drawn role.
func aggregated(t *testing.T) bool {
	roles := must(cp.Client.RbacV1().ClusterRoles().List(t.Context(), metav1.ListOptions{LabelSelector: "tier"}))(t).Items
	spell := func(roles ...rbacv1.ClusterRole) (rules []string) {
		for _, role := range roles {
			for _, rule := range role.Rules {
				rules = append(rules, rule.String())
			}
		}
		slices.Sort(rules)
		return slices.Compact(rules)
	}
	return !slices.ContainsFunc(roles, func(r rbacv1.ClusterRole) bool {
		return r.AggregationRule != nil &&
			!slices.Equal(spell(r), spell(slices.DeleteFunc(slices.Clone(roles), func(member rbacv1.ClusterRole) bool {
				return member.Labels["tier"] != r.AggregationRule.ClusterRoleSelectors[0].MatchLabels["tier"]
			})...))
	})
}

var record = flag.Bool("record", false, "write the real programs' verdicts into the tables of the unit tests")

func TestOfflineEqualsAccessReview(t *testing.T) {
	const policies, requests = 25, 120
	d, allowed := drawer{rand.New(rand.NewPCG(seed(t), 0))}, 0
	var table bytes.Buffer
	for round := range policies {
		stage(t)
		policy := d.policy(round)
		require.NoError(t, rbac.Ensure(t.Context(), cp.Client.RbacV1(), policy))
		require.NoError(t, controlplane.Await("aggregation", func() bool { return aggregated(t) }))
		require.NoError(t, cp.SyncRBAC())
		fromManifests, fromCluster := rbac.Offline(policy), offline(t)
		verdicts := map[bool][]rbac.Request{}
		for range requests {
			request := d.request()
			want := must(live().Allowed(t.Context(), request))(t).Allowed
			require.Equal(t, want, must(fromManifests.Allowed(t.Context(), request))(t).Allowed, "%+v\n%s", request,
				policy.YAML())
			require.Equal(t, want, must(fromCluster.Allowed(t.Context(), request))(t).Allowed, "%+v\n%s", request, policy.YAML())
			verdicts[want] = append(verdicts[want], request)
		}
		allowed += len(verdicts[true])
		if round < 12 {
			require.NoError(t, json.NewEncoder(&table).Encode(map[string]any{
				"policy": policy, "allowed": verdicts[true], "denied": verdicts[false],
			}))
		}
	}
	if *record {
		zeroValues := regexp.MustCompile(
			`"(APIGroup|Subresource|Resource|Namespace|Name|User)":"",|,"(Path":""|Groups":null)`)
		require.NoError(t, os.WriteFile(root+"/rbac/testdata/verdicts.jsonl", zeroValues.ReplaceAll(table.Bytes(), nil),
			0o600))
	}
	t.Logf("%d pairs agree; %d are allowed", policies*requests, allowed)
	assert.InDelta(t, 0.5, float64(allowed)/(policies*requests), 0.45, "both answers must be common")
}

func TestRemovingEachBootstrapObject(t *testing.T) {
	expectations := append(rbac.WorkerJoin(), rbac.ControlPlaneJoin()...)
	check := func(t *testing.T, want ...k.Code) {
		t.Helper()
		require.NoError(t, cp.SyncRBAC())
		for name, authorizer := range map[string]rbac.Authorizer{"live": live(), "offline": offline(t)} {
			report := must(rbac.Check(t.Context(), authorizer, expectations...))(t)
			var codes []k.Code
			for _, f := range report.Findings {
				codes = append(codes, f.Code)
			}
			assert.Equal(t, want, codes, "%s: %v", name, report.Findings)
			assert.Empty(t, report.Skipped)
		}
	}
	prepare := func(t *testing.T) *fault.Stage {
		s := stage(t)
		require.NoError(t, s.Arrange((*fault.Stage).JoinControlPlane))
		check(t)
		return s
	}
	for _, row := range []struct {
		kinds, namespace, name string
		code                   k.Code
	}{
		{"role rolebinding", "kube-public", "kubeadm:bootstrap-signer-clusterinfo", k.CodeClusterInfoForbidden},
		{"role rolebinding", "kube-public", builtinrbac.Signer, k.CodeSignerForbidden},
		{"role rolebinding", "kube-system", "kubeadm:nodes-kubeadm-config", k.CodeJoinPermissionMissing},
		{"role rolebinding", "kube-system", "kubeadm:kubelet-config", k.CodeJoinPermissionMissing},
		{"role rolebinding", "kube-system", "kubeadm:kubeadm-certs", k.CodeJoinPermissionMissing},
		{"role rolebinding", "kube-system", builtinrbac.TokenCleaner, k.CodeTokenCleanerForbidden},
		{"clusterrole clusterrolebinding", "", "kubeadm:get-nodes", k.CodeJoinPermissionMissing},
		{"clusterrole clusterrolebinding", "", builtinrbac.Approver, k.CodeCSRNotAutoApproved},
		{"clusterrolebinding", "", "kubeadm:kubelet-bootstrap", k.CodeJoinPermissionMissing},
		{"clusterrolebinding", "", "kubeadm:node-autoapprove-bootstrap", k.CodeCSRNotAutoApproved},
		{"clusterrolebinding", "", "kubeadm:node-autoapprove-certificate-rotation", k.CodeCSRRenewalNotApproved},
		{"clusterrole", "", builtinrbac.NodeBootstrapper, k.CodeJoinPermissionMissing},
		{"clusterrole", "", builtinrbac.NodeClient, k.CodeCSRNotAutoApproved},
		{"clusterrole", "", builtinrbac.SelfNodeClient, k.CodeCSRRenewalNotApproved},
	} {
		for kind := range strings.FieldsSeq(row.kinds) {
			t.Run(kind+" "+row.name, func(t *testing.T) {
				prepare(t)
				must(cp.Run("kubectl", "delete", kind, row.name, "--namespace="+row.namespace))(t)
				check(t, row.code)
				gaps := must(rbac.Unmet(t.Context(), live(), expectations...))(t)
				require.NoError(t, rbac.Ensure(t.Context(), cp.Client.RbacV1(), rbac.Objects(gaps...)))
				check(t)
			})
		}
	}
	t.Run("all renamed", func(t *testing.T) {
		require.NoError(t, prepare(t).Arrange(cases.RenameRBAC))
		check(t)
	})
}

func TestCheckReadsKubectlsList(t *testing.T) {
	s := stage(t)
	dump := func() string {
		return writeFile(t, "rbac", []byte(
			must(cp.Run("kubectl", "get", "roles,rolebindings,clusterroles,clusterrolebindings", "-A", "-o", "yaml"))(t)))
	}
	report, status := command(t, "check", "--strict", dump())
	assert.Empty(t, report.Findings)
	assert.Zero(t, status)
	require.NoError(t, s.Break("signer-forbidden"))
	report, _ = command(t, "check", dump())
	cases.Want{Code: k.CodeSignerForbidden}.Check(t, "check", report)
}

// The installer example puts in all that this cluster has.
func TestCertificateIsIssuedOnABareControlPlane(t *testing.T) {
	bare := must(controlplane.StartBare())(t)
	defer bare.Stop()
	require.NoError(t, bare.RunManager(fault.Healthy()))
	params, _, err := joinconfig.Parse([]byte(must(bare.Run(cp.Path("open"), "-kubeconfig", bare.AdminFile()))(t)))
	require.NoError(t, err)
	require.NoError(t, bare.SyncRBAC())

	result := must(discovery.Discover(t.Context(), params.DiscoveryConfig()))(t)
	issued := must(clientcert.Obtain(t.Context(), must(result.RESTConfig(params.Token))(t),
		clientcert.ForNode("worker-1")))(t)
	assert.Equal(t, "system:node:worker-1", issued.Certificate.Subject.CommonName)
	assert.NoError(t, issued.Certificate.CheckSignatureFrom(bare.CA.Certificate))
}

func TestApplyingOurObjectsTakesNothingAway(t *testing.T) {
	stage(t)
	before := must(rbac.Load(t.Context(), cp.Client.RbacV1()))(t).Objects()
	ours := rbac.Objects(append(rbac.WorkerJoin(), rbac.WorkerJoin("system:bootstrappers:blue")...)...)
	must(cp.Run("kubectl", "apply", "--server-side", "--force-conflicts", "-f", writeFile(t, "rbac.yaml", ours.YAML())))(t)
	assert.Subset(t, must(rbac.Load(t.Context(), cp.Client.RbacV1()))(t).Objects(), before)

	stage(t)
	mark := cp.AuditMark()
	require.NoError(t, rbac.Ensure(t.Context(), cp.Client.RbacV1(), rbac.Objects(rbac.WorkerJoin()...)))
	for _, e := range must(cp.Audit(mark))(t) {
		assert.False(t, strings.Contains(e.RequestURI, rbacv1.GroupName) && e.Verb != "get", "%s %s", e.Verb, e.RequestURI)
	}
}
