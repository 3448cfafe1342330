package discoverytest_test

import (
	"context"
	"fmt"
	"log"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
)

func TestEveryFaultShowsInCheckJoinOrIsRefused(t *testing.T) {
	var refused []discoverytest.Fault
	for _, f := range discoverytest.Faults() {
		cluster := discoverytest.New(t)
		report, err := discoverytest.CheckJoin(t.Context(), cluster.Clientset(), cluster.Params(), f)
		if err != nil {
			refused = append(refused, f)
			t.Log(err)
		} else {
			assert.NotEmpty(t, report.Findings, f)
		}
	}
	assert.Empty(t, refused)
}

func TestFaultsOfAMachine(t *testing.T) {
	for f, want := range map[discoverytest.Fault]kubejoin.Code{
		discoverytest.SwapOn: kubejoin.CodeSwapEnabled, discoverytest.RuntimeDown: kubejoin.CodeRuntimeUnreachable,
		discoverytest.KubeletFlagUnknown: kubejoin.CodeKubeletFlagInvalid,
		discoverytest.FilesLeft:          kubejoin.CodeLeftoverFiles,
		discoverytest.KubeletUnitBroken:  kubejoin.CodeKubeletUnitInvalid,
		discoverytest.DiskFull:           kubejoin.CodeHostLimitReached,
		discoverytest.NodeNeverComes:     kubejoin.CodeNodeNotRegistered,
		discoverytest.NodeStaysNotReady:  kubejoin.CodeCNIConfigMissing,
	} {
		report, err := diagnose.Run(t.Context(), discoverytest.New(t, f).DiagnoseConfig())
		require.NoError(t, err)
		require.Len(t, report.Findings, 1, f)
		assert.Equal(t, want, report.Findings[0].Code, f)
	}
}

func ExampleMachine() {
	cluster, err := discoverytest.Start()
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	config := cluster.DiagnoseConfig()
	config.Machine = discoverytest.Machine(discoverytest.SwapOn)
	report, _ := diagnose.Run(context.Background(), config)
	fmt.Println(report.Findings[0].Code)
	// Output: swap-enabled
}
