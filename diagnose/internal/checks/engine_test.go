package checks_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/checks"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/fact"
)

func TestWhatIsSkippedAndWhatIsNotCovered(t *testing.T) {
	const machine, offNetwork = "{machine it needs", " it needs the nodes' network"
	unasked := func(w world) world {
		w.Reviews.Join = snapshot.Review{}
		return w
	}
	judge(t, asToken, []row{
		{"no machine", func(world) {}, "", machine},
		{"and no kubeadm", func(w world) { gone(&w.Cluster); w.Given.WithoutKubeadm = true }, "", "!" + machine},
		{"or no kubelet", func(w world) { w.request("a", time.Hour); w.Given.Kubelet = false }, "", ""},
		{"a question about a node", func(w world) { w.Given.Node = "a" }, "", "!" + machine},
		{"an earlier step", func(w world) { unasked(w) }, "skip permissions", "an earlier step failed"},
		{"bad parameters", func(w world) { unasked(w).Given.Flaws = unmet(k.CodeTokenMalformed, k.Error) },
			"token-malformed, skip permissions", "are malformed"},
		{"no session", func(w world) { unasked(w).Session = fact.Without[snapshot.Session]("not sent") },
			"skip token, skip permissions", "permissions: not sent"},
		{"Cluster API has fixes of its own", func(w world) { w.rejected().Given.ClusterAPI = true }, "token-rejected",
			"Machine"},
		{"but not for all", func(w world) { w.Trust.Pinned, w.Given.ClusterAPI = 0, true }, "ca-pin-mismatch", ""},
		{"others do not get them", func(w world) { w.rejected() }, "token-rejected", "!Machine,"},
		{"off the network", func(w world) { unasked(w).unanswered(k.CodeEndpointUnreachable).Given.OffNetwork = true },
			"no verdict", "{endpoint" + offNetwork + " | {permissions" + offNetwork + " | can be reached from here"},
		{"with an error all the same", func(w world) {
			w.unanswered(k.CodeEndpointUnreachable).Given.OffNetwork, w.info.Flaw = true, "a"
		}, "cluster-info-malformed", "!can be reached from here"},
		{"but for its endpoint", func(w world) {
			*unasked(w).advertising("a:1") = snapshot.Probe{Answer: snapshot.Answer{Failure: broken(k.CodeProxyRefused)}}
			w.withAdmin().Given.OffNetwork = true
		}, "", "{advertised-server" + offNetwork},
		{"or reaching it all", func(w world) { unasked(w).Given.OffNetwork = true }, "skip permissions", ""},
		{"or not dialling the rest", func(w world) { w.Advertised, w.Given.OffNetwork = fact.Fact[snapshot.Probe]{}, true },
			"skip advertised-server", ""},
		{"no discovery hides no other fault", func(w world) { w.rejected().Given.WithoutDiscovery = true }, "token-rejected",
			""},
	})
	judge(t, controlPlane, []row{
		{"etcd is on the nodes' network", func(w world) {
			w.Admin.Etcd.Failure, w.Upload.Failure, w.Given.OffNetwork = failure(fact.Unseen), failure(fact.Unseen), true
		}, "skip control-plane/certificates", "{etcd" + offNetwork},
		{"a viewer may not speak for a token", func(w world) {
			w.Reviews.Cleaner.Failure, w.Session = failure(fact.Forbidden), fact.Without[snapshot.Session]("a")
		}, "skip token, skip permissions/token-cleaner, no verdict", ""},
		{"that speaks for itself", func(w world) { w.Reviews.Cleaner.Failure = failure(fact.Forbidden) },
			"skip permissions/token-cleaner", ""},
		{"a warning explains nothing", func(w world) { w.unsigned().info.Signed, w.info.Size = 1, corev1.MaxSecretSize },
			"signer-not-signing, signature-missing, warning cluster-info-full", "Fix signer-not-signing first"},
	})
	judge(t, beforeJoin, []row{
		{"a machine", func(world) {}, "", "!" + machine},
		{
			"with no join",
			func(w world) { w.Given = snapshot.Given{Machine: true, Question: snapshot.AboutMachine} },
			"no verdict",
			"give its arguments",
		},
	})
}

func TestAnErrorLeavesNoPassOfItsCheck(t *testing.T) {
	w := asToken(t)
	gone(&w.Kubelet)
	assert.NotContains(t, fmt.Sprint(checks.Judge(w.Snapshot, cause.WordingOf(t.Context())).Checked), "kubelet-config")
}

