package diagnose_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
)

func TestWait(t *testing.T) {
	for name, c := range map[string]struct {
		faults []discoverytest.Fault
		// mended says that the Node becomes Ready after the first look, and ended that the context ends then.
		mended, ended, untilRegistered bool
		want                           kubejoin.Code
	}{
		"it comes":             {faults: []discoverytest.Fault{discoverytest.NodeNeverComes}, mended: true},
		"it becomes Ready":     {faults: []discoverytest.Fault{discoverytest.NodeStaysNotReady}, mended: true},
		"registered is enough": {faults: []discoverytest.Fault{discoverytest.NodeStaysNotReady}, untilRegistered: true},
		"it never comes": {faults: []discoverytest.Fault{discoverytest.NodeNeverComes}, ended: true,
			want: kubejoin.CodeNodeNotRegistered},
		"it stays NotReady": {faults: []discoverytest.Fault{discoverytest.NodeStaysNotReady}, ended: true,
			want: kubejoin.CodeCNIConfigMissing},
		"its token has expired": {faults: []discoverytest.Fault{discoverytest.NodeNeverComes, discoverytest.TokenExpired},
			want: kubejoin.CodeTokenExpired},
		"the server is away": {
			faults: []discoverytest.Fault{discoverytest.KubeconfigServerDead, discoverytest.NodeNeverComes}, ended: true,
			want: kubejoin.CodeKubeconfigServerUnreachable,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := discoverytest.New(t)
			for _, f := range c.faults {
				require.NoError(t, cluster.Break(f))
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			config := cluster.DiagnoseConfig()
			config.UntilRegistered, config.OnProgress = c.untilRegistered, func(string) {
				if c.mended {
					assert.NoError(t, cluster.SetNodeReady(discoverytest.NodeName))
				} else if c.ended {
					cancel()
				}
			}
			report, err := diagnose.Wait(ctx, config)
			assert.Equal(t, ctx.Err(), err)
			assert.Equal(t, c.want, firstError(report), report)
		})
	}
}

func ExampleWait() {
	cluster, err := discoverytest.Start()
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	_ = cluster.SetNodeReady("worker-1")

	report, err := diagnose.Wait(context.Background(), diagnose.Config{Admin: cluster.AdminConfig(), Node: "worker-1"})
	fmt.Println(err, report.Err(), report.Checked[0].Saw)
	// Output: <nil> <nil> the Node worker-1 is Ready
}

func addNodes(t testing.TB, cluster *discoverytest.Cluster, n int, ready corev1.ConditionStatus) {
	for i := range n {
		require.NoError(t, cluster.Clientset().Tracker().Add(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(strings.ToLower(string(ready)), i)},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
		}))
	}
}

func TestStuckNodesAreGroupedWarnings(t *testing.T) {
	cluster := discoverytest.New(t, discoverytest.NodeStaysNotReady)
	addNodes(t, cluster, 5, corev1.ConditionUnknown)
	addNodes(t, cluster, 2, corev1.ConditionTrue)
	report, err := diagnose.Run(t.Context(), diagnose.Config{Admin: cluster.AdminConfig(), Dial: cluster.Dial})
	require.NoError(t, errors.Join(err, report.Err()))
	subjects := map[kubejoin.Code]string{}
	for _, f := range report.Findings {
		subjects[f.Code] = f.Subject
	}
	assert.Equal(t, map[kubejoin.Code]string{
		kubejoin.CodeCNIConfigMissing:  "node worker-1",
		kubejoin.CodeKubeletNotRunning: "5 nodes, such as unknown0, unknown1, unknown2",
	}, subjects)
}

func BenchmarkFiveThousandNodes(b *testing.B) {
	cluster := discoverytest.New(b)
	addNodes(b, cluster, 4000, corev1.ConditionTrue)
	addNodes(b, cluster, 1000, corev1.ConditionUnknown)
	b.ReportAllocs()
	for b.Loop() {
		report, err := diagnose.Run(b.Context(), diagnose.Config{Admin: cluster.AdminConfig(), Dial: cluster.Dial})
		require.NoError(b, err)
		require.True(b, report.Has(kubejoin.CodeKubeletNotRunning))
	}
}

func TestWaitEndsAtOnceWithWhatLasts(t *testing.T) {
	cluster := discoverytest.New(t)
	for says, config := range map[string]diagnose.Config{
		"to wait for": {Join: cluster.Params()}, "valid name": {Admin: cluster.AdminConfig(), Node: "a/b"},
	} {
		_, err := diagnose.Wait(t.Context(), config)
		require.ErrorContains(t, err, says)
	}
	config := diagnose.Config{Admin: cluster.AdminConfig(), OnProgress: func(what string) {
		t.Error("it waits for", what)
	}}
	config.Join.NodeName, config.Admin.BearerToken = "a", "another"
	report, err := diagnose.Wait(t.Context(), config)
	require.NoError(t, err)
	assert.Equal(t, kubejoin.CodeKubeconfigRejected, firstError(report))
}

func TestRepeatRehearsesOnlyWhenAllElseIsClean(t *testing.T) {
	cluster := discoverytest.New(t, discoverytest.NodeNameTaken)
	config, retries := cluster.DiagnoseConfig(), 0
	config.Rehearse = true
	report, err := diagnose.Repeat(t.Context(), config, diagnose.Repetition{For: time.Hour,
		OnRetry: func(report kubejoin.Report, _ time.Duration) {
			retries++
			assert.NotContains(t, fmt.Sprint(report.Skipped), "rehearsal was left out")
			assert.NoError(t, cluster.Clientset().CoreV1().Nodes().Delete(t.Context(), config.Join.NodeName,
				metav1.DeleteOptions{}))
		}})
	require.NoError(t, errors.Join(err, report.Err()))
	assert.Equal(t, 1, retries)
	assert.Contains(t, fmt.Sprint(report.Checked), "a real request")

	config.Join.Endpoint = "a b"
	report, err = diagnose.Repeat(t.Context(), config, diagnose.Repetition{For: time.Hour})
	require.NoError(t, err)
	assert.Equal(t, kubejoin.CodeEndpointMalformed, firstError(report), "no wait mends that")
}
