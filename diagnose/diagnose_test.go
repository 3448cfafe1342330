package diagnose_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/testing/cases"
	"github.com/kubejoin/kubejoin/internal/testing/secrettest"
	"github.com/kubejoin/kubejoin/rbac"
)

// The table of faults is in internal/testing/cases. These tests are about the rest.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func run(t *testing.T, config diagnose.Config) k.Report {
	t.Helper()
	if config.Grace == 0 {
		config.Grace = -1
	}
	report, err := diagnose.Run(t.Context(), config)
	require.NoError(t, err)
	return report
}

func asAdmin(cluster *discoverytest.Cluster) diagnose.Config {
	config := cluster.DiagnoseConfig()
	config.Admin = cluster.AdminConfig()
	return config
}

func TestTokenIsNeverSentToAnUnverifiedServer(t *testing.T) {
	waive := func(c *diagnose.Config) { c.Join.Pins, c.Join.InsecureSkipPinning = nil, true }
	otherCA := discoverytest.New(t).CAData()
	for _, row := range []struct {
		fault  discoverytest.Fault
		change func(*diagnose.Config)
		sent   bool
	}{
		{discoverytest.SignerDisabled, nil, true},
		{discoverytest.CSRNotApproved, waive, true},
		{discoverytest.SignerDisabled, waive, false},
		{discoverytest.TokenSecretWrong, waive, false},
		{discoverytest.CSRNotApproved, func(c *diagnose.Config) { c.Join.Pins = nil }, false},
		{discoverytest.CSRNotApproved, func(c *diagnose.Config) { waive(c); c.CAData = otherCA }, false},
		{discoverytest.PinMismatch, func(c *diagnose.Config) { c.Join.InsecureSkipPinning = true }, false},
		{discoverytest.PinMismatch, nil, false},
		{discoverytest.PinNotIssuer, nil, false},
		{discoverytest.ClusterInfoCAStale, nil, false},
		{discoverytest.ClusterInfoCAStale, waive, false},
		{discoverytest.ServingCertExpired, nil, false},
		{discoverytest.ServingCertNameMismatch, nil, false},
		{discoverytest.ClusterInfoForbidden, nil, false},
	} {
		cluster := discoverytest.New(t, row.fault)
		config := cluster.DiagnoseConfig()
		if row.change != nil {
			row.change(&config)
		}
		run(t, config)
		require.NotEmpty(t, cluster.Requests())
		assert.Equal(t, row.sent, slices.ContainsFunc(cluster.Requests(),
			func(r discoverytest.Request) bool { return r.Credentials }), row.fault)
	}
}

func TestUnverifiedAddressIsNotDialled(t *testing.T) {
	cluster := discoverytest.New(t, discoverytest.AdvertisedServerDead, discoverytest.PinMismatch)
	config := cluster.DiagnoseConfig()
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		assert.Equal(t, cluster.Endpoint(), address)
		return cluster.Dial(ctx, network, address)
	}
	assert.True(t, run(t, config).Has(k.CodeCAPinMismatch))
}

func TestHealthyClusterPassesEveryStep(t *testing.T) {
	config := asAdmin(discoverytest.New(t))
	config.Join.NodeName, config.Rehearse = "new", true
	report := run(t, config)
	assert.Empty(t, report.Findings)
	assert.Empty(t, report.Skipped)
	assert.Len(t, diagnose.Steps(config, report), 14)

	config.Rehearse = false
	assert.Contains(t, diagnose.Steps(config, run(t, config)),
		diagnose.Step{Name: "certificate-issuance", State: diagnose.NotCovered})
	assert.Empty(t, run(t, config).Skipped, "what nobody asked for is no skip")
}

func addPod(t *testing.T, cluster *discoverytest.Cluster, component string, state corev1.ContainerState,
	args ...string) {
	_, err := cluster.Clientset().CoreV1().Pods("kube-system").Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: component + "-cp1", Labels: map[string]string{"component": component}},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: component, Command: append([]string{component}, args...)}},
		},
		Status: corev1.PodStatus{
			ContainerStatuses: []corev1.ContainerStatus{{Name: component, State: state, Ready: state.Running != nil}},
		},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
}

