// Package execplugin runs a kubeconfig's credential plugin within a deadline.
// client-go runs it without a context, so one that waits would outlast the call.
package execplugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientauthv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kubejoin/kubejoin/internal/conn/program"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// maxOutput is far more than a token, or a certificate with its key.
const maxOutput = 1 << 20

// A Failure says why a plugin gave no credentials. Its text is safe to show.
type Failure struct{ text string }

func (f *Failure) Error() string { return f.text }

// Resolve returns a configuration that has the plugin's credentials in the
// plugin's place. One without a plugin is returned as it is.
func Resolve(ctx context.Context, config *rest.Config, timeout time.Duration) (*rest.Config, error) {
	plugin := config.ExecProvider
	if plugin == nil {
		return config, nil
	}
	resolved := rest.CopyConfig(config)
	resolved.ExecProvider = nil
	if config.BearerToken != "" || config.BearerTokenFile != "" || len(config.CertData) > 0 || config.CertFile != "" {
		return resolved, nil // as in client-go, these come first
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	status, err := run(ctx, config)
	if err != nil {
		if ctx.Err() != nil {
			err = fmt.Errorf("did not finish within %s; it may be waiting for a login", timeout)
		}
		return nil, &Failure{fmt.Sprintf("the credential plugin %s %s", quote.Value(plugin.Command), err)}
	}
	resolved.BearerToken = status.Token
	resolved.CertData, resolved.KeyData = []byte(status.ClientCertificateData), []byte(status.ClientKeyData)
	return resolved, nil
}

func run(ctx context.Context, config *rest.Config) (*clientauthv1.ExecCredentialStatus, error) {
	plugin := config.ExecProvider
	request := clientauthv1.ExecCredential{
		TypeMeta: metav1.TypeMeta{APIVersion: plugin.APIVersion, Kind: "ExecCredential"},
	}
	if plugin.ProvideClusterInfo {
		cluster, err := rest.ConfigToExecCluster(config)
		request.Spec.Cluster = &clientauthv1.Cluster{}
		if err != nil || clientauthv1.Convert_clientauthentication_Cluster_To_v1_Cluster(cluster, request.Spec.Cluster,
			nil) != nil {
			return nil, errors.New("cannot be given the cluster's details")
		}
	}
	info, err := json.Marshal(request)
	if err != nil {
		return nil, errors.New("cannot be given the cluster's details")
	}
	env := []string{"KUBERNETES_EXEC_INFO=" + string(info)}
	for _, variable := range plugin.Env {
		env = append(env, variable.Name+"="+variable.Value)
	}
	out, err := program.Call{Path: plugin.Command, Args: plugin.Args, Env: env, Limit: maxOutput}.Run(ctx)
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("is not installed")
	case err != nil:
		lines := strings.Split(strings.TrimSpace(out.Stderr), "\n")
		return nil, fmt.Errorf("failed (%s): %s", quote.Text(err.Error()), quote.Value(lines[len(lines)-1]))
	}
	var answer clientauthv1.ExecCredential
	if yaml.Unmarshal([]byte(out.Stdout), &answer) != nil || answer.Status == nil ||
		answer.Status.Token+answer.Status.ClientKeyData == "" {
		return nil, errors.New("printed no ExecCredential with a token or a certificate")
	}
	return answer.Status, nil
}
