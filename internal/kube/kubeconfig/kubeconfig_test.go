package kubeconfig_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin/internal/kube/kubeconfig"
	"github.com/kubejoin/kubejoin/internal/testing/secrettest"
)

func TestOpenTakesTheCurrentContextAndItsFiles(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "token"), []byte("secret\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config"), []byte(`
clusters: [{name: a, cluster: {server: "https://a"}}, {name: b, cluster: {server: "https://b"}}]
users: [{name: a, user: {token: other}}, {name: b, user: {tokenFile: token}}]
contexts: [{name: a, context: {cluster: a, user: a}}, {name: b, context: {cluster: b, user: b}}]
current-context: b`), 0o600))
	config, err := kubeconfig.Open(filepath.Join(dir, "config"), "")
	require.NoError(t, err)
	assert.Equal(t, "https://b secret", config.Host+" "+config.BearerToken)
}

func TestErrorsRepeatNoCredentials(t *testing.T) {
	user := "{name: a, user: {token: " + secrettest.Secret + "}}"
	for _, text := range []string{"users: [" + user + "," + user + "]", "users: " + user, "kind: " + secrettest.Secret} {
		_, err := kubeconfig.Load([]byte(text))
		require.Error(t, err, text)
		secrettest.AssertHidden(t, err)
	}
}

func TestOpenRepeatsNoSecret(t *testing.T) {
	const secret = "hunter2hunter"
	for says, c := range map[string][2]string{
		"proxy-url":       {"proxy-url: 'http://me:" + secret + "#%@proxy'", ""},
		"client-key-data": {"", "client-key: " + strings.Repeat(secret, 20)},
	} {
		name := filepath.Join(t.TempDir(), "config")
		require.NoError(t,
			os.WriteFile(name, []byte(`{current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}],
			clusters: [{name: a, cluster: {server: "https://127.0.0.1:1", `+c[0]+`}}], users: [{name: a,
				user: {`+c[1]+`}}]}`), 0o600))
		_, err := kubeconfig.Open(name, "")
		require.ErrorContains(t, err, says)
		assert.NotContains(t, err.Error(), secret)
	}
}
