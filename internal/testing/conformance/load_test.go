//go:build conformance

package conformance

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/internal/testing/controlplane"
	"github.com/kubejoin/kubejoin/token"
)

func manyTokens(t testing.TB, n int) (tokens []token.Token) {
	for i := range n {
		tokens = append(tokens, must(token.Parse(fmt.Sprintf("%06d.%016d", i, i)))(t))
	}
	return tokens
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

func TestThousandDiscoveriesThroughARestart(t *testing.T) {
	nodes := 1000
	if testing.Short() {
		nodes = 200
	}
	s := stage(t)
	cp.KillManager() // it would remove signatures that have no Secret
	tokens := manyTokens(t, 5000)
	require.NoError(t, discovery.Publish(t.Context(), cp.Client.CoreV1().ConfigMaps(metav1.NamespacePublic),
		cp.Admin.Host, cp.CA.PEM(), tokens...))
	before := goleak.IgnoreCurrent()

	var open, done, retries atomic.Int64
	var wg sync.WaitGroup
	for i := range nodes {
		config := s.Discovery()
		config.Token, config.Backoff, config.OnRetry = tokens[i*5], discovery.FastBackoff(),
			func(*discovery.Error) { retries.Add(1) }
		config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := s.Network.Dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			open.Add(1)
			return countedConn{conn, sync.OnceFunc(func() { open.Add(-1) })}, nil
		}
		wg.Go(func() {
			_, err := discovery.Discover(t.Context(), config)
			assert.NoError(t, err)
			done.Add(1)
		})
	}
	start := time.Now()
	assert.NoError(t, controlplane.Await("the first discovery", func() bool { return done.Load() > 0 }))
	cp.StopAPIServer()
	early := done.Load()
	assert.NoError(t, cp.RestartAPIServer())
	wg.Wait()
	t.Logf("%d finished before the restart; all in %s, with %d retries", early, time.Since(start).Round(time.Second),
		retries.Load())
	assert.Less(t, early, int64(nodes), "the restart must interrupt some")
	assert.Zero(t, open.Load(), "connections left")
	// The new server's process, and the admin's connection to it, are the test's own.
	goleak.VerifyNone(t, before, goleak.IgnoreAnyFunction("os/exec.(*Cmd).Wait"),
		goleak.IgnoreAnyFunction("golang.org/x/net/http2.(*ClientConn).readLoop"))
}
