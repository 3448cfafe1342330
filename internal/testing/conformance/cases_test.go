//go:build conformance

package conformance

import (
	"cmp"
	"crypto/tls"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/diagnose/joinlog"
	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
	"github.com/kubejoin/kubejoin/internal/testing/cases"
	"github.com/kubejoin/kubejoin/internal/testing/controlplane"
	"github.com/kubejoin/kubejoin/internal/testing/sandbox"
)

var versionedOnly = flag.Bool("versioned", false, "leave out the rows that do not depend on the version")

// The two halves run side by side.
func TestCasesFirstHalf(t *testing.T)  { runCases(t, 0) }
func TestCasesSecondHalf(t *testing.T) { runCases(t, 1) }

// runCases runs the table that discoverytest also runs. For each row it checks our
// discovery and kubeadm's, our four diagnoses, what the audit log saw of those, what
// a real join comes to, and that our fix works.
func runCases(t *testing.T, half int) {
	if !inSandbox(t) {
		return
	}
	for i, row := range cases.Rows() {
		if i%2 != half || !cp.Since(row.Since) || *versionedOnly && !row.Versioned {
			continue
		}
		t.Run(row.Name(), func(t *testing.T) {
			s := stage(t)
			row.Apply(t, s)
			row.Discover(t, s)
			if row.Discovery != "" && !row.OursOnly {
				outcome, log, _ := preflight(t, s)
				assert.Equal(t, cmp.Or(row.Kubeadm, row.Discovery), outcome, "kubeadm: %s", log)
			}

			mark := cp.AuditMark()
			report := row.Diagnose(t, s, -1) // the tests of reports wait for the signature
			assert.Empty(t, ourWrites(t, mark))
			mark = cp.AuditMark()
			rehearsal := row.Rehearse(t, s)
			if writes := ourWrites(t, mark); len(writes) > 0 || row.Join == cases.Registers && row.Variant == "healthy" {
				assert.Equal(t, []string{"create certificatesigningrequests"}, writes)
			}

			assertJoinAgrees(t, row, s, report, rehearsal)
			if mend := mender(row); mend != nil && !t.Failed() {
				mend(t, s, report.Findings[0].Fix)
				assertMended(t, s)
			}
		})
	}
}

// assertJoinAgrees holds the reports to a real join, both ways.
func assertJoinAgrees(t *testing.T, row cases.Row, s *fault.Stage, admin, rehearsal kubejoin.Report) {
	switch row.Join {
	case cases.NotRun:
		return
	case cases.ByChance:
		for range 20 {
			report, _ := command(t, append([]string{"diagnose"}, joinArgs(t, s.Join)...)...)
			row.Node.Check(t, "the command", report)
		}
		return
	case cases.Registers:
		assert.NoError(t, rehearsal.Err())
		for i := 0; i < 20 && s.Join.Endpoint != s.Address; i++ {
			_, status := command(t, append([]string{"diagnose"}, joinArgs(t, s.Join)...)...)
			assert.Zero(t, status)
		}
		if !strings.HasPrefix(row.Fault, "kubeconfig-") { // a fault of the admin's own file
			assert.NoError(t, admin.Err())
		}
	default:
		assert.Error(t, cmp.Or(admin.Err(), rehearsal.Err()))
	}
	t.Run("join", func(t *testing.T) {
		joined := realJoin(t, s, sandbox.NewNode(t))
		require.Equal(t, row.Join != cases.Fails, joined.registered, joined.log)
		assertExplained(t, joined, kubejoin.Merge(admin, rehearsal))
	})
}

