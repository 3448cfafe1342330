//go:build unix

package execplugin_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubejoin/kubejoin/internal/conn/execplugin"
)

func running(script string) *rest.Config {
	return &rest.Config{Host: "https://cluster", ExecProvider: &api.ExecConfig{Command: "sh", Args: []string{"-c", script},
		Env: []api.ExecEnvVar{{Name: "OWN", Value: "own"}}}}
}

func TestAPluginsCredentialsReplaceIt(t *testing.T) {
	for tells, want := range map[bool]string{true: "own", false: ""} {
		config := running(`case $KUBERNETES_EXEC_INFO in *https://cluster*) ;; *) OWN=;; esac
			echo "status: {token: '$OWN', clientCertificateData: c, clientKeyData: k}"`)
		config.ExecProvider.ProvideClusterInfo = tells
		got, err := execplugin.Resolve(t.Context(), config, time.Minute)
		require.NoError(t, err)
		assert.Equal(t, []string{want, "c", "k"}, []string{got.BearerToken, string(got.CertData), string(got.KeyData)})
		assert.True(t, got.ExecProvider == nil && config.ExecProvider != nil)
	}
}

func TestOtherCredentialsComeFirst(t *testing.T) {
	for _, config := range []*rest.Config{
		{BearerToken: "a"}, {BearerTokenFile: "a"}, {TLSClientConfig: rest.TLSClientConfig{CertData: []byte("a")}},
		{TLSClientConfig: rest.TLSClientConfig{CertFile: "a"}},
	} {
		config.ExecProvider = running("exit 1").ExecProvider
		got, err := execplugin.Resolve(t.Context(), config, time.Minute)
		require.NoError(t, err)
		assert.Nil(t, got.ExecProvider)
	}
}

func TestWhatIsSaidOfAPluginThatFails(t *testing.T) {
	for script, want := range map[string]string{
		"echo {}": "printed no", "echo 'status: {}'": "printed no", "echo a >&2; echo b >&2; exit 3": `status 3): "b"`,
	} {
		_, err := execplugin.Resolve(t.Context(), running(script), time.Minute)
		assert.ErrorContains(t, err, want)
	}
	_, err := execplugin.Resolve(t.Context(), running("sleep 600"), time.Millisecond)
	assert.ErrorContains(t, err, "did not finish within 1ms")
	for _, command := range []string{"absent", "/absent"} {
		_, err = execplugin.Resolve(t.Context(), &rest.Config{ExecProvider: &api.ExecConfig{Command: command}}, time.Minute)
		assert.ErrorContains(t, err, "is not installed")
	}
}
