package kubeconfig_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubejoin/kubejoin/internal/kube/kubeconfig"
)

func TestWhichClusterAndWhichFilesAreOpened(t *testing.T) {
	const (
		clusters = "clusters: [{name: '', cluster: {server: 'https://unnamed'}}, {name: a, cluster: {server: 'https://a'}}]\n"
		contexts = "contexts: [{name: a, context: {cluster: a, user: a}}, {name: lost, context: {cluster: b}}]\n"
		user     = clusters + contexts + "current-context: a\nusers: [{name: a, user: {%s}}]"
	)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "own"), []byte("content\n"), 0o600))
	for _, c := range []struct{ text, context, want string }{
		{clusters + contexts, "", "https://unnamed"},
		{clusters + contexts, "a", "https://a"},
		{clusters + contexts, "lost", "https://unnamed"},
		{contexts, "", "it has no cluster"},
		{"clusters: [{name: a, cluster: {}}]", "", "nor a valid current context"},
		{"clusters: [{name: a, cluster: {}}]\n" + contexts, "lost", "names no cluster"},
		{"clusters: [{name: '', cluster: {server: a, proxy-url: 'ftp://a'}}]", "", "its proxy-url"},
		{"clusters: [{name: a}, {name: a}]", "", "duplicate name"},
		{"kind: Other", "", "it is not a kubeconfig"},
		{strings.Repeat(" ", kubeconfig.MaxSize+1), "", "larger than"},
		{fmt.Sprintf(user, "tokenFile: own"), "", "https://a content"},
		{fmt.Sprintf(user, "token: given, tokenFile: absent"), "", "https://a given"},
		{fmt.Sprintf(user, "client-certificate: '"+filepath.Join(dir, "own")+"', client-key: own"), "", "https://a  content"},
		{fmt.Sprintf(user, `client-key: "a\nb"`), "", "goes under client-key-data"},
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "config"), []byte(c.text), 0o600))
		if config, err := kubeconfig.Open(filepath.Join(dir, "config"), c.context); err != nil {
			assert.ErrorContains(t, err, c.want)
		} else {
			assert.Equal(t, c.want, strings.TrimSpace(config.Host+" "+config.BearerToken+" "+string(config.CertData)))
		}
	}
	for command, want := range map[string]string{"a": "a", filepath.Join("b", "a"): filepath.Join(dir, "b", "a"),
		dir: dir} {
		user := &api.AuthInfo{Exec: &api.ExecConfig{Command: command}}
		require.NoError(t, kubeconfig.Inline(&api.Cluster{}, user, dir))
		assert.Equal(t, want, user.Exec.Command)
	}
	for _, user := range []api.AuthInfo{
		{ClientKeyData: []byte("a")}, {Username: "a"}, {Exec: &api.ExecConfig{}}, {AuthProvider: &api.AuthProviderConfig{}},
	} {
		assert.True(t, kubeconfig.HasCredentials(&user))
	}
}
