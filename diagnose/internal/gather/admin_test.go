package gather

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/kube/certkey"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
	"github.com/kubejoin/kubejoin/internal/testcluster/pki"
	"github.com/kubejoin/kubejoin/rbac"
	"github.com/kubejoin/kubejoin/token"
)

func TestWhenTheAdminIsOfAnotherCluster(t *testing.T) {
	ours, theirs := pki.New("a", time.Now()), pki.New("b", time.Now())
	seen := func(uid string, ca *pki.Authority) (a clusterinfo.Answer) {
		if a.Status = http.StatusForbidden; uid != "-" {
			a.Status, a.ConfigMap = http.StatusOK, object[corev1.ConfigMap](t, "metadata: {uid: '"+uid+"'}")
		}
		if ca != nil {
			a.Chain = []*x509.Certificate{ca.Serving(time.Now().Add(time.Hour)).Leaf}
		}
		return a
	}
	missing := clusterinfo.Answer{Status: http.StatusNotFound}
	for i, c := range []struct {
		admin, node clusterinfo.Answer
		want        string
	}{
		{seen("1", nil), seen("1", theirs), ""},
		{seen("1", nil), seen("2", ours), "different cluster-info"},
		{seen("", nil), seen("2", ours), ""},
		{seen("1", nil), seen("", ours), ""},
		{missing, seen("1", ours), "only the endpoint"},
		{missing, seen("-", ours), ""},
		{seen("-", nil), seen("1", ours), ""},
		{seen("1", nil), seen("-", theirs), "its CA did not"},
		{seen("1", nil), seen("-", nil), ""},
	} {
		l := look(t)
		l.Given.ByFile, l.s.Admin.Usable, l.s.Cluster.Asked = true, true, true
		l.admin.answer, l.node.best, l.admin.cas = c.admin, c.node, []*x509.Certificate{ours.Certificate}
		l.compareClusters()
		assert.Contains(t, l.s.Admin.Other, c.want, i)
		assert.Equal(t, []bool{c.want == "", c.want == ""}, []bool{l.s.Admin.Usable, l.s.Cluster.Asked}, i)
	}
}

func TestTheAdminsCAFileAndTheServersClock(t *testing.T) {
	s, l := serve(t, map[string]string{"cluster-info": "kind: ConfigMap",
		"pods": "items: [{spec: {nodeName: a}, status: {phase: Pending}}]"}), look(t)
	l.Admin, l.Given.Question = s.config(), snapshot.AboutCluster
	l.Admin.CAData, l.Admin.CAFile = nil, filepath.Join(t.TempDir(), "ca.crt")
	require.NoError(t, os.WriteFile(l.Admin.CAFile, s.ca.PEM(), 0o600))
	require.NoError(t, l.connectAsAdmin(t.Context()))
	assert.Len(t, l.admin.cas, 1)

	l.s.Now = time.Now().Add(-1000 * time.Hour)
	l.s.Given.ManagerArgs = dualstack.ParseArgs([]string{"--leader-elect-resource-name=own"})
	l.readAsAdmin(t.Context())
	assert.WithinDuration(t, time.Now(), l.s.Now, time.Hour)
	assert.Len(t, l.s.Admin.Troubled, 1)
	assert.Contains(t, s.requests(), "kube-system/leases/own")
}

