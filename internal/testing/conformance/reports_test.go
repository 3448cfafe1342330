//go:build conformance

package conformance

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
	"github.com/kubejoin/kubejoin/internal/testing/cases"
	"github.com/kubejoin/kubejoin/internal/testing/controlplane"
	"github.com/kubejoin/kubejoin/token"
)

// These are the five kinds of user report that the project answers. They run
// the real command with its defaults.

func assertDiagnosis(t *testing.T, want cases.Want, args ...[]string) {
	t.Helper()
	report, status := command(t, append([]string{"diagnose"}, slices.Concat(args...)...)...)
	want.Check(t, "kubejoin diagnose", report)
	assert.Equal(t, want.Code != "" && !want.Warning, status == 1, "exit status %d", status)
}

func asAdmin() []string { return []string{"--kubeconfig", cp.AdminFile()} }

func TestReportMaskFlagKillsTheControllerManager(t *testing.T) {
	s := stage(t, "node-mask-flag-conflict")
	require.True(t, cp.Manager().Exited())
	require.Contains(t, cp.Manager().Log(), "usage of --node-cidr-mask-size is not allowed with dual-stack clusters")
	_, log, _ := preflight(t, s)
	assert.Contains(t, log, "JWS signature")

	named := cases.Want{Code: k.CodeNodeMaskFlagConflict, Says: []string{"--node-cidr-mask-size"}}
	assertDiagnosis(t, named, joinArgs(t, s.Join))
	s.Join.Pins, s.Join.InsecureSkipPinning = nil, true
	assertDiagnosis(t, cases.Want{Code: k.CodeSignatureMissing,
		Says: []string{"--ca-file", "\nkubejoin diagnose --kubeconfig"}}, joinArgs(t, s.Join))
	// Both next steps lead to the cause.
	assertDiagnosis(t, named, joinArgs(t, s.Join), []string{"--ca-file", cp.Path("pki/ca.crt")})
	assertDiagnosis(t, named, asAdmin())
}

func TestReportTokenDrift(t *testing.T) {
	s := stage(t)
	booted, _, err := joinconfig.Parse(must(s.Join.JoinConfiguration(cp.APIVersion()))(t))
	require.NoError(t, err)
	refreshed := must(store().Create(t.Context(), token.NodeSpec(time.Hour)))(t) // from a stale cache
	assertDiagnosis(t, cases.Want{}, joinArgs(t, booted), asAdmin())
	assert.True(t, booted.Compare(joinconfig.Held{Tokens: []token.Spec{refreshed}}).Has(k.CodeJoinTokenDrift),
		"while both are alive")

	require.NoError(t, s.Arrange(func(s *fault.Stage) {
		s.EditToken(func(secret *corev1.Secret) { token.SetExpiry(secret, time.Now()) })
	}))
	require.NoError(t, controlplane.Await("the token cleaner", func() bool {
		return len(must(store().List(t.Context(), nil))(t)) == 1
	}))
	assertDiagnosis(t, cases.Want{Code: k.CodeTokenNotFound, Says: []string{refreshed.Token.ID()}}, joinArgs(t, booted),
		asAdmin())

	booted.Token = must(store().Ensure(t.Context(), "machine", token.NodeSpec(time.Hour)))(t).Token
	booted.TLSBootstrapToken = booted.Token
	again := must(store().Ensure(t.Context(), "machine", token.NodeSpec(time.Hour)))(t)
	assert.Empty(t, booted.Compare(joinconfig.Held{Tokens: []token.Spec{again}}).Findings)
	assertDiagnosis(t, cases.Want{}, joinArgs(t, booted), asAdmin())
}

func TestReportKubeconfigServerIsDead(t *testing.T) {
	s := stage(t, "kubeconfig-server-dead")
	address := s.Admin.Host[len("https://"):]
	secrets := must(kubernetes.NewForConfig(s.Admin))(t).CoreV1().Secrets(metav1.NamespaceSystem)
	_, err := token.NewStore(secrets).Create(t.Context(), token.NodeSpec(time.Hour))
	assert.ErrorContains(t, err, address+": connect: connection refused")
	assertDiagnosis(t, cases.Want{
		Code: k.CodeKubeconfigServerUnreachable, Says: []string{address, "refused", "this host's own", "present address"},
	},
		[]string{"--kubeconfig", adminFile(t, s)})
}

func TestReportCertificateKey(t *testing.T) {
	s := stage(t, "certificate-key-mismatch")
	_, log, err := preflight(t, s)
	require.Error(t, err)
	assert.Contains(t, log, "message authentication failed")
	assertDiagnosis(t, cases.Want{Code: k.CodeCertificateKeyMismatch}, joinArgs(t, s.Join))

	s.Join.CertificateKey = joinconfig.CertificateKey{}
	assertDiagnosis(t, cases.Want{Code: k.CodeCertificateKeyMalformed, Says: []string{"empty"}}, joinArgs(t, s.Join),
		[]string{"--certificate-key", ""})
}

func TestReportNothingIsSigned(t *testing.T) {
	for name, codes := range map[string][2]k.Code{
		"signer-forbidden": {k.CodeSignatureMissing, k.CodeSignerForbidden},
		"token-expired":    {k.CodeTokenRejected, k.CodeTokenExpired},
		"webhook-down":     {k.CodeSignatureMissing, k.CodeSignerBlockedByAdmission},
	} {
		t.Run(name, func(t *testing.T) {
			s := stage(t, name)
			_, log, _ := preflight(t, s)
			assert.Contains(t, log, "JWS signature")
			assertDiagnosis(t, cases.Want{Code: codes[0]}, joinArgs(t, s.Join))
			assertDiagnosis(t, cases.Want{Code: codes[1]}, joinArgs(t, s.Join), asAdmin())
		})
	}
}

// Its Lease has not run out yet, so only the wait for the signature shows it.
func TestControllerManagerThatHasJustDied(t *testing.T) {
	s := stage(t)
	cp.KillManager()
	require.NoError(t, s.Arrange((*fault.Stage).Unsign))
	assertDiagnosis(t, cases.Want{Code: k.CodeControllerManagerDown}, joinArgs(t, s.Join), asAdmin())
}

func TestSignerThatIsNotRetrying(t *testing.T) {
	s := stage(t, "signer-not-retrying")
	assertDiagnosis(t, cases.Want{Code: k.CodeSignerNotSigning}, joinArgs(t, s.Join), asAdmin())
}
