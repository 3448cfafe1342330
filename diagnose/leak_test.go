package diagnose_test

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
	"github.com/kubejoin/kubejoin/internal/remote"
)

// holdsDeadPort is the test cluster's own goroutine, which may start after a call has begun.
const holdsDeadPort = "github.com/kubejoin/kubejoin/internal/testcluster/loopback.(*Network).Silent.func1"

// A countedConn tells when it is closed.
type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

func TestNoConnectionOrGoroutineOutlivesACall(t *testing.T) {
	type config = diagnose.Config
	for name, call := range map[string]func(*discoverytest.Cluster, config) (kubejoin.Report, error){
		"Run": func(_ *discoverytest.Cluster, c config) (kubejoin.Report, error) { return diagnose.Run(t.Context(), c) },
		"Repeat": func(_ *discoverytest.Cluster, c config) (kubejoin.Report, error) {
			c.Rehearse = true
			return diagnose.Repeat(t.Context(), c, diagnose.Repetition{For: time.Minute})
		},
		"Wait": func(cluster *discoverytest.Cluster, c config) (kubejoin.Report, error) {
			c.Node, c.OnProgress = "new", func(string) { _ = cluster.SetNodeReady("new") }
			return diagnose.Wait(t.Context(), c)
		},
		"Remote": func(cluster *discoverytest.Cluster, c config) (kubejoin.Report, error) {
			return diagnose.Remote(t.Context(), runnerOf(cluster, remote.Release), c)
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := discoverytest.New(t, discoverytest.EndpointFlaky)
			var open atomic.Int32
			c := cluster.DiagnoseConfig()
			c.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := cluster.Dial(ctx, network, address)
				if err != nil {
					return nil, err
				}
				open.Add(1)
				return countedConn{conn, sync.OnceFunc(func() { open.Add(-1) })}, nil
			}
			c.Admin = cluster.AdminConfig()
			c.Admin.Dial = c.Dial
			before := goleak.IgnoreCurrent()
			report, err := call(cluster, c)
			require.NoError(t, errors.Join(err, report.Err()))
			assert.Zero(t, open.Load())
			goleak.VerifyNone(t, before, goleak.IgnoreAnyFunction(holdsDeadPort))
		})
	}
}

func TestOurOwnLoadIsNoFinding(t *testing.T) {
	if testing.Short() {
		t.Skip("under the race detector, it takes minutes")
	}
	cluster := discoverytest.New(t)
	var runs sync.WaitGroup
	for range 50 {
		runs.Go(func() {
			config := cluster.DiagnoseConfig()
			config.Admin, config.RequestTimeout = nil, time.Minute
			report, err := diagnose.Run(t.Context(), config)
			assert.NoError(t, err)
			assert.Empty(t, report.Findings)
		})
	}
	runs.Wait()
}

func TestANameWithTheShapeOfATokenIsJudgedAsItIs(t *testing.T) {
	config := discoverytest.New(t).DiagnoseConfig()
	config.Join.NodeName = "worker1.k8sproduction"
	report, err := diagnose.Run(t.Context(), config)
	require.NoError(t, err)
	assert.Empty(t, report.Findings)
}

func TestATimeoutOfTheNodeIsAskedAgain(t *testing.T) {
	cluster := discoverytest.New(t)
	require.NoError(t, cluster.SetNodeReady("a"))
	var dials atomic.Int32
	admin := cluster.AdminConfig()
	admin.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if dials.Add(1) == 1 {
			return nil, os.ErrDeadlineExceeded
		}
		return cluster.Dial(ctx, network, address)
	}
	report, err := diagnose.Run(t.Context(), diagnose.Config{Admin: admin, Node: "a"})
	require.NoError(t, err)
	assert.Equal(t, kubejoin.Clean, kubejoin.Gate{}.Outcome(report), report)
}