func TestEtcdIsAskedWithACertificateOfItsOwnCA(t *testing.T) {
	s := serve(t, map[string]string{"health": "{health: 'false', reason: full}",
		"list": "members: [{clientURLs: [SELF]}, " +
			"{clientURLs: [SELF], isLearner: true}, {name: new}]"})
	key, err := joinconfig.GenerateCertificateKey()
	require.NoError(t, err)
	cipher, err := certkey.New(key.Reveal())
	require.NoError(t, err)
	local := func(l *Collector, ca *pki.Authority, client string) {
		l.LocalCertificates, l.admin.objects.certificatesDir = true, t.TempDir()
		require.NoError(t, os.Mkdir(l.admin.objects.certificatesDir+"/etcd", 0o700))
		for name, data := range map[string][]byte{"etcd/ca.crt": ca.PEM(), client + ".crt": ca.PEM(), client +
			".key": ca.KeyPEM()} {
			require.NoError(t, os.WriteFile(filepath.Join(l.admin.objects.certificatesDir, name), data, 0o600))
		}
	}
	uploaded := func(l *Collector) {
		l.Join.CertificateKey = key
		l.admin.objects.upload = map[string][]byte{"etcd-ca.crt": cipher.Seal(s.ca.PEM()),
			"etcd-ca.key": cipher.Seal(s.ca.KeyPEM())}
	}
	other := pki.New("other", time.Now())
	for name, c := range map[string]struct {
		change  func(*Collector)
		failure string
	}{
		"the upload":       {uploaded, ""},
		"a local one":      {func(l *Collector) { local(l, s.ca, "etcd/healthcheck-client") }, ""},
		"the API server's": {func(l *Collector) { local(l, s.ca, "apiserver-etcd-client") }, ""},
		"not asked for": {func(l *Collector) { local(l, s.ca, "apiserver-etcd-client"); l.LocalCertificates = false },
			"no client certificate"},
		"another cluster's": {func(l *Collector) { local(l, other, "apiserver-etcd-client") }, "no member of etcd answers"},
		"beside the upload": {func(l *Collector) { local(l, other, "apiserver-etcd-client"); uploaded(l) }, ""},
		"with no Pod":       {func(l *Collector) { l.s.Admin.Pods.Value = nil }, "no etcd Pod"},
		"external":          {func(l *Collector) { l.s.Cluster.Value.ExternalEtcd = true }, "-"},
		"which it may be":   {func(l *Collector) { l.s.Cluster.Value.Readable = false }, "-"},
	} {
		l := look(t)
		l.Join.ControlPlane, l.s.Admin.Usable, l.s.Cluster.Value.Readable = true, true, true
		l.s.Admin.Pods.Value = []snapshot.Pod{{Component: snapshot.Etcd,
			Args: dualstack.Args{{Name: etcdURLs, Value: "https://127.0.0.1:1," + s.URL}}}}
		c.change(l)
		switch l.askEtcd(t.Context()); c.failure {
		case "-":
			assert.False(t, l.s.Admin.Etcd.Asked, name)
		case "":
			m := l.s.Admin.Etcd.Value
			require.Len(t, m, 3, name)
			assert.True(t, strings.HasSuffix(m[0].Health.Text, "full") && m[1].Health == nil && m[2].Health == nil, m)
		default:
			assert.Contains(t, l.s.Admin.Etcd.Failure.Text, c.failure, name)
		}
	}
}

func TestWhoMightJoin(t *testing.T) {
	live := func(groups ...string) (specs []token.Spec) {
		for _, group := range groups {
			specs = append(specs, token.Spec{NeverExpires: true, Usages: []token.Usage{token.Authentication},
				Groups: []string{group}})
		}
		return specs
	}
	for want, c := range map[string]struct {
		tokens         []token.Spec
		withoutKubeadm bool
	}{
		token.NodeGroup:              {live("a", token.NodeGroup), false},
		token.NodeGroup + " a b c d": {live("a", "a", "b", "c", "d", "e"), false},
		"a " + token.NodeGroup:       {live("a", token.NodeGroup), true},
	} {
		l := look(t)
		l.Given.AnyNode, l.Given.WithoutKubeadm, l.admin.tokens = true, c.withoutKubeadm, fact.Known(c.tokens)
		var got []string
		for _, identity := range l.tokenIdentities() {
			got = append(got, identity.Groups[1:]...)
		}
		assert.Equal(t, want, strings.Join(got, " "))
	}
}

type authorizer func(rbac.Request) (rbac.Decision, error)

func (a authorizer) Allowed(_ context.Context, r rbac.Request) (rbac.Decision, error) { return a(r) }