func TestWhenASignatureIsWaitedFor(t *testing.T) {
	hooks := func(open time.Duration) func(world) {
		return func(w world) {
			w.unsigned().Admin.Signer.Value.Webhooks.Value = []snapshot.Webhook{{Timeout: time.Hour},
				{FailsOpen: true, Timeout: open}, {FailsOpen: true, Timeout: open}}
		}
	}
	unread := func(w world) world {
		w.unsigned().Signing = fact.Fact[snapshot.Secret]{}
		return w
	}
	for name, c := range map[string]struct {
		change func(world)
		want   string
	}{
		"it is there":            {func(world) {}, "false false 0s"},
		"it is missing":          {func(w world) { w.unsigned() }, "true false 0s"},
		"as its token is":        {func(w world) { gone(&w.unsigned().Signing) }, "false false 0s"},
		"for a reason":           {func(w world) { w.unsigned().managerWith("--controllers=*") }, "true true 0s"},
		"behind webhooks":        {hooks(time.Second), "true false 2s"},
		"that take long":         {hooks(time.Minute), "true false 7s"},
		"a token that works":     {func(w world) { unread(w).Session.Value.Rejections = 1 }, "true true 0s"},
		"one that does not":      {func(w world) { unread(w).rejected() }, "false false 0s"},
		"one that was not tried": {func(w world) { unread(w).Session.Value.Accepted = false }, "true false 0s"},
		"or is another":          {func(w world) { unread(w).rejected().Given.OneToken = false }, "true false 0s"},
		"any node":               {func(w world) { unread(w).rejected().Given.AnyNode = true }, "true false 0s"},
	} {
		w := asAdmin(t)
		c.change(w)
		assert.Equal(t, c.want, fmt.Sprint(checks.SignatureMayCome(w.Snapshot)), name)
	}
}

// report reads "code@check" as an error, with ? before it as a warning, and -check, +check and ~check as a skip, a pass
// and what is not covered.
func report(text string) (r k.Report) {
	for word := range strings.FieldsSeq(text) {
		switch code, check, _ := strings.Cut(strings.TrimPrefix(word, "?"), "@"); word[0] {
		case '-':
			r.Skipped = append(r.Skipped, k.Skip{Check: word[1:]})
		case '+':
			r.Checked = append(r.Checked, k.Observation{Check: word[1:]})
		case '~':
			r.NotCovered = append(r.NotCovered, k.Skip{Check: word[1:]})
		default:
			r.Findings = append(r.Findings, k.Finding{Code: k.Code(code), Check: check,
				Severity: map[bool]k.Severity{true: k.Warning, false: k.Error}[word[0] == '?']})
		}
	}
	return r
}

func TestTwoViewsMakeOneReport(t *testing.T) {
	for _, c := range []struct{ there, here, want string }{
		{"swap-enabled@host", "token-expired@token/secret", "token-expired@token/secret swap-enabled@host"},
		{"?node-already-joined@earlier-join", "node-name-taken@node-name a@token",
			"a@token ?node-already-joined@earlier-join"},
		{"", "node-name-taken@node-name", "node-name-taken@node-name"},
		{"?a@token", "a@token", "a@token"},
		{"a@token", "?a@token", "a@token ?a@token"},
		{"a@token", "a@host b@token", "a@token b@token a@host"},
		{"token-rejected@token", "token-expired@token/secret", "token-expired@token/secret"},
		{"token-rejected@token", "?token-expired@token/secret", "token-rejected@token ?token-expired@token/secret"},
		{"token-rejected@token", "a@host", "token-rejected@token a@host"},
		{"signature-invalid@signature", "token-secret-wrong@token", "token-secret-wrong@token signature-invalid@signature"},
		{"~a ~b", "", "~a ~b"},
		{"~a ~b", "+c ~b ~d", "+c ~b"},
		{"+token/a ~etcd -diagnosis", "-token -etcd -host -diagnosis", "+token/a ~etcd -diagnosis -etcd -host"},
		{"+diagnosis/a", "-diagnosis", "+diagnosis/a -diagnosis"},
	} {
		got := checks.Combine(report(c.there), report(c.here), cause.Wording{})
		assert.Equal(t, fmt.Sprint(report(c.want)), fmt.Sprint(got), c)
	}
}

func TestTheStatesOfSteps(t *testing.T) {
	assert.Equal(t, map[string]string{"parameters": checks.Warned, "host": checks.Broke, "token": checks.Skipped},
		checks.States(report("?a@join/b a@host ?a@host/b +token/a -token ~token/b")))
	assert.True(t, checks.IsOptional("pods") && !checks.IsOptional("host") && !checks.IsOptional("other"))
	assert.Equal(t, []string{"programs", "container-runtime", "host", "kubelet"},
		checks.Steps(snapshot.Given{Machine: true, Join: true, ControlPlane: true}))
	assert.NotContains(t, checks.Steps(snapshot.Given{Question: snapshot.AboutCluster}), "parameters")
}