func TestPodsOutrankOtherEvidence(t *testing.T) {
	const manager = "kube-controller-manager"
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	crashing := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
	good := []string{"--controllers=*,bootstrapsigner", "--use-service-account-credentials=true"}
	for _, row := range []struct {
		fault     discoverytest.Fault
		component string
		state     corev1.ContainerState
		args      []string
		want      cases.Want
	}{
		{discoverytest.SignerNotRetrying, manager, crashing, good,
			cases.Want{Code: k.CodeControllerManagerDown, Says: []string{"CrashLoopBackOff"}}},
		{discoverytest.ControllerManagerDown, manager, crashing,
			append(good, "--allocate-node-cidrs=true", "--cluster-cidr=10.0.0.0/16,fd00::/56", "--node-cidr-mask-size=24"),
			cases.Want{Code: k.CodeNodeMaskFlagConflict}},
		{discoverytest.SignerDisabled, manager, running, good, cases.Want{Code: k.CodeSignerNotSigning}},
		{discoverytest.SignerNotRetrying, manager, running, good[1:], cases.Want{Code: k.CodeSignerDisabled}},
		{discoverytest.SignerNotRetrying, manager, running, good[:1], cases.Want{
			Code: k.CodeSignerForbidden, Says: []string{"system:kube-controller-manager"},
		}},
		{discoverytest.TokenAuthDisabled, "kube-apiserver", running, []string{"--secure-port=6443"},
			cases.Want{Code: k.CodeTokenAuthDisabled, Says: []string{"as seen in"}}},
	} {
		cluster := discoverytest.New(t, row.fault)
		addPod(t, cluster, row.component, row.state, row.args...)
		row.want.Check(t, fmt.Sprint(row.fault, row.args), run(t, asAdmin(cluster)))
	}
}

func refuse(cluster *discoverytest.Cluster, verb, resource string, err error) {
	cluster.Clientset().PrependReactor(verb, resource,
		func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, err })
}

func TestHostedControlPlane(t *testing.T) {
	cluster := discoverytest.New(t)
	refuse(cluster, "get", "leases", apierrors.NewNotFound(corev1.Resource("leases"), ""))
	config := asAdmin(cluster)
	report := run(t, config)
	assert.Empty(t, report.Findings)
	assert.Contains(t, diagnose.Steps(config, report), diagnose.Step{Name: "controller-manager", State: diagnose.Skipped})

	require.NoError(t, cluster.Break(discoverytest.ControllerManagerDown))
	config.ControllerManagerArgs = []string{"--controllers", "*,tokencleaner", "--use-service-account-credentials"}
	cases.Want{Code: k.CodeSignerDisabled}.Check(t, "admin", run(t, config))
}

func TestIncompleteUpload(t *testing.T) {
	cluster := discoverytest.New(t, discoverytest.WithControlPlaneJoin())
	secrets := cluster.Clientset().CoreV1().Secrets("kube-system")
	upload, err := secrets.Get(t.Context(), "kubeadm-certs", metav1.GetOptions{})
	require.NoError(t, err)
	delete(upload.Data, "etcd-ca.key")
	_, err = secrets.Update(t.Context(), upload, metav1.UpdateOptions{})
	require.NoError(t, err)
	cases.Want{Code: k.CodeKubeadmCertsIncomplete, Says: []string{"etcd-ca.key"}}.Check(t, "node",
		run(t, cluster.DiagnoseConfig()))
}

func TestKubeconfigWithFewRightsSkips(t *testing.T) {
	cluster := discoverytest.New(t)
	config := asAdmin(cluster)
	config.Admin.Impersonate.UserName = "viewer"
	report := run(t, config)
	assert.Empty(t, report.Findings)
	assert.False(t, report.Complete())

	config.Admin = cluster.AdminConfig()
	config.Admin.BearerToken = "expired"
	cases.Want{Code: k.CodeKubeconfigRejected}.Check(t, "admin", run(t, config))
}

func TestWaitsOnlyForAnUnexplainedSignature(t *testing.T) {
	cluster := discoverytest.New(t, discoverytest.SignerForbidden)
	config := cluster.DiagnoseConfig()
	waits := 0
	config.Grace, config.OnWait = time.Minute, func(time.Duration) {
		waits++
		require.NoError(t, rbac.Ensure(t.Context(), cluster.Clientset().RbacV1(),
			rbac.Objects(rbac.Signer(rbac.ServiceAccounts)...)))
		require.NoError(t, cluster.Break(discoverytest.AdvertisedServerDead)) // which also wakes the signer
	}
	config.Admin = cluster.AdminConfig()
	assert.True(t, run(t, config).Has(k.CodeSignerForbidden))
	assert.Zero(t, waits)

	config.Admin = nil
	report := run(t, config)
	assert.Equal(t, 1, waits)
	assert.False(t, report.Has(k.CodeSignatureMissing))
	assert.True(t, report.Has(k.CodeAdvertisedServerUnreachable), "the steps after the signature are looked at")
}

