package joinconfig_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/testing/golden"
	"github.com/kubejoin/kubejoin/token"
)

const (
	aToken, another = "abcdef.0123456789abcdef", "uvwxyz.0123456789abcdef"
	aJoin           = "kubeadm join cp:6443 --token " + aToken + " --discovery-token-unsafe-skip-ca-verification "
	aFile           = "kubeadm join --discovery-file /a "
	inV4            = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: JoinConfiguration\n"
	byFile          = "discovery: {file: {kubeConfigPath: /a}}\n"
)

func outline(report k.Report) string {
	report.Findings = slices.DeleteFunc(slices.Clone(report.Findings),
		func(f k.Finding) bool { return f.Code == k.CodeCAPinningSkipped })
	return strings.Join(golden.Outline(report), ", ")
}

func TestWhatIsSaidOfAJoin(t *testing.T) {
	const plane, incomplete = aFile + "--control-plane ", "join-params-incomplete"
	for _, c := range []struct{ text, want, says string }{
		{"kubeadm join --discovery-file http://a", "discovery-file-invalid", ""},
		{"kubeadm join --discovery-file https://a --discovery-token-unsafe-skip-ca-verification", "", "!turned off"},
		{"kubeadm join --discovery-file $FILE --cri-socket '{{ a | b }}' --dry-run=$A", "skip join/cri-socket, " +
			"skip join/dry-run, skip join/discovery-file", `"$FILE" | !{{`},
		{aJoin + "--discovery-file /a", incomplete, "both an endpoint"},
		{"kubeadm join --config /a", "skip join/config", ""},
		{"kubeadm join cp:6443 --discovery-token-unsafe-skip-ca-verification", incomplete, "no discovery token"},
		{plane + "--apiserver-advertise-address a:1", "advertise-address-invalid", "not one IP"},
		{plane + "--apiserver-advertise-address 127.0.0.1", "advertise-address-invalid", "interface lo"},
		{plane + "--apiserver-advertise-address '' --node-name ''", "", ""},
		{plane + "--apiserver-advertise-address $IP", "skip join/advertise-address", ""},
		{plane + "--apiserver-bind-port 70000", "endpoint-malformed", ""},
		{aFile + "--apiserver-advertise-address a", "", ""},
		{plane + "--certificate-key xyz", "certificate-key-malformed", "no hex digit"},
		{aFile + "--control-plane=$ROLE --certificate-key abc", "certificate-key-malformed, skip join/control-plane", ""},
		{aJoin + "a=b", "join-command-damaged", ""},
		{aJoin + "$MORE", "skip join/arguments", ""},
		{"kubeadm join --token " + aToken + ` "$@"`, "skip join/arguments", ""},
		{"kubeadm join $ARGS", "skip join/endpoint", ""},
		{"kubeadm join --token " + aToken + " $ENDPOINT", incomplete + ", skip join/endpoint", ""},
		{aFile + "and then wait", "", ""},
		{"# kubeadm join cp:1 --token a\n" + aJoin, "", ""},
		{"# " + aFile + "--node-name a_b", "node-name-invalid", ""},
		{aJoin + "\nkubeadm join phase kubelet-start --node-name a", "", ""},
		{aJoin + "--node-name a_b\n" + aJoin, "node-name-invalid", ""},
		{"kubeadm join cp:6443 --token " + another + "\n" + aJoin, "skip join/other", ""},
		{strings.Replace(aJoin, "cp:", "other:", 1) + "\n" + aJoin, "skip join/other", ""},
		{inV4 + byFile + "caCertPath: ca.crt", "argument-invalid", ""},
		{inV4 + byFile + "caCertPath: /ca.pem", "argument-invalid", ""},
		{inV4 + byFile + "caCertPath: '{{ ca }}'", "", ""},
		{inV4 + byFile + "controlPlane: {certificateKey: ''}", "certificate-key-malformed", "it is empty"},
		{"ignition: {}\nsystemd: {units: [{contents: 'ExecStart=" + aFile + "--node-name a_b'}]}", "node-name-invalid", ""},
		{"apiVersion: v1\nkind: Secret\nstringData: {value: '" + aFile + "--node-name a_b'}", "node-name-invalid",
			"stringData"},
	} {
		_, report, err := joinconfig.Parse([]byte(c.text))
		require.NoError(t, err, c.text)
		assert.Equal(t, c.want, outline(report), c.text)
		golden.Says(t, golden.Report(report), c.says, c.text)
	}
}

