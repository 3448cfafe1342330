//go:build conformance

package conformance

import (
	"cmp"
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/testing/cases"
)

// forward passes connections on, with half of a round trip added in each direction.
func forward(listener net.Listener, address string, roundTrip time.Duration) {
	pass := func(to, from net.Conn) {
		type chunk struct {
			data []byte
			due  time.Time
		}
		queue := make(chan chunk, 4096)
		go func() {
			defer to.Close()
			for c := range queue {
				_ = apicall.Sleep(context.Background(), time.Until(c.due))
				_, _ = to.Write(c.data)
			}
		}()
		defer close(queue)
		for {
			data := make([]byte, 32<<10)
			n, err := from.Read(data)
			if queue <- (chunk{data[:n], time.Now().Add(roundTrip / 2)}); err != nil {
				return
			}
		}
	}
	for front, err := listener.Accept(); err == nil; front, err = listener.Accept() {
		go func() {
			_ = apicall.Sleep(context.Background(), roundTrip) // TCP's own handshake
			if back, err := net.Dial("tcp", address); err == nil {
				go pass(back, front)
				pass(front, back)
			}
		}()
	}
}

func TestSlowLinkGetsTheSameVerdict(t *testing.T) {
	for name, want := range map[string]k.Code{"": "", "join-permission-missing": k.CodeJoinPermissionMissing} {
		s := stage(t, strings.Fields(name)...)
		listener := must(s.Network.Listen())(t)
		go forward(listener, s.Address, 1500*time.Millisecond)
		s.Join.Endpoint = listener.Addr().String()
		report, status := command(t, append([]string{"diagnose", "--rehearse"}, joinArgs(t, s.Join)...)...)
		cases.Want{Code: want}.Check(t, "at a round trip of 1.5 s", report)
		assert.Equal(t, map[bool]int{true: 0, false: 1}[want == ""], status, "%+v", report)
	}
}

func BenchmarkRehearsal(b *testing.B) {
	for name, status := range map[string]int{"": 0, "csr-not-approved": 1} {
		b.Run(cmp.Or(name, "healthy"), func(b *testing.B) {
			args := append([]string{"diagnose", "--rehearse"}, joinArgs(b, stage(b, strings.Fields(name)...).Join)...)
			for b.Loop() {
				_, got := command(b, args...)
				require.Equal(b, status, got)
			}
		})
	}
}
