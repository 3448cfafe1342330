package discoverytest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
)

// These are the lines of docs/testing.md.
func TestGuide(t *testing.T) {
	healthy, ctx := discoverytest.New(t), t.Context()
	clientset, params := healthy.Clientset(), healthy.Params()
	discoverytest.AssertJoinable(t, clientset, params, discoverytest.WithKubeadmConfigMaps())

	cluster := discoverytest.New(t, discoverytest.SignerForbidden)
	_, err := discovery.DiscoverOnce(ctx, cluster.DiscoveryConfig())
	require.ErrorContains(t, err, "signature")

	cluster = discoverytest.New(t, discoverytest.NodeStaysNotReady)
	config := cluster.DiagnoseConfig()
	config.OnProgress = func(string) { _ = cluster.SetNodeReady(discoverytest.NodeName) }
	report, err := diagnose.Wait(ctx, config)
	require.NoError(t, err)
	require.Equal(t, kubejoin.Clean, kubejoin.Gate{}.Outcome(report))
}

// BenchmarkFaults times the diagnosis of each fault, as an importer's test would make it.
func BenchmarkFaults(b *testing.B) {
	for _, fault := range discoverytest.Faults() {
		b.Run(string(fault), func(b *testing.B) {
			for b.Loop() {
				_, err := diagnose.Run(b.Context(), discoverytest.New(b, fault).DiagnoseConfig())
				require.NoError(b, err)
			}
		})
	}
}