// assertExplained gives a real join's log to Explain. Its first code must be one of the
// diagnosis's, or a symptom.
func assertExplained(t *testing.T, joined attempt, diagnosis kubejoin.Report) {
	report := must(joinlog.Explain(strings.NewReader(joined.log)))(t)
	if joined.registered {
		for _, f := range report.Findings {
			assert.True(t, f.Severity < kubejoin.Error || diagnosis.Has(f.Code), "%v in the log of a good join:\n%s", f,
				joined.log)
		}
		return
	}
	require.NotEmpty(t, report.Findings, joined.log)
	symptoms := []kubejoin.Code{
		kubejoin.CodeSignatureMissing, kubejoin.CodeKubeletNotRunning, kubejoin.CodeNodeCertificateMissing,
		kubejoin.CodeNodeNotRegistered,
	}
	// What a log shows of these causes is all that the node was told.
	seenAs := map[kubejoin.Code][]kubejoin.Code{
		kubejoin.CodeSignatureInvalid: {kubejoin.CodeSignatureStale},
		kubejoin.CodeTokenRejected: {kubejoin.CodeTokenAuthDisabled, kubejoin.CodeTokenUsageMissing,
			kubejoin.CodeTokenExpired, kubejoin.CodeTokenNotFound},
	}
	if strings.Contains(joined.log, "flags-based config") { // as the kubelet of 1.29 also calls its file's gates
		seenAs[kubejoin.CodeKubeletFlagInvalid] = []kubejoin.Code{kubejoin.CodeKubeletConfigInvalid}
	}
	if strings.Contains(joined.log, "the list of etcd endpoints") { // up to 1.31, also when it may not list Pods
		seenAs[kubejoin.CodeEtcdMemberUnhealthy] = []kubejoin.Code{kubejoin.CodeJoinPermissionMissing}
	}
	first := report.Findings[0]
	if strings.Contains(joined.log, "client rate limiter") { // kubeadm's last error hides the earlier ones
		symptoms = append(symptoms, kubejoin.CodeJoinFailed)
	}
	assert.True(t, diagnosis.Has(first.Code) || slices.Contains(symptoms, first.Code) ||
		slices.ContainsFunc(seenAs[first.Code], diagnosis.Has),
		"explained as %v\ndiagnosed as %v\n%s", first, diagnosis.Findings, joined.log)
}

// ourWrites returns those of our requests in the audit log that changed something.
func ourWrites(t *testing.T, mark int64) (writes []string) {
	for _, e := range must(cp.Audit(mark))(t) {
		reads := e.Verb == "get" || e.Verb == "list" || strings.HasSuffix(e.ObjectRef.Resource, "reviews")
		if e.UserAgent == transport.UserAgent && !reads && !strings.Contains(e.RequestURI, "dryRun=All") {
			writes = append(writes, e.Verb+" "+e.ObjectRef.Resource)
		}
	}
	return writes
}

func assertMended(t *testing.T, s *fault.Stage) {
	require.NoError(t, s.Settle())
	// The approver comes back to the requests of the failed join only slowly.
	require.NoError(t, s.Client.CertificatesV1().CertificateSigningRequests().DeleteCollection(t.Context(),
		metav1.DeleteOptions{}, metav1.ListOptions{}))
	require.NoError(t, s.Client.CoreV1().Pods(metav1.NamespaceSystem).DeleteCollection(t.Context(),
		*metav1.NewDeleteOptions(0), metav1.ListOptions{}))
	config := s.Diagnose()
	config.Admin = s.Admin
	cases.Want{}.Check(t, "after the fix", must(diagnose.Run(t.Context(), config))(t))
	requireJoins(t, s)
}

// mender returns what applies a row's fix, or nil if the fix needs a decision.
func mender(row cases.Row) func(*testing.T, *fault.Stage, string) {
	switch row.Admin.Code {
	case kubejoin.CodeNodeMaskFlagConflict, kubejoin.CodeSignerDisabled:
		if row.Variant == "" {
			return setManagerFlags
		}
	case kubejoin.CodeNodePermissionMissing:
		return func(t *testing.T, s *fault.Stage, fix string) {
			require.Contains(t, fix, "--authorization-mode=Node,RBAC")
			require.NoError(t, s.RunAPIServer(dualstack.Arg{Name: "authorization-mode", Value: "Node"})) // it adds to the other
		}
	case kubejoin.CodeControllerManagerDown:
		return func(t *testing.T, s *fault.Stage, _ string) { require.NoError(t, s.RunManager(fault.Healthy())) }
	case kubejoin.CodeTokenAuthDisabled:
		return func(t *testing.T, s *fault.Stage, fix string) { require.NoError(t, s.RunAPIServer(flagsIn(fix)[0])) }
	case kubejoin.CodeSignerBlockedByAdmission:
		return func(t *testing.T, s *fault.Stage, fix string) {
			webhooks := s.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
			config := must(webhooks.Get(t.Context(), fault.DeadWebhook, metav1.GetOptions{}))(t)
			config.Webhooks[0].NamespaceSelector = must(
				metav1.ParseToLabelSelector("kubernetes.io/metadata.name notin (kube-public)"))(t)
			must(webhooks.Update(t.Context(), config, metav1.UpdateOptions{}))(t)
			require.NoError(t, controlplane.Await("the webhook to leave out kube-public", func() bool {
				report, _ := command(t, "diagnose", "--kubeconfig", cp.AdminFile(), "--grace=0")
				return !report.Has(kubejoin.CodeSignerBlockedByAdmission)
			}))
			runCommands(t, s, fix)
		}
	}
	if row.Fix {
		return runCommands
	}
	return nil
}

