package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/testing/secrettest"
)

// joinArgs returns what follows "kubeadm join", and then more.
func joinArgs(t *testing.T, subcommand string, cluster *discoverytest.Cluster, more ...string) []string {
	command, err := cluster.Params().Command()
	require.NoError(t, err)
	return slices.Concat([]string{subcommand}, strings.Fields(command)[2:], more)
}

func adminFile(t *testing.T, cluster *discoverytest.Cluster) string {
	kubeconfig, err := cluster.AdminKubeconfig()
	require.NoError(t, err)
	return writeFile(t, kubeconfig)
}

func TestDiagnoseShowsTheCauseAndThenTheSteps(t *testing.T) {
	cluster := discoverytest.New(t, discoverytest.NodeMaskFlagConflict)
	o := invoke(t, "", joinArgs(t, "diagnose", cluster)...)
	assert.Equal(t, 1, o.status)
	assert.Regexp(t,
		`(?s)\Aerror: node-mask-flag-conflict\n.*  fix: .*\nFailed: controller-manager.*\nkubejoin \S+ on \S+ at \d`,
		o.stdout)
	assert.NotContains(t, o.stdout, cluster.Token().RevealSecret())
	assert.Empty(t, o.stderr)
}

func TestDiagnoseTakesEveryFlagOfKubeadm(t *testing.T) {
	cluster := discoverytest.New(t, discoverytest.WithControlPlaneJoin())
	args := joinArgs(t, "diagnose", cluster,
		strings.Fields(`--v=5 -v 2 -v3 --dry-run --cri-socket unix:///run/x.sock --node-name=w1
		--ignore-preflight-errors=Swap,NumCPU --apiserver-advertise-address 192.0.2.11
		--apiserver-bind-port 6443 --patches dir --skip-phases preflight -o json`)...)
	o := invoke(t, "", args...)
	assert.Zero(t, o.status)
	assert.Empty(t, o.report(t).Findings)
	assert.Zero(t, invoke(t, "", append(args, "--strict")...).status, "what needs another flag is no skip")
	assert.Equal(t, 3, invoke(t, "", append(args, "--node-name={{ name }}")...).status, "a template gets no verdict")

	worker := discoverytest.New(t)
	assert.Zero(t, invoke(t, "", joinArgs(t, "diagnose", worker, "--strict", "--rehearse", "--kubeconfig",
		adminFile(t, worker))...).status)
}

func TestDiagnoseViews(t *testing.T) {
	cluster := discoverytest.New(t, discoverytest.SignerDisabled)
	t.Setenv("KUBECONFIG", adminFile(t, cluster)) // which is never used unasked
	config, err := cluster.Params().JoinConfiguration(joinconfig.V1beta4)
	require.NoError(t, err)
	endpoint, bootstrap, pin := cluster.Endpoint(), cluster.Token().Reveal(), cluster.Pin().String()
	waived := "kubeadm join " + endpoint + " --token " + bootstrap + " --discovery-token-unsafe-skip-ca-verification"
	for _, row := range []struct {
		stdin string
		args  []string
		want  kubejoin.Code
	}{
		{string(config), []string{"--config", "-"}, kubejoin.CodeSignerDisabled},
		{waived, []string{"--config=-"}, kubejoin.CodeSignatureMissing},
		{waived, []string{"--config=-", "--discovery-token-ca-cert-hash", pin}, kubejoin.CodeSignerDisabled},
		{waived, []string{"--config=-", "--ca-file", writeFile(t, cluster.CAData())}, kubejoin.CodeSignerDisabled},
		{"", []string{"--kubeconfig", adminFile(t, cluster)}, kubejoin.CodeSignerDisabled},
		{"", []string{"--kubeconfig", adminFile(t, cluster), "--token", secrettest.Token}, kubejoin.CodeTokenNotFound},
		{"", []string{"https://" + endpoint, "--token", bootstrap}, kubejoin.CodeEndpointMalformed},
		{"", []string{endpoint, "--token", "--discovery-token-ca-cert-hash", pin}, kubejoin.CodeJoinCommandDamaged},
		{"", []string{endpoint, "--token", secrettest.Token + "x"}, kubejoin.CodeTokenMalformed},
	} {
		o := invoke(t, row.stdin, append([]string{"diagnose", "-ojson", "--grace=0"}, row.args...)...)
		assert.Equal(t, 1, o.status, row.args)
		assert.Equal(t, row.want, o.report(t).Findings[0].Code, row.args)
		secrettest.AssertHidden(t, o.stdout, o.stderr)
	}
}

