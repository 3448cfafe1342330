package joinconfig_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/testing/editortest"
	"github.com/kubejoin/kubejoin/internal/testing/secrettest"
)

const (
	endpoint = "192.0.2.10:6443"
	tok      = secrettest.Token
	pin      = secrettest.Pin
	pinFlag  = "--discovery-token-ca-cert-hash"
	plain    = "kubeadm join " + endpoint + " --token " + tok + " " + pinFlag + " " + pin

	configuration = `apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
discovery:
  bootstrapToken:
    apiServerEndpoint: ` + endpoint + `
    token: ` + tok + `
    caCertHashes: ["` + pin + `"]
`
	caKey = "-----BEGIN RSA PRIVATE KEY-----\n" + secrettest.Secret + "\n-----END RSA PRIVATE KEY-----\n"
)

func with(old, replacement string) string { return strings.Replace(plain, old, replacement, 1) }
func b64(s string) string                 { return base64.StdEncoding.EncodeToString([]byte(s)) }

func gz(s string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(s))
	_ = w.Close()
	return b.String()
}

func cloudInit(encoding, content string) string {
	return fmt.Sprintf("#cloud-config\nwrite_files:\n- {path: /ca.key, content: %q}\n- {path: /join.yaml, encoding: "+
		"%q, content: %q}\n"+
		"runcmd:\n- kubeadm join --config /join.yaml\n", caKey, encoding, content)
}

func ignition(source string) string {
	return `{"ignition":{"version":"3.2.0"},"storage":{"files":[{"path":"/a",` +
		`"contents":{"source":"https://192.0.2.9/a"}},` +
		`{"path":"/join.yaml","contents":{"source":"` + source + `"}}]}}`
}

func forms() map[string]string {
	return map[string]string{
		"plain":           plain + " \n",
		"sudo and a path": "sudo -E /usr/local/bin/" + plain,
		"prompt":          "[root@node ~]# " + plain,
		"dollar":          "$ " + with(" --token", " \\\n> --token"),
		"continuations":   strings.ReplaceAll(plain, " --", " \\\n\t--"),
		"PowerShell":      strings.ReplaceAll(with("kubeadm", "kubeadm.exe"), " --", " `\n --"),
		"equals":          strings.NewReplacer("--token ", "--token=", pinFlag+" ", pinFlag+"=").Replace(plain),
		"quotes":          strings.NewReplacer(tok, "'"+tok+"'", pin, `"`+pin+`"`).Replace(plain),
		"endpoint last":   with(" "+endpoint, "") + " " + endpoint,
		"other flags":     with("join", "--v=5 join --vmodule a=1 -v 2") + " -v5",
		"prose":           "Then run kubeadm join on each node:\n```\n" + plain + "\n```\nThanks!",
		"sentence":        "I ran `" + plain + "` twice.",
		"inside sh -c":    `ssh node "sudo ` + plain + `" 2>&1 | tee log`,
		"script":          "#!/bin/sh\n# " + with(tok, "old000.0000000000000000") + "\n" + plain + " && echo done\n",
		"init's output": plain + " \\\n\t--control-plane --certificate-key " + secrettest.Key + "\n\nWorkers:\n\n" +
			plain + " \n",
		"v1beta4": configuration,
		"v1beta3": strings.Replace(configuration, "v1beta4", "v1beta3", 1),
		"among documents": "---\nkind: KubeletConfiguration\napiVersion: kubelet.config.k8s.io/v1beta1\n---\n---\n" +
			configuration,
		"here-document": "cat > join.yaml <<'EOF'\n" + configuration + "EOF\nkubeadm join --config join.yaml\n",
		"base64":        b64(configuration),
		"cloud-init":    cloudInit("", configuration),
		"cloud-init gz": cloudInit("gz+b64", b64(gz(configuration))),
		"runcmd":        "#cloud-config\nruncmd:\n- [" + strings.Join(strings.Fields(plain), ", ") + "]\n",
		"MIME": "Content-Type: multipart/mixed; boundary=B\n\n--B\nContent-Type: text/cloud-config\n\n" +
			cloudInit("b64", b64(configuration)) + "\n--B--\n",
		"Ignition":    ignition("data:," + url.PathEscape(configuration)),
		"Ignition gz": ignition("data:;base64," + b64(gz(configuration))),
		"Secret": "apiVersion: v1\nkind: Secret\ndata:\n  format: Y2xvdWQtY29uZmln\n  value: " +
			b64(gz(cloudInit("", configuration))) + "\n",
	}
}

