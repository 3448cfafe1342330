package diagnose_test

import (
	"errors"
	"fmt"
	goruntime "runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/testing/cases"
)

func stateOf(config diagnose.Config, report k.Report, name string) diagnose.State {
	steps := diagnose.Steps(config, report)
	return steps[slices.IndexFunc(steps, func(s diagnose.Step) bool { return s.Name == name })].State
}

func TestFailedReadIsNoPass(t *testing.T) {
	refused, broken := apierrors.NewForbidden(corev1.Resource("any"), "", errors.New("no")),
		apierrors.NewInternalError(errors.New("etcd"))
	for _, row := range []struct {
		verb, resource, step string
		faults               []discoverytest.Option
	}{
		{"list", "pods", "controller-manager", nil},
		{"get", "leases", "controller-manager", nil},
		{"list", "secrets", "token", nil},
		{"list", "secrets", "signature", nil},
		{"update", "configmaps", "signature", nil},
		{"list", "validatingwebhookconfigurations", "signature", []discoverytest.Option{discoverytest.WebhookSlow}},
	} {
		for _, failure := range []error{refused, broken} {
			t.Run(fmt.Sprint(row.verb, " ", row.resource, " ", row.step, " ", failure), func(t *testing.T) {
				t.Parallel()
				cluster := discoverytest.New(t, row.faults...)
				refuse(cluster, row.verb, row.resource, failure)
				config := asAdmin(cluster)
				config.Join = joinconfig.Params{}
				report := run(t, config)
				assert.NoError(t, report.Err())
				assert.Equal(t, diagnose.Skipped, stateOf(config, report, row.step))
				assert.Equal(t, apierrors.IsForbidden(failure), report.Conclusive())
				assert.NotContains(t, fmt.Sprint(report.Skipped), "no token")
			})
		}
	}
}

func TestBusyServerIsAskedAgain(t *testing.T) {
	cluster := discoverytest.New(t, discoverytest.KubeletConfigMissing)
	asked := map[string]int{} // reactors run under the clientset's lock
	cluster.Clientset().PrependReactor("get", "configmaps", func(a clienttesting.Action) (bool, runtime.Object, error) {
		name := a.(clienttesting.GetAction).GetName()
		asked[name]++
		return asked[name] <= 2, nil, apierrors.NewTooManyRequests("busy", 0)
	})
	report := run(t, cluster.DiagnoseConfig())
	require.Len(t, report.Findings, 1)
	assert.Equal(t, k.CodeJoinConfigMissing, report.Findings[0].Code)
}

func TestCredentialPlugin(t *testing.T) {
	if goruntime.GOOS == "windows" {
		t.Skip("the plugins are shell commands")
	}
	cluster := discoverytest.New(t)
	works := `echo '{"kind":"ExecCredential","status":{"token":"'"$SECRET"'"}}'`
	for script, says := range map[string]string{
		works:                            "",
		"sleep 600 & wait":               "did not finish",
		"echo please log in >&2; exit 1": "please log in",
		"echo $SECRET":                   "printed no ExecCredential",
		"":                               "is not installed",
	} {
		config := asAdmin(cluster)
		secret := config.Admin.BearerToken
		plugin := &clientcmdapi.ExecConfig{
			Command: "sh", Args: []string{"-c", script}, Env: []clientcmdapi.ExecEnvVar{{Name: "SECRET", Value: secret}},
		}
		if script == "" {
			plugin.Command = "no-such-plugin"
		}
		if says == "did not finish" {
			config.Join, config.RequestTimeout = joinconfig.Params{}, time.Second // nothing else may run into it
		}
		config.Admin.BearerToken, config.Admin.ExecProvider = "", plugin
		report, want := run(t, config), cases.Want{}
		if says != "" {
			want = cases.Want{Code: k.CodeCredentialPluginFailed, Says: []string{plugin.Command, says}}
		}
		want.Check(t, script, report)
		assert.NotContains(t, fmt.Sprint(report), secret)
	}
}