func TestDiagnoseGoesOnAfterReadableDamage(t *testing.T) {
	cluster := discoverytest.New(t, discoverytest.SignerDisabled)
	pasted := "kubeadm " + strings.Replace(strings.Join(joinArgs(t, "join", cluster), " "), " --token", "\u00a0--token", 1)
	report := invoke(t, pasted, "diagnose", "--config", "-", "-o", "json").report(t)
	assert.Equal(t, kubejoin.CodeJoinCommandDamaged, report.Findings[0].Code)
	assert.True(t, report.Has(kubejoin.CodeSignerDisabled))
}

func TestDiagnoseOfTemplatesChecksNothing(t *testing.T) {
	o := invoke(t, "kubeadm join ${HOST}:6443 --token ${TOKEN} --discovery-token-ca-cert-hash ${PIN}", "diagnose",
		"--config", "-")
	assert.Equal(t, 3, o.status)
	assert.Contains(t, o.stdout, "${TOKEN}")
}

func TestDiscoverPrintsTheKubeconfig(t *testing.T) {
	cluster := discoverytest.New(t)
	byFile := []string{
		"discover", "--discovery-file", adminFile(t, cluster), "--tls-bootstrap-token", cluster.Token().Reveal(),
	}
	for _, args := range [][]string{
		joinArgs(t, "discover", cluster), joinArgs(t, "discover", cluster, "-o", "json"), byFile,
	} {
		o := invoke(t, "", args...)
		require.Zero(t, o.status, o.stderr)
		config, err := clientcmd.RESTConfigFromKubeConfig([]byte(o.stdout))
		require.NoError(t, err)
		assert.Equal(t, cluster.Server(), config.Host)
		assert.Equal(t, cluster.CAData(), config.CAData)
		assert.Equal(t, cluster.Token().Reveal(), config.BearerToken)
	}
}

func TestDiscoverFailure(t *testing.T) {
	cluster := discoverytest.New(t, discoverytest.PinNotIssuer)
	o := invoke(t, "", joinArgs(t, "discover", cluster)...)
	assert.Equal(t, 1, o.status)
	assert.Empty(t, o.stdout, "it may be redirected into a kubeconfig")
	assert.Contains(t, o.stderr, "error: ca-pin-not-issuer")
	assert.True(t,
		invoke(t, "", joinArgs(t, "discover", cluster, "-o", "json")...).report(t).Has(kubejoin.CodeCAPinNotIssuer))
	assert.Zero(t, invoke(t, "", joinArgs(t, "discover", cluster, "--insecure-trust-bundle")...).status)
}

func TestDiscoverNeverDropsVerificationByAccident(t *testing.T) {
	cluster := discoverytest.New(t)
	const skip, hash = "--discovery-token-unsafe-skip-ca-verification", "--discovery-token-ca-cert-hash"
	unsafeFile := writeFile(t, []byte("kubeadm join "+cluster.Endpoint()+" "+skip))
	for args, want := range map[string]int{
		skip + "=${SKIP} " + hash + " ${PIN}":                         3,
		skip + "=${SKIP}":                                             3,
		skip + " " + hash + " ${PIN}":                                 3,
		hash + " " + cluster.Pin().String() + " " + hash + " {{pin}}": 3,
		skip + " " + hash + " sha256:12":                              1,
		skip + " " + hash:                                             1,
		skip + "=no":                                                  1,
		skip + "=false":                                               1,
		skip + " " + skip + "=0":                                      1,
		skip + "=false --config " + unsafeFile:                        1,
		skip + "=True":                                                0,
	} {
		o := invoke(t, "", append([]string{"discover", cluster.Endpoint(), "--token", cluster.Token().Reveal()},
			strings.Fields(args)...)...)
		assert.Equal(t, want, o.status, args)
		assert.Equal(t, want == 0, o.stdout != "", args)
		assert.Equal(t, want == 0, strings.Contains(o.stderr, "warning ca-pinning-skipped"), args)
	}
}

func TestKubeconfigWithoutPermissionsGivesNoVerdict(t *testing.T) {
	cluster := discoverytest.New(t)
	result, err := discovery.Discover(t.Context(), cluster.DiscoveryConfig())
	require.NoError(t, err)
	powerless, err := result.Kubeconfig(cluster.Token())
	require.NoError(t, err)
	o := invoke(t, "", "diagnose", "--kubeconfig", writeFile(t, powerless))
	assert.Equal(t, 3, o.status)
	assert.NotContains(t, o.stdout, "0 errors")
	assert.NotContains(t, o.stdout, "no token to try")
}

func TestSkipsWithOneReasonShareALine(t *testing.T) {
	args := joinArgs(t, "diagnose", discoverytest.New(t, discoverytest.EndpointRefuses))
	_, notChecked, _ := strings.Cut(invoke(t, "", args...).stdout, "Not checked:\n")
	notChecked, _, _ = strings.Cut(notChecked, "\n\n")
	assert.Regexp(t, `\A  cluster-info, server-identity, token, .*: no API server answered\z`, notChecked)

	var whole struct {
		Steps []struct{ Name, State string }
	}
	require.NoError(t, json.Unmarshal([]byte(invoke(t, "", append(args, "-ojson")...).stdout), &whole))
	assert.Equal(t, "{endpoint broke}", fmt.Sprint(whole.Steps[1]))
}