func assertPlain(t *testing.T, params joinconfig.Params, context ...any) {
	t.Helper()
	command, err := params.Command()
	assert.NoError(t, err, context...)
	assert.Equal(t, plain, command, context...)
}

func TestEveryFormReadsTheSame(t *testing.T) {
	for name, text := range forms() {
		t.Run(name, func(t *testing.T) {
			saved := editortest.Forms(text)
			saved["clean"], saved["gzip"], saved["gzip in base64"] = []byte(text), []byte(gz(text)), []byte(b64(gz(text)))
			for form, data := range saved {
				params, report, err := joinconfig.Parse(data)
				require.NoError(t, err, form)
				assert.Empty(t, report.Findings, form)
				assertPlain(t, params, form)
			}
		})
	}
}

func TestDamage(t *testing.T) {
	const damaged = kubejoin.CodeJoinCommandDamaged
	for _, row := range []struct {
		text        string
		code        kubejoin.Code
		at          string
		readAsMeant bool
	}{
		{with(" --token", "\u00a0--token"), damaged, "line 1, column 29", true},
		{with("--token", "–token"), damaged, "column 30", true},
		{with(tok, "“"+tok+"”"), damaged, "column 38", true},
		{with(tok, tok+"\u200b"), damaged, "column 61", true},
		{"\n" + with(" "+pinFlag, " \\ \n"+pinFlag), damaged, "line 2", true},
		{with(" "+pinFlag, "\n"+pinFlag), damaged, "line 1", true},
		{with(" "+pinFlag, " \\ "+pinFlag), damaged, "line 1", true},
		{with(pinFlag+" "+pin, "\\\n"), damaged, "column 62", false},
		{with(tok+" ", ""), damaged, "--token", false},
		{with(pin, ""), damaged, pinFlag, false},
		{with(tok, tok[:20]), kubejoin.CodeTokenMalformed, "--token", false},
		{with(endpoint, "https://"+endpoint), kubejoin.CodeEndpointMalformed, "column 14", false},
		{with(":6443", ""), kubejoin.CodeEndpointMalformed, "endpoint", false},
		{with("192.0.2.10", "2001:db8::10"), kubejoin.CodeEndpointMalformed, "endpoint", false},
		{with(pin, secrettest.Key), kubejoin.CodeCAPinMalformed, pinFlag, false},
		{plain + " --control-plane --certificate-key", kubejoin.CodeCertificateKeyMalformed, "--certificate-key", false},
		{plain + " --control-plane --certificate-key " + secrettest.Key + "0", kubejoin.CodeCertificateKeyMalformed,
			"--certificate-key", false},
		{configuration + "controlPlane: {certificateKey: ''}\n", kubejoin.CodeCertificateKeyMalformed, "line 8", false},
		{with(" "+pinFlag+" "+pin, ""), kubejoin.CodeJoinParamsIncomplete, "line 1", false},
		{with(pinFlag+" "+pin, "--discovery-token-unsafe-skip-ca-verification"), kubejoin.CodeCAPinningSkipped, "line 1",
			false},
		{plain + " --certificate-key " + secrettest.Key, kubejoin.CodeCertificateKeyUnused, "--certificate-key", false},
		{configuration + "    " + secrettest.Secret + ": 1\n", kubejoin.CodeUnknownField, "line 8", true},
	} {
		params, report, err := joinconfig.Parse([]byte(row.text))
		require.NoError(t, err, row.text)
		require.NotEmpty(t, report.Findings, row.text)
		assert.Equal(t, row.code, report.Findings[0].Code, row.text)
		assert.Contains(t, report.Findings[0].Subject, row.at, row.text)
		secrettest.AssertHidden(t, params, report)
		if row.readAsMeant {
			assertPlain(t, params, row.text)
		}
	}
}

func TestTemplateDoesNotHideTheToken(t *testing.T) {
	for _, text := range []string{
		with(endpoint, "${ENDPOINT}"), with(pin, "sha256:$(openssl x509 -pubkey | sha256sum)"), with(pin, "{{ pin }}"),
		configuration + "nodeRegistration:\n  name: {{ ds.meta_data.hostname }}\n",
	} {
		params, report, err := joinconfig.Parse([]byte(text))
		require.NoError(t, err, text)
		assert.Equal(t, tok, params.Token.Reveal(), text)
		assert.Empty(t, report.Findings, text)
		assert.Len(t, report.Skipped, 1, text)
	}
}

