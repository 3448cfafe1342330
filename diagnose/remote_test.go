package diagnose_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/remote"
)

// runnerOf stands for a machine that has the command, and the cluster's network.
func runnerOf(cluster *discoverytest.Cluster, release string, faults ...discoverytest.Fault) diagnose.Runner {
	return func(ctx context.Context, _ []string, stdin []byte) (stdout, stderr []byte, exit int, err error) {
		config := cluster.DiagnoseConfig()
		config.Machine = discoverytest.Machine(faults...)
		if config.Join, _, err = joinconfig.Parse(stdin); err != nil {
			return nil, nil, 0, err
		}
		report, err := diagnose.Run(cause.InCommand(ctx), config)
		stdout, _ = json.Marshal(report)
		return append([]byte(`{"release": "`+release+`",`), stdout[1:]...), nil, int(kubejoin.Gate{}.Outcome(report)), err
	}
}

func TestRemote(t *testing.T) {
	for f, want := range map[discoverytest.Fault]kubejoin.Code{
		discoverytest.EndpointFlaky: "", discoverytest.SwapOn: kubejoin.CodeSwapEnabled,
		discoverytest.TokenExpired:    kubejoin.CodeTokenExpired,
		discoverytest.SignerForbidden: kubejoin.CodeSignerForbidden,
		discoverytest.EndpointRefuses: kubejoin.CodeEndpointUnreachable,
		discoverytest.PinMismatch:     kubejoin.CodeCAPinMismatch,
	} {
		cluster := discoverytest.New(t, f)
		config := diagnose.Config{Join: cluster.Params(), Admin: cluster.AdminConfig(), Grace: -1}
		report, err := diagnose.Remote(t.Context(), runnerOf(cluster, remote.Release, f), config)
		require.NoError(t, err)
		assert.Equal(t, want, firstError(report), "%s: %v", f, report)
		assert.NotContains(t, fmt.Sprint(report.NotCovered), "--", f)
		assert.True(t, want != "" || report.Conclusive() && report.Complete(), report.Skipped)
	}
}

func TestRemoteNeverPassesWithoutItsCommand(t *testing.T) {
	cluster := discoverytest.New(t)
	secret := cluster.Token().RevealSecret()
	for says, run := range map[string]diagnose.Runner{
		"v0.2.0": runnerOf(cluster, "v0.2.0"),
		"not found": func(_ context.Context, argv []string, _ []byte) ([]byte, []byte, int, error) {
			assert.NotContains(t, strings.Join(argv, " "), secret)
			return nil, []byte("kubejoin: not found " + secret), 127, nil
		},
		"an earlier release": func(context.Context, []string, []byte) ([]byte, []byte, int, error) {
			return []byte(`{"findings": []}`), nil, 0, nil
		},
		"exit status, 1": func(context.Context, []string, []byte) ([]byte, []byte, int, error) {
			return []byte(`{"release": "` + remote.Release + `", "checked": [{"check": "host"}]}`), nil, 1, nil
		},
		"closed pipe": func(context.Context, []string, []byte) ([]byte, []byte, int, error) {
			return nil, nil, 0, io.ErrClosedPipe
		},
	} {
		_, err := diagnose.Remote(t.Context(), run, diagnose.Config{Join: cluster.Params()})
		require.ErrorContains(t, err, says)
		assert.NotContains(t, err.Error(), secret)
	}
}

func TestRemotePassesItsOptionsOn(t *testing.T) {
	for want, config := range map[string]diagnose.Config{
		"--machine": {},
		"--without-kubeadm --without-discovery --rehearse": {WithoutDiscovery: true, Rehearse: true},
		"--machine --until-registered --grace=0ms":         {UntilRegistered: true, Grace: -1},
		"--without-kubeadm --request-timeout=9ms":          {WithoutKubeadm: true, RequestTimeout: 9 * time.Millisecond},
	} {
		_, err := diagnose.Remote(t.Context(), func(_ context.Context, argv []string, _ []byte) ([]byte, []byte, int, error) {
			assert.Equal(t, "kubejoin diagnose --output=json "+want, strings.Join(argv, " "))
			return nil, nil, 0, io.ErrClosedPipe
		}, config)
		require.ErrorContains(t, err, "closed pipe")
	}
}

func ExampleRemote() {
	cluster, err := discoverytest.Start()
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	run := runnerOf(cluster, remote.Release, discoverytest.SwapOn) // an installer's runs argv over SSH

	report, err := diagnose.Remote(
		context.Background(),
		run,
		diagnose.Config{Join: cluster.Params(), Admin: cluster.AdminConfig()},
	)
	fmt.Println(err, report.Findings[0].Code)
	// Output: <nil> swap-enabled
}

func TestWhatIsOutOfReachOrAbsentOnPurpose(t *testing.T) {
	for _, f := range []discoverytest.Fault{
		discoverytest.EndpointUnresolved, discoverytest.AdvertisedServerDead, discoverytest.ClusterInfoMissing,
		discoverytest.ClusterInfoForbidden,
		discoverytest.AnonymousAuthDisabled, discoverytest.SignerDisabled,
	} {
		cluster := discoverytest.New(t, f)
		config := cluster.DiagnoseConfig()
		config.Admin, config.OffNetwork = cluster.AdminConfig(), f == discoverytest.EndpointUnresolved ||
			f == discoverytest.AdvertisedServerDead
		config.WithoutDiscovery = !config.OffNetwork
		report, err := diagnose.Run(t.Context(), config)
		require.NoError(t, err)
		require.NoError(t, report.Err(), f)
		assert.Empty(t, report.Skipped, f)
		assert.True(t, report.Conclusive(), f)
	}
	config := discoverytest.New(t, discoverytest.EndpointRefuses).DiagnoseConfig()
	config.OffNetwork = true
	report, err := diagnose.Run(t.Context(), config)
	require.NoError(t, err)
	assert.False(t, report.Conclusive(), "nothing was reached")
}

func TestWhatRemoteAsksOfEachSide(t *testing.T) {
	cluster, joins := discoverytest.New(t), 0
	passes := func(_ context.Context, _ []string, stdin []byte) ([]byte, []byte, int, error) {
		joins += min(len(stdin), 1)
		return []byte(`Welcome! {"release": "` + remote.Release + `", "checked": [{"check": "host"}]}`), nil, 0, nil
	}
	for want, config := range map[kubejoin.Code]diagnose.Config{
		"":                             {Join: joinconfig.Params{DiscoveryFile: "/a"}},
		kubejoin.CodeEndpointMalformed: {Join: joinconfig.Params{Endpoint: "a b"}},
		kubejoin.CodeNodeNotRegistered: {Admin: cluster.AdminConfig(), Node: "a"},
	} {
		report, err := diagnose.Remote(t.Context(), passes, config)
		require.NoError(t, err)
		assert.Equal(t, want, firstError(report))
	}
	assert.Equal(t, 1, joins)
	for says, config := range map[string]diagnose.Config{
		"no Machine": {Machine: discoverytest.Machine()}, "valid name": {Admin: cluster.AdminConfig(), Node: "a/b"},
	} {
		_, err := diagnose.Remote(t.Context(), passes, config)
		require.ErrorContains(t, err, says)
	}
	_, err := diagnose.Remote(t.Context(), nil, diagnose.Config{})
	require.ErrorContains(t, err, "needs a Runner")
}