func TestForThePersonOnCall(t *testing.T) {
	cluster := discoverytest.New(t, discoverytest.TokenNotSigning)
	admin, id := adminFile(t, cluster), cluster.Token().ID()
	command, err := cluster.Params().Command()
	require.NoError(t, err)
	machine := fmt.Sprintf("apiVersion: bootstrap.cluster.x-k8s.io/v1beta2\nkind: KubeadmConfig\nspec:\n"+
		"  joinConfiguration:\n"+
		"    discovery: {bootstrapToken: {apiServerEndpoint: %q, token: %s, caCertHashes: [%q]}}\n"+
		"    nodeRegistration:\n      name: '{{ ds.meta_data.hostname }}'\n      kubeletExtraArgs:\n      - {name: "+
		"node-labels, value: node-role.kubernetes.io/a=}\n",
		cluster.Endpoint(), secrettest.Token, cluster.Pin())
	for _, row := range []struct {
		args []string
		want kubejoin.Code
		says string
	}{
		{[]string{"--kubeconfig", admin, "--token", id}, kubejoin.CodeTokenUsageMissing, id},
		{[]string{"--kubeconfig", admin, cluster.Endpoint(), "--token=" + id}, kubejoin.CodeTokenUsageMissing, id},
		{[]string{"gone00", "--kubeconfig", admin}, kubejoin.CodeTokenNotFound, "gone00"},
		{[]string{"--kubeconfig", admin, "--context", "tls-bootstrap-token-user@kubernetes", id},
			kubejoin.CodeTokenUsageMissing, id},
		{[]string{cluster.Endpoint(), "--token", id}, kubejoin.CodeTokenMalformed, ""},
		{strings.Fields("sudo " + command), kubejoin.CodeSignatureMissing, id},
		{[]string{command}, kubejoin.CodeSignatureMissing, id},
		{[]string{"--config", "-"}, kubejoin.CodeTokenRejected, "Delete the Machine"},
		{[]string{"--config", "-"}, kubejoin.CodeTokenRejected, "(standard input):9: kubeletExtraArgs[node-labels]"},
	} {
		o := invoke(t, machine, append([]string{"diagnose", "-ojson", "--grace=0"}, row.args...)...)
		assert.Equal(t, row.want, o.report(t).Findings[0].Code, row.args)
		assert.Contains(t, o.stdout, row.says)
		assert.NotContains(t, o.stdout, cluster.Token().RevealSecret())
	}
	o := invoke(t, "", "diagnose", "--kubeconfig", admin, "--context", "other")
	assert.Equal(t, 2, o.status)
	assert.Contains(t, o.stderr, "its contexts are: tls-bootstrap-token-user@kubernetes")
}

func TestWaitAndFailOn(t *testing.T) {
	cluster := discoverytest.New(t, discoverytest.CSRNotApproved)
	args := joinArgs(t, "diagnose", cluster)
	assert.Zero(t, invoke(t, "", args...).status)
	assert.Equal(t, 1, invoke(t, "", append(args, "--fail-on", "warning", "--wait", "1ms")...).status)
	assert.Equal(t, 2, invoke(t, "", append(args, "--fail-on", "info")...).status)

	cluster = discoverytest.New(t)
	absent := 2 // rounds; reactors run under the clientset's lock
	cluster.Clientset().PrependReactor("get", "configmaps", func(a clienttesting.Action) (bool, runtime.Object, error) {
		if a.(clienttesting.GetAction).GetName() != "kubelet-config" || absent == 0 {
			return false, nil, nil
		}
		absent--
		return true, nil, apierrors.NewNotFound(corev1.Resource("configmaps"), "kubelet-config")
	})
	assert.Zero(t, invoke(t, "", joinArgs(t, "diagnose", cluster, "--wait", "10m", "--rehearse")...).status)
	requests, err := cluster.Clientset().CertificatesV1().CertificateSigningRequests().List(t.Context(),
		metav1.ListOptions{})
	require.NoError(t, err)
	assert.Len(t, requests.Items, 1)
}

func TestACAFileTakesThePlaceOfAPin(t *testing.T) {
	cluster := discoverytest.New(t)
	args := []string{"diagnose", "-ojson", cluster.Endpoint(), "--token", cluster.Token().Reveal()}
	assert.Equal(t, 1, invoke(t, "", args...).status)
	assert.Empty(t, invoke(t, "", append(args, "--ca-file", writeFile(t, cluster.CAData()))...).report(t).Findings)
}