func TestUnreadableInput(t *testing.T) {
	wrapped := plain
	for range 13 {
		wrapped = gz(wrapped)
	}
	for says, text := range map[string]string{
		"found no":            caKey,
		"limit of 16 MiB":     strings.Repeat("#", 17<<20),
		"limit on work":       gz(strings.Repeat("#", 17<<20)),
		"limit of 12 times":   wrapped,
		"100 join commands":   strings.Repeat(plain+"\n", 101),
		"limit of 16 KiB":     plain + strings.Repeat(" --dry-run", 2000),
		"damaged or cut off":  gz(plain)[:60],
		"line 3":              "apiVersion: v1\nkind: Secret\ndata: {value: '!" + secrettest.Secret + "'}\n",
		"neither kubeadm.k8s": strings.Replace(configuration, "v1beta4", "v1beta2", 1),
	} {
		_, _, err := joinconfig.Parse([]byte(text))
		assert.ErrorContains(t, err, says)
		secrettest.AssertHidden(t, err)
	}
}

func TestArgumentsAddToAFile(t *testing.T) {
	other := "sha256:" + strings.Repeat("1", 64)
	params, report, err := joinconfig.ParseFile(t.Context(), "", []byte(configuration),
		[]string{"[2001:db8::1]:443", pinFlag, other, "--node-name=a"})
	require.NoError(t, err)
	assert.Empty(t, report.Findings)
	command, err := params.Command()
	require.NoError(t, err)
	assert.Equal(t, with(endpoint, "'[2001:db8::1]:443'")+" "+pinFlag+" "+other+" --node-name a", command)
}

// The token is planted whole between whatever the fuzzer makes.
func FuzzParse(f *testing.F) {
	for _, text := range forms() {
		before, after, _ := strings.Cut(text, tok)
		f.Add(before, after)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		if strings.Contains(before+after, secrettest.Secret[:8]) {
			before, after = strings.ReplaceAll(before, secrettest.Secret[:8], ""),
				strings.ReplaceAll(after, secrettest.Secret[:8], "")
		}
		_, report, err := joinconfig.Parse([]byte(before + tok + after))
		assert.NotContains(t, secrettest.Printed(report)+secrettest.Printed(err), secrettest.Secret)
		_, report, err = joinconfig.ParseFile(t.Context(), "", nil, strings.Split(before+tok+after, " "))
		assert.NotContains(t, secrettest.Printed(report)+secrettest.Printed(err), secrettest.Secret)
	})
}

func TestOnlyTrueTurnsVerificationOff(t *testing.T) {
	const command = "kubeadm join a:1 --token " + secrettest.Token + " --discovery-token-unsafe-skip-ca-verification"
	const file = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: JoinConfiguration\ndiscovery:\n  bootstrapToken:\n" +
		"    unsafeSkipCAVerification: "
	for text, want := range map[string]bool{
		command: true, command + "=1": true, file + "yes": true, file + "true": true,
		command + "=no": false, command + "=": false, command + "=$SKIP": false, command + "=false": false,
		command + " --discovery-token-ca-cert-hash $PIN": false, command + " --discovery-token-ca-cert-hash sha256:": false,
		file + "no": false, file + `"true"`: false, file + "1": false, file + "{{ skip }}": false,
		file + "true\n    caCertHashes: ['{{ pin }}']": false,
	} {
		params, _, _ := joinconfig.Parse([]byte(text))
		assert.Equal(t, want, params.InsecureSkipPinning, text)
	}
	params, _, err := joinconfig.Parse([]byte(command + " --control-plane=no"))
	require.NoError(t, err)
	assert.False(t, params.ControlPlane)
}

func TestAJoinInAUnitOfIgnition(t *testing.T) {
	params, _, err := joinconfig.Parse([]byte(`{"ignition": {"version": "3.3.0"}, "systemd": {"units": [{"name": "a"},
		{"contents": "[Service]\nExecStart=/bin/kubeadm join 192.0.2.1:6443 --token ` + secrettest.Token +
		` --discovery-token-unsafe-skip-ca-verification\n"}]}}`))
	require.NoError(t, err)
	assert.Equal(t, "192.0.2.1:6443", params.Endpoint)
}