func TestArgumentsAsAShellGivesThem(t *testing.T) {
	for want, args := range map[string][]string{
		"":                     {"sudo", "-E", "/bin/kubeadm", "join", "--discovery-file=/é a", "--discovery-file", "/é a"},
		"join-command-damaged": {"--discovery-file", "/é a", " ", " --node-name=a"},
	} {
		params, report, err := joinconfig.ParseFile(t.Context(), "", nil, args)
		require.NoError(t, err)
		assert.Equal(t, "/é a", params.DiscoveryFile)
		assert.Equal(t, want != "", report.Has(k.CodeJoinCommandDamaged) && params.NodeName == "a", report)
		assert.Equal(t, want == "", report.Err() == nil, report)
	}
	params, report, err := joinconfig.ParseFile(t.Context(), "", nil, []string{"\u2014discovery-file=/a"})
	require.NoError(t, err)
	assert.True(t, report.Has(k.CodeJoinCommandDamaged) && params.DiscoveryFile == "/a", report)
}

func mustParse(t *testing.T, text string, args ...string) joinconfig.Params {
	params, report, err := joinconfig.ParseFile(t.Context(), "", []byte(text), args)
	require.NoError(t, err)
	require.NoError(t, report.Err())
	return params
}

func TestFlagsOutrankAFile(t *testing.T) {
	const own = "--control-plane --token " + another +
		" --apiserver-advertise-address 192.0.2.1 --apiserver-bind-port 1 " +
		"--cri-socket /c --ignore-preflight-errors A --skip-phases preflight --patches /p --rootfs /r --dry-run"
	got, err := mustParse(t, aJoin+"--ignore-preflight-errors B --skip-phases check-etcd",
		strings.Fields(own)...).Command()
	require.NoError(t, err)
	assert.Equal(t, strings.Replace(aJoin, aToken, another, 1)+strings.NewReplacer(" --token "+another, "", " A",
		" B,A").Replace(own), got)
	_, report, err := joinconfig.ParseFile(t.Context(), "", []byte(aJoin), []string{"--moon"})
	require.NoError(t, err)
	assert.Error(t, report.Err())
}

func TestAFileCarriesAllItsFields(t *testing.T) {
	p := mustParse(t, aJoin)
	p.Taints = []corev1.Taint{{Key: "a", Effect: "NoExecute", TimeAdded: &metav1.Time{Time: time.Unix(1e9, 0).UTC()}}}
	p.DiscoveryTimeout, p.KubeletArgs = time.Minute, []joinconfig.Arg{{Name: "v", Value: "2"}}
	for _, version := range []joinconfig.APIVersion{joinconfig.V1beta3, joinconfig.V1beta4} {
		if version == joinconfig.V1beta4 {
			p.DryRun, p.ImagePullSerial = true, ptr.To(false)
			p.Timeouts = map[string]time.Duration{"tlsBootstrap": time.Second, "etcdAPICall": time.Hour}
		}
		text, err := p.JoinConfiguration(version)
		require.NoError(t, err)
		got := mustParse(t, string(text))
		assert.Equal(t, p, got, version)
	}
	p = mustParse(t, aFile+"--token "+aToken)
	text, err := p.JoinConfiguration(joinconfig.V1beta3)
	require.NoError(t, err)
	assert.True(t, p.Token.IsZero() && !p.BootstrapToken().IsZero())
	assert.NotRegexp(t, "bootstrapToken|kubeletExtraArgs", string(text))
}

