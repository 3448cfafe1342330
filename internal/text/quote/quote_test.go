package quote_test

import (
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin/internal/testing/secrettest"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		"a\x1b[2J\nb\u202e":                    `a\x1b[2J\nb\u202e`,
		"--token=" + secrettest.Token:          "--token=abcdef.****************",
		"key " + secrettest.Key:                "key ****************",
		"https://user:password@host/":          "https://****************@host/",
		"-----BEGIN EC PRIVATE KEY-----\nMHcC": "-----BEGIN EC PRIVATE KEY-----****************",
		secrettest.Pin:                         secrettest.Pin,
		"spec.kubernetes.nodeCidrMaskSizeIPv6": "spec.kubernetes.nodeCidrMaskSizeIPv6",
		"apiserver.productioncluster.internal": "apiserver.productioncluster.internal",
		"abcdef.onlylettersinher.yaml":         "abcdef.****************.yaml",
	} {
		assert.Equal(t, want, quote.Text(text))
	}
}

func TestShorteningCutsNeitherASecretNorACharacter(t *testing.T) {
	for n := range 1000 {
		shown := quote.Value(strings.Repeat("é", n/2) + strings.Repeat(" ", n%2) + secrettest.Token)
		require.NotContains(t, shown, secrettest.Secret[:3])
		require.True(t, utf8.ValidString(shown) && !strings.Contains(shown, `\x`), shown)
		require.Less(t, len(shown), 130)
	}
}

func TestErrorKeepsItsCause(t *testing.T) {
	err := quote.Error(errors.Join(io.EOF, errors.New("hunter2")), "hunter2")
	assert.ErrorIs(t, err, io.EOF)
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestShell(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip(err)
	}
	for _, word := range []string{
		"", "plain", "a b", "it's", "$(echo x) `echo y` $HOME", "[::1]:6443", "*", "a\nb", `\"`,
	} {
		out, err := exec.CommandContext(t.Context(), "sh", "-c", "printf '<%s>' "+quote.Shell(word)).Output()
		require.NoError(t, err)
		assert.Equal(t, "<"+word+">", string(out))
	}
}

func TestSecretsAreMasked(t *testing.T) {
	const (
		line = "MHcCAQEEIB3x9Qk1mZ0pL7vT2rYw8NcUe5HaJd4GfKs6XbOi/q+AoGCCqGSM49Aw"
		word = "hunter2hunter"
	)
	for _, text := range []string{
		"HTTPS_PROXY=deploy:" + word + "@proxy:3128", "proxy-url: http://deploy:a/b@" + word + "@proxy",
		"--password " + word, "--registry-password='a " + word + "'", "ansible_ssh_pass=" + word, "sshpass -p " + word,
		`{"password": "` + word + `"}`, `{\"password\": \"` + word + `\"}`, "192.0.2.2 password:" + word,
		"Authorization: Basic " + word, `"Authorization": "Bearer ` + word + `"`, "--token " + word, "secret: " + word,
		"open /etc/kubernetes/" + line + ": file name too long", "> " + line + "\n> " + word + "==\n",
		word + "\n-----END EC PRIVATE KEY-----", "ABCDEF." + strings.ToUpper(word),
	} {
		shown := strings.ToLower(quote.Text(text))
		assert.NotContains(t, shown, word[:7], text)
		assert.NotContains(t, shown, strings.ToLower(line[8:16]), text)
	}
}

func TestASecretIsMaskedWhereverALineBreaks(t *testing.T) {
	for before, secret := range map[string]string{"join abcdef.": "q7w8e9r0t1y2u3i4", "key ": strings.Repeat("a1b2c3d4",
		8)} {
		for _, wrap := range []string{"\n", " \\\r\n   ", "\n> "} {
			for text, at := before+secret+" --v=5", 0; at < len(text); at++ {
				shown := quote.Redact(text[:at] + wrap + text[at:])
				for part := range len(secret) - 3 {
					require.NotContains(t, shown, secret[part:part+4])
				}
			}
		}
	}
}

func TestNamesAreNotMasked(t *testing.T) {
	for _, text := range []string{
		"node01.k8sprod1.example.com", "worker.k8sproduction01.example.com", "kube-apiserver-client-kubelet.UnhandledError",
		`Secret="kube-system/bootstrap-token-bbb222"`, "failed to get token: Unauthorized", "--token abcdef",
		"https://registry.k8s.io/pause@sha256:" + strings.Repeat("0a", 32), "client-key: /etc/kubernetes/pki/a.key",
		"system:node:worker-1@kubernetes", "/apis/certificates.k8s.io/v1/certificatesigningrequests/csr1",
		"JoinConfiguration.nodeRegistration.kubeletExtraArgs", "it failed. Retrying connects again",
		"container=etcd pod=etcd-cp1_kube-system(2c0db85d4380772ccf845b05db098967)", "invalid bearer token",
	} {
		assert.Equal(t, text, quote.Text(text))
	}
}