func TestAServerThatDoesNotSayWhoTheTokenIs(t *testing.T) {
	cluster := discoverytest.New(t)
	refuse(cluster, "create", "selfsubjectreviews", apierrors.NewNotFound(schema.GroupResource{}, ""))
	config := cluster.DiagnoseConfig()
	assert.Contains(t, diagnose.Steps(config, run(t, config)), diagnose.Step{Name: "token", State: diagnose.Passed})
}

func TestServerTextIsQuotedAndScrubbed(t *testing.T) {
	cluster := discoverytest.New(t, discoverytest.WithControlPlaneJoin())
	config := asAdmin(cluster)
	secret, key := config.Join.Token.RevealSecret(), config.Join.CertificateKey.Reveal()
	refuse(cluster, "get", "secrets", fmt.Errorf("\x1b[2J %s %s", secret, key))
	var logged strings.Builder
	config.Logger = slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug}))
	printed := secrettest.Printed(run(t, config)) + secrettest.Printed(config) + logged.String()
	assert.Contains(t, printed, `\x1b[2J`)
	for _, unwanted := range []string{"\x1b", secret, key, config.Admin.BearerToken} {
		assert.NotContains(t, printed, unwanted)
	}
}

func TestServersThatNeverAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		report := run(t, diagnose.Config{
			Join: joinconfig.Params{Endpoint: "127.0.0.1:6443"}, Admin: &rest.Config{Host: "https://127.0.0.1:6444"},
			Grace: time.Second,
			Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
				<-ctx.Done()
				return nil, ctx.Err()
			},
		})
		assert.True(t, report.Has(k.CodeEndpointUnreachable) && report.Has(k.CodeKubeconfigServerUnreachable))
		assert.Equal(t, 5*time.Second, time.Since(start))
	})
}

func TestUnusableCalls(t *testing.T) {
	for says, config := range map[string]diagnose.Config{
		"no endpoint":        {},
		"both":               {Join: joinconfig.Params{Endpoint: "127.0.0.1:1", DiscoveryFile: "f"}},
		"names no server":    {Admin: &rest.Config{}},
		"only with an admin": {Node: "a", Machine: discoverytest.Machine()},
		"by a valid name":    {Node: "a/b", Admin: &rest.Config{}},
		"ID needs an admin":  {TokenID: "abcdef", Machine: discoverytest.Machine()},
		"no whole token":     {TokenID: "abcdef", Admin: &rest.Config{}, Join: discoverytest.New(t).Params()},
		"six characters":     {TokenID: "abc", Admin: &rest.Config{}},
		"a machine and":      {WithoutDiscovery: true, Machine: discoverytest.Machine()},
		"only for kubeadm":   {WithoutKubeadm: true, Admin: &rest.Config{}, Join: joinconfig.Params{ControlPlane: true}},
		"is negative":        {RequestTimeout: -1, Admin: &rest.Config{}},
		"CA bundle":          {Join: joinconfig.Params{Endpoint: "127.0.0.1:1"}, CAData: []byte("x")},
	} {
		_, err := diagnose.Run(t.Context(), config)
		assert.ErrorContains(t, err, says)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := diagnose.Run(ctx, asAdmin(discoverytest.New(t)))
	assert.ErrorIs(t, err, context.Canceled)
}

func TestOverdueLeaseProvesNothing(t *testing.T) {
	for age, want := range map[time.Duration]diagnose.State{
		0: diagnose.Passed, 8 * time.Second: diagnose.Skipped, 20 * time.Second: diagnose.Broke,
	} {
		now := time.Now()
		cluster := discoverytest.New(t, discoverytest.WithClock(func() time.Time { return now }))
		cluster.Clientset().PrependReactor("get", "leases", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: now.Add(
				-age)}}}, nil
		})
		config := asAdmin(cluster)
		assert.Contains(t, diagnose.Steps(config, run(t, config)),
			diagnose.Step{Name: "controller-manager", State: want}, age)
	}
}
