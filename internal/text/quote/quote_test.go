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
		"https://user:password@host/":          "https://****@host/",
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