var flagWithValue = regexp.MustCompile(`--[a-z0-9-]+=[a-z0-9*,]+`)

func flagsIn(fix string) dualstack.Args {
	return dualstack.ParseArgs(flagWithValue.FindAllString(fix, -1))
}

func setManagerFlags(t *testing.T, s *fault.Stage, fix string) {
	n := fault.Healthy()
	if strings.Contains(fix, "mask") {
		n = fault.MaskConflict()
	}
	n.ControllerManagerArgs = flagsIn(fix)
	require.NoError(t, s.Arrange(func(s *fault.Stage) {
		s.Record(n)
		s.Must(s.RunManager(n))
	}))
}

// On a control-plane node kubeadm finds its files by itself; here it is told.
const kubeadmShim = `kubeadm() {
  case "$1" in
    init) command kubeadm "$@" --config %[1]q --kubeconfig "$KUBECONFIG" ;;
    certs) command kubeadm certs renew apiserver --config %[1]q --kubeconfig "$KUBECONFIG" ;;
    *) command kubeadm "$@" --kubeconfig "$KUBECONFIG" ;;
  esac
}
`

var printedKey = regexp.MustCompile(`(?m)^[0-9a-f]{64}$`)

// runCommands gives a fix's commands to a shell, and the node what they print.
func runCommands(t *testing.T, s *fault.Stage, fix string) {
	prose, commands, ok := strings.Cut(fix, "\n")
	if !ok { // a command that needs the user's file ends the prose
		commands = strings.TrimSuffix(prose[strings.LastIndex(prose, "kubeadm "):], " --config FILE")
	}
	require.NoError(t, cp.RegisterNode())
	out := must(cp.Run("sh", "-ec", fmt.Sprintf(kubeadmShim, cp.ConfigFile())+commands))(t)
	if params, _, err := joinconfig.Parse([]byte(out)); err == nil {
		s.Join = params
	}
	if key := printedKey.FindString(out); key != "" {
		s.Join.CertificateKey = must(joinconfig.ParseCertificateKey(key))(t)
	}
	if strings.Contains(commands, "certs renew") { // in place of the restart that the fix asks for
		require.NoError(t,
			s.ServeCertificate(must(tls.LoadX509KeyPair(cp.Path("pki/apiserver.crt"), cp.Path("pki/apiserver.key")))(t)))
	}
}

func TestAnsibleGate(t *testing.T) {
	playbook := must(filepath.Abs(root + "/examples/ansible/gate.yml"))(t)
	inventory := writeFile(t, "hosts.ini",
		[]byte("[kube_control_plane]\nlocalhost ansible_connection=local ansible_python_interpreter='{{ "+
			"ansible_playbook_python }}'\n"))
	play := func(args ...string) (string, error) {
		cmd := cp.Command(t.Context(), "ansible-playbook", "-i", inventory, "-e", "kubejoin_wait=1s", "-e",
			"kubejoin_kubeconfig="+cp.AdminFile(),
			playbook)
		cmd.Args = append(cmd.Args, args...)
		cmd.Env = append(cmd.Env, "LC_ALL=C.UTF-8", "PATH="+cp.Dir+string(os.PathListSeparator)+os.Getenv("PATH"))
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	s := stage(t)
	out, err := play()
	require.NoError(t, err, out)
	assert.Contains(t, out, "changed=0")

	powerless := must(must(discovery.Discover(t.Context(), s.Discovery()))(t).Kubeconfig(s.Join.Token))(t)
	out, err = play("-e", "kubejoin_kubeconfig="+writeFile(t, "powerless.conf", powerless))
	require.Error(t, err, out)

	require.NoError(t, s.Break("signer-forbidden"))
	out, err = play()
	require.Error(t, err)
	assert.Contains(t, out, "signer-forbidden: system:serviceaccount:kube-system:bootstrap-signer may not update")
}