func TestReviews(t *testing.T) {
	byVerb := authorizer(func(r rbac.Request) (rbac.Decision, error) {
		return rbac.Decision{Allowed: r.Action.Verb == "get", Reason: "live"},
			map[string]error{"list": errors.New("a")}[r.Action.Verb]
	})
	review := func(a rbac.Authorizer, verbs ...string) snapshot.Review {
		var all []rbac.Expectation
		for _, verb := range verbs {
			all = append(all, rbac.Expectation{Name: verb, Identity: rbac.Anonymous(),
				Actions: []rbac.Action{{Verb: verb, Resource: "pods"}}})
		}
		return look(t).review(t.Context(), a, all)
	}
	assert.Equal(t, fact.Known[[]kubejoin.Finding](nil), review(byVerb, "get"))
	assert.True(t, review(byVerb, "get", "list").Failure.Is(fact.Broken))
	assert.True(t, review(byVerb, "list", "delete").OK(), "a denial is a verdict")
	for want, hint := range map[string]rbac.Decision{"near": {Reason: "near"}, "live": {Allowed: true, Reason: "a"},
		"(live)": {}} {
		offline := func() rbac.Authorizer {
			return authorizer(func(rbac.Request) (rbac.Decision, error) { return hint, nil })
		}
		assert.Contains(t, review(explaining{byVerb, offline}, "delete").Value[0].Message, strings.Trim(want, "()"))
	}
	l := serve(t, nil).asAdmin(t)
	assert.Contains(t, review(explaining{byVerb, func() rbac.Authorizer { return l.loadPolicy(t.Context()) }}, "delete").
		Value[0].Message, "live")

	l.Given.AnyNode, l.Given.Kubelet, l.admin.authorizer = true, true, byVerb
	l.admin.tokens.Value = []token.Spec{{NeverExpires: true, Usages: []token.Usage{token.Authentication},
		Groups: []string{"a"}}}
	l.admin.explaining = authorizer(func(r rbac.Request) (rbac.Decision, error) {
		return rbac.Decision{Allowed: r.Identity.Groups[1] == "a" && r.Action.Resource == "configmaps"}, nil
	})
	l.reviewToken(t.Context())
	assert.Contains(t, l.s.Reviews.Identity.Groups, "a", "the one that lacks least is reported")

	for version, want := range map[string]bool{"": true, "v1.28.0": false, "v1.29.0": true} {
		l.Join.ControlPlane, l.s.Cluster.Value.Network.KubernetesVersion, l.admin.explaining = true, version, byVerb
		l.reviewOthers(t.Context())
		assert.Equal(t, want, l.s.Reviews.ClusterAdmins.Failure != nil, version)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestWhatIsAskedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		err        error
		status     int
		retryAfter string
		tries      int
	}{
		"an answer": {nil, 500, "", 1}, "a dropped connection": {syscall.ECONNRESET, 0, "", 10},
		"a timeout": {os.ErrDeadlineExceeded, 0, "", 1}, "a busy server": {nil, 429, "", 4},
		"for a while": {nil, 429, "2", 2}, "for long": {nil, 429, "4", 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			tries := 0
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://a", strings.NewReader("body"))
			require.NoError(t, err)
			_, err = persistent{roundTripper(func(r *http.Request) (*http.Response, error) {
				body, _ := io.ReadAll(r.Body)
				if tries++; string(body) != "body" {
					t.Error("it was sent without its body")
				}
				return &http.Response{StatusCode: c.status, Header: http.Header{"Retry-After": {c.retryAfter}}, Body: http.NoBody},
					c.err
			})}.RoundTrip(request)
			assert.Equal(t, c.err, err, name)
			assert.Equal(t, c.tries, tries, name)
		})
	}
}

func TestALeaseThatStandsStillWhileWeWait(t *testing.T) {
	const renewed = "2001-01-01T00:00:00.000000Z"
	for lease, idle := range map[string]bool{
		"spec: {renewTime: '" + renewed + "'}": true, "spec: {renewTime: '2002-01-01T00:00:00.000000Z'}": false,
		failing: false,
	} {
		s := serve(t, map[string]string{"kube-controller-manager": lease})
		l := s.asAdmin(t)
		l.s.Admin.Lease = fact.Known(snapshot.Lease{Renewed: time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)})
		assert.False(t, l.AwaitSignature(t.Context(), time.Millisecond))
		assert.Equal(t, idle, l.s.Admin.Lease.Value.Idle == time.Millisecond, lease)
		assert.False(t, l.s.Info.Value.Waited)
	}
	s := serve(t, map[string]string{"cluster-info": "{kind: ConfigMap}"})
	assert.True(t, s.asAdmin(t).AwaitSignature(t.Context(), time.Minute), "no token lacks one")
}
