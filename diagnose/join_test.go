package diagnose_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/kube/kubeconfig"
	"github.com/kubejoin/kubejoin/internal/testing/cases"
)

func TestDiscoveryFile(t *testing.T) {
	for name, row := range map[string]struct {
		faults    []discoverytest.Option
		withToken bool
		want      k.Code
	}{
		"its token is diagnosed": {
			[]discoverytest.Option{discoverytest.TokenInOtherGroup}, true, k.CodeJoinPermissionMissing,
		},
		"its token works": {nil, true, ""},
		"no credentials":  {nil, false, k.CodeJoinParamsIncomplete},
	} {
		cluster := discoverytest.New(t, row.faults...)
		user := &clientcmdapi.AuthInfo{}
		if row.withToken {
			user.Token = cluster.Token().Reveal()
		}
		config := cluster.DiagnoseConfig()
		config.Join = joinconfig.Params{DiscoveryFile: filepath.Join(t.TempDir(), "bootstrap-kubelet.conf")}
		file := kubeconfig.Single(&clientcmdapi.Cluster{Server: cluster.Server(),
			CertificateAuthorityData: cluster.CAData()}, user)
		require.NoError(t, clientcmd.WriteToFile(file, config.Join.DiscoveryFile))
		report := run(t, config)
		cases.Want{Code: row.want}.Check(t, name, report)
		assert.Equal(t, row.withToken, stateOf(config, report, "token") == diagnose.Passed, name)
	}
}

func TestEachAddressOfTheNameIsTried(t *testing.T) {
	cluster, other := discoverytest.New(t), discoverytest.New(t)
	config := cluster.DiagnoseConfig()
	config.Join.Endpoint = "kubernetes:6443"
	config.LookupHost = func(context.Context, string) ([]string, error) { return []string{"127.0.0.2", "127.0.0.3"}, nil }
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if address == "127.0.0.3:6443" {
			return other.Dial(ctx, network, other.Endpoint())
		}
		return cluster.Dial(ctx, network, cluster.Endpoint())
	}
	cases.Want{Code: k.CodeEndpointInconsistent,
		Says: []string{"at 127.0.0.3: the cluster-info of another cluster"}}.Check(t, "node", run(t, config))
}

func TestRehearsalLeavesAReadyNodesNameAlone(t *testing.T) {
	cluster := discoverytest.New(t, discoverytest.NodeNameTaken)
	config := cluster.DiagnoseConfig()
	config.Rehearse = true
	assert.Contains(t, fmt.Sprint(run(t, config).Skipped), "a Ready Node has this name")
	assert.False(t, slices.ContainsFunc(cluster.Requests(), func(r discoverytest.Request) bool {
		return r.Method == http.MethodPost && strings.HasSuffix(r.Path, "requests") && !r.DryRun
	}))
}

func TestIssuancePassesOnTheRunningArguments(t *testing.T) {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	base := []string{"--kubeconfig=c", "--controllers=*,bootstrapsigner", "--use-service-account-credentials"}
	for key, want := range map[string]diagnose.State{
		"--cluster-signing-key-file=k": diagnose.Passed, "--cluster-signing-kubelet-client-key-file=k": diagnose.Passed,
		"--cluster-signing-key-file=": diagnose.Broke, "--v=2": diagnose.Broke,
	} {
		cluster := discoverytest.New(t)
		addPod(t, cluster, "kube-controller-manager", running, append(base, key)...)
		config := asAdmin(cluster)
		assert.Equal(t, want, stateOf(config, run(t, config), "certificate-issuance"), key)
	}
}

func TestExternalEtcdNeedsAnUploadWithConfig(t *testing.T) {
	cluster := discoverytest.New(t, discoverytest.WithControlPlaneJoin())
	configMaps := cluster.Clientset().CoreV1().ConfigMaps("kube-system")
	config, err := configMaps.Get(t.Context(), "kubeadm-config", metav1.GetOptions{})
	require.NoError(t, err)
	config.Data["ClusterConfiguration"] += "etcd: {external: {endpoints: ['https://192.0.2.1:2379'], caFile: /ca.crt}}\n"
	_, err = configMaps.Update(t.Context(), config, metav1.UpdateOptions{})
	require.NoError(t, err)
	cases.Want{Code: k.CodeKubeadmCertsIncomplete,
		Says: []string{"external-etcd-ca.crt", "--upload-certs --config"}}.Check(t, "node", run(t, cluster.DiagnoseConfig()))
}