func TestWhatCannotBeRendered(t *testing.T) {
	for want, change := range map[string]func(*joinconfig.Params){
		"<nil>": func(p *joinconfig.Params) {
			p.ImagePullPolicy, p.CACertPath, p.Taints, p.NodeName = "IfNotPresent", "/etc/kubernetes/pki/ca.crt",
				[]corev1.Taint{}, "{{ a b"
		},
		"a control character":  func(p *joinconfig.Params) { p.NodeName = "a\n" },
		"an advertise address": func(p *joinconfig.Params) { p.AdvertiseAddress = "192.0.2.1" },
		"and a port":           func(p *joinconfig.Params) { p.BindPort = 1 },
		"Params.BindPort":      func(p *joinconfig.Params) { p.ControlPlane, p.BindPort = true, -1 },
		"Params.Advertise":     func(p *joinconfig.Params) { p.ControlPlane, p.AdvertiseAddress = true, "a" },
		`the key "discovery"`:  func(p *joinconfig.Params) { p.Timeouts = map[string]time.Duration{"discovery": 1} },
		`the key "moon"`:       func(p *joinconfig.Params) { p.Timeouts = map[string]time.Duration{"moon": 1} },
		"is negative":          func(p *joinconfig.Params) { p.DiscoveryTimeout = -1 },
		"carry Taints":         func(p *joinconfig.Params) { p.Taints = []corev1.Taint{{Effect: "{{ effect }}"}} },
		"cannot carry Taints":  func(p *joinconfig.Params) { p.ControlPlane, p.Taints = true, []corev1.Taint{} },
		"no such flag":         func(p *joinconfig.Params) { p.KubeletArgs = []joinconfig.Arg{{}} },
		"carry KubeletArgs":    func(p *joinconfig.Params) { p.KubeletArgs = []joinconfig.Arg{{Name: "{{ a }}"}} },
	} {
		p := mustParse(t, aJoin)
		change(&p)
		_, err := p.Command()
		assert.Contains(t, fmt.Sprint(err), want)
	}
	assert.True(t, joinconfig.Params{NodeName: "a_b"}.Check().Has(k.CodeNodeNameInvalid))
	_, err := joinconfig.VersionFor("v1.21.0")
	assert.ErrorContains(t, err, "neither")
}

func TestAKeyAsText(t *testing.T) {
	var key joinconfig.CertificateKey
	text, err := key.MarshalText()
	assert.True(t, err == nil && len(text) == 0 && key.String() == "")
	require.NoError(t, key.UnmarshalText([]byte(strings.Repeat("AB", 32))))
	_, err = key.MarshalText()
	assert.True(t, err != nil && key.String() != "" && key.Reveal() == strings.Repeat("ab", 32))
}

func TestWhatAControllerHolds(t *testing.T) {
	p := mustParse(t, aJoin)
	sameID, err := token.Parse("abcdef.fedcba9876543210")
	require.NoError(t, err)
	for says, spec := range map[string]token.Spec{
		"!token": {Token: p.Token, NeverExpires: true}, "skip join/expiry": {Token: p.Token},
		"different secrets": {Token: sameID},
		"token-expired":     {Token: p.Token, Expires: time.Unix(1, 0)},
	} {
		golden.Says(t, golden.Report(p.Compare(joinconfig.Held{Tokens: []token.Spec{spec}, Pins: []discovery.Pin{{}}})),
			says+" | !pin", says)
	}
	assert.Equal(t, "skip join/token", outline(joinconfig.Params{}.Compare(joinconfig.Held{})))
}

func TestOnlyAVerifiedServerIsAskedForItsCA(t *testing.T) {
	own := mustParse(t, aJoin).Token
	for want, config := range map[string]*rest.Config{
		"need a client": nil, "and a token": {}, "cannot be pinned": {Host: "http://127.0.0.1:1"},
		"does not verify":      {Host: "https://127.0.0.1:1", TLSClientConfig: rest.TLSClientConfig{Insecure: true}},
		"reading cluster-info": {Host: "https://127.0.0.1:1"},
	} {
		_, err := joinconfig.ForPublished(t.Context(), config, own)
		assert.ErrorContains(t, err, want)
	}
}
