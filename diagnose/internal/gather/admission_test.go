package gather

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/discovery/clientcert"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/kube/csr"
	"github.com/kubejoin/kubejoin/rbac"
)

func requestFor(t *testing.T, node string) string {
	_, request, err := csr.New(clientcert.ForNode(node).Subject, "", nil)
	require.NoError(t, err)
	data, err := json.Marshal(request)
	require.NoError(t, err)
	return string(data)
}

var (
	ofSigner = write{http.MethodPut, "/a", "", "configmaps", "kube-public", &corev1.ConfigMap{}}
	ofNode   = write{http.MethodPost, "/a", "", "nodes", "", &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"a": "b"}}}}
)

func TestWhichWebhooksMatchAWrite(t *testing.T) {
	rule := func(operation, group, resource, scope string) string {
		return fmt.Sprintf("rules: [{operations: ['%s'], apiGroups: ['%s'], resources: ['%s'], scope: '%s'}]", operation,
			group, resource, scope)
	}
	all := rule("*", "*", "*", "*")
	for hook, want := range map[string][2]bool{
		all:                                {true, true},
		rule("UPDATE", "", "*/*", "*"):     {true, false},
		rule("CREATE", "", "*", "*"):       {false, true},
		rule("*", "apps", "*", "*"):        {},
		rule("*", "", "configmaps", "*"):   {true, false},
		rule("*", "", "nodes/*", "*"):      {false, true},
		rule("*", "", "nodes/status", "*"): {},
		rule("*", "", "*", "Cluster"):      {false, true},
		rule("*", "", "*", "Namespaced"):   {true, false},

		all + ", objectSelector: {matchLabels: {a: b}}":                                                 {false, true},
		all + ", namespaceSelector: {matchLabels: {team: other}}":                                       {false, true},
		all + ", namespaceSelector: {matchLabels: {team: a, kubernetes.io/metadata.name: kube-public}}": {true, true},
	} {
		l := serve(t, map[string]string{"validatingwebhookconfigurations": "{}",
			"kube-public":                   "metadata: {labels: {team: a}}",
			"mutatingwebhookconfigurations": "items: [{webhooks: [{" + hook + "}]}]"}).asAdmin(t)
		for i, w := range []write{ofSigner, ofNode} {
			got := l.matchingWebhooks(t.Context(), w)
			assert.True(t, got.OK() && want[i] == (len(got.Value) == 1), "%s, %s: %v", hook, w.resource, got)
		}
	}
	s := serve(t, map[string]string{"kube-public": forbidden, "mutatingwebhookconfigurations": "{}",
		"validatingwebhookconfigurations": "items: [{metadata: {name: c}, webhooks: [{name: a, " + all +
			"}, {name: b, failurePolicy: Ignore, timeoutSeconds: 1, " + all + "}]}]"})
	got := s.asAdmin(t).matchingWebhooks(t.Context(), ofSigner)
	assert.True(t, got.Failure.Is(fact.Forbidden))
	assert.Equal(t, []snapshot.Webhook{{Name: `"a" of "c"`, Timeout: 10 * time.Second},
		{Name: `"b" of "c"`, FailsOpen: true, Timeout: time.Second}}, got.Value)
}

func TestWhatADryRunShows(t *testing.T) {
	for answer, want := range map[string]fact.Kind{
		"{}": "", "{code: 409, reason: AlreadyExists}": "", "{code: 413, reason: RequestEntityTooLarge}": fact.Refused,
		forbidden: fact.Forbidden, "{code: 400, message: 'admission webhook \"a\" denied the request'}": fact.Refused,
	} {
		s := serve(t, map[string]string{"/a": answer})
		l := s.asAdmin(t)
		got := l.tryWrite(t.Context(), l.admin.client, time.Hour, ofNode)
		assert.True(t, want == "" && got.Failure == nil || got.Failure.Is(want), "%s: %v", answer, got.Failure)
		assert.False(t, got.Slow || got.Webhooks.Asked)
		assert.Contains(t, s.requests(), "dryRun=All")
	}
	for _, usable := range []bool{true, false} {
		l := serve(t, nil).asAdmin(t)
		l.s.Admin.Usable = usable
		got := l.tryWrite(t.Context(), l.admin.client, -time.Hour, ofNode)
		assert.True(t, got.Slow && got.Webhooks.Asked == usable, got)
	}
}

func TestTheNodeOfADryRunIsTheKubelets(t *testing.T) {
	s := serve(t, nil)
	l := s.asAdmin(t)
	l.Join.Taints, l.Join.KubeletArgs = []corev1.Taint{{Key: "tainted"}}, []joinconfig.Arg{
		{Name: "node-labels", Value: "own=a,node-role.kubernetes.io/refused="}, {Name: "feature-gates", Value: "Gate=true"}}
	got := l.register(t.Context(), l.admin.client, "a", rbac.Offline(rbac.Policy{}))
	assert.True(t, snapshot.Denied(got.Review) && got.Failure.Is(fact.Absent), got)
	assert.Regexp(t, `"kubernetes.io/hostname":"a".*"own":"a".*tainted`, s.requests())
	assert.NotRegexp(t, "refused|Gate", s.requests())
}

func TestWhenARehearsalIsLeftOutAndHowItEnds(t *testing.T) {
	ready := func(status corev1.ConditionStatus) fact.Fact[snapshot.Node] {
		return fact.Known(snapshot.Node{Ready: status})
	}
	const denied = "{metadata: {name: a}, status: {conditions: [{type: Denied, status: 'True', reason: Policy}]}}"
	for name, c := range map[string]struct {
		change func(*Collector)
		answer string
		want   string
	}{
		"an unverified server": {func(l *Collector) { l.node.target = nil }, "", `{}`},
		"its own Node reports": {func(l *Collector) { l.s.OwnNode = ready(corev1.ConditionFalse) }, "", "a Ready Node has"},
		"a Node may":           {func(l *Collector) { l.s.Node = fact.Without[snapshot.Node]("a") }, "", "it is not known"},
		"a dry run failed":     {func(l *Collector) { l.s.Request.Value.Failure = &fact.Failure{} }, "", "a dry run of"},
		"it is denied": {func(l *Collector) { l.s.OwnNode = ready(corev1.ConditionUnknown) }, denied,
			`"Denial":"\\".*Policy`},
		"or refused": {func(*Collector) {}, "{code: 400, message: 'admission webhook \"a\" denied the request'}",
			`"Refusal":{"Kind":"refused"`},
		"or forbidden": {func(*Collector) {}, forbidden, `"Failure":{"Kind":"forbidden"`},
	} {
		s := serve(t, map[string]string{"requests": c.answer, "requests/a": c.answer})
		l := s.asAdmin(t)
		l.session.client, l.session.config, l.node.target = l.admin.client, s.config(), s.url()
		c.change(l)
		l.Rehearse(t.Context())
		got, err := json.Marshal(l.s.Rehearsal)
		require.NoError(t, err)
		assert.Regexp(t, c.want, string(got), name)
		assert.Equal(t, c.answer == "", s.requests() == "", name)
	}
}
