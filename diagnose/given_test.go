package diagnose

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/rbac"
	"github.com/kubejoin/kubejoin/token"
)

type named string

func (n named) Hostname() string                                    { return string(n) }
func (named) Examine(context.Context, host.Query) *host.Examination { return nil }

func TestWhatIsInQuestion(t *testing.T) {
	admin, own := &rest.Config{}, []rbac.Expectation{{}}
	for name, c := range map[string]struct {
		config Config
		// want has Bare, Cluster, Join, AnyNode and Kubelet.
		want [5]bool
	}{
		"a machine":     {Config{Machine: host.Seal(named("a"))}, [5]bool{true, false, false, true, true}},
		"with an admin": {Config{Machine: host.Seal(named("a")), Admin: admin}, [5]bool{false, true, false, true, true}},
		"with an endpoint": {Config{Machine: host.Seal(named("a")), Join: joinconfig.Params{Endpoint: "a:1"}},
			[5]bool{false, true, true, true, true}},
		"with a file": {Config{Machine: host.Seal(named("a")), Join: joinconfig.Params{DiscoveryFile: "a"}},
			[5]bool{false, true, true, false, true}},
		"a node": {Config{Admin: admin, Node: "a"}, [5]bool{false, false, false, true, true}},
		"a token's ID": {Config{Admin: admin, TokenID: "abcdef", Expectations: own},
			[5]bool{false, true, true, false, true}},
		"an agent": {Config{WithoutDiscovery: true, Expectations: own}, [5]bool{false, true, false, true, false}},
		"that rehearses": {Config{WithoutKubeadm: true, Expectations: own, Rehearse: true},
			[5]bool{false, true, false, true, true}},
	} {
		g := c.config.given()
		assert.Equal(
			t,
			c.want,
			[5]bool{g.Question == snapshot.AboutMachine, g.CoversJoin(), g.Join, g.AnyNode, g.Kubelet},
			name,
		)
	}
}

func TestTheNodesName(t *testing.T) {
	override := func(value string) []joinconfig.Arg {
		return []joinconfig.Arg{{Name: "hostname-override", Value: value}, {Name: "v", Value: "2"}}
	}
	for want, join := range map[string]joinconfig.Params{
		"host": {KubeletArgs: override("{{ ds.meta_data.hostname }}")}, "given": {NodeName: " Given"},
		"flag": {NodeName: "given", KubeletArgs: override("Flag")},
	} {
		assert.Equal(t, want, Config{Join: join, Machine: host.Seal(named("Host"))}.given().NodeName)
	}
}

func TestTheAdminsHalfOfARemoteDiagnosisDialsOnlyItsServer(t *testing.T) {
	dialer := func(name string) func(context.Context, string, string) (net.Conn, error) {
		return func(context.Context, string, string) (net.Conn, error) { return nil, errors.New(name) }
	}
	bootstrap, err := token.Generate()
	require.NoError(t, err)
	for want, config := range map[string]Config{
		"own":     {Admin: &rest.Config{Dial: dialer("own")}, Dial: dialer("shared")},
		"shared":  {Admin: &rest.Config{}, Dial: dialer("shared")},
		"refused": {Admin: &rest.Config{}},
	} {
		config.Rehearse, config.Join = true, joinconfig.Params{DiscoveryFile: "/there", TLSBootstrapToken: bootstrap}
		here := config.adminOnly()
		_, err := here.Admin.Dial(t.Context(), "tcp", "127.0.0.1:1")
		require.ErrorContains(t, err, want)
		_, err = here.Dial(t.Context(), "tcp", "127.0.0.1:1")
		require.ErrorIs(t, err, errors.ErrUnsupported)
		assert.True(t, here.OffNetwork && !here.Rehearse && here.Join.DiscoveryFile == "" && here.Join.Token.Equal(bootstrap))
	}
}

func TestWhatIsGivenOutranksTheDefaults(t *testing.T) {
	logger := slog.New(slog.NewTextHandler(io.Discard, nil))
	config := Config{RequestTimeout: time.Hour, Logger: logger, Admin: &rest.Config{}, Node: "Worker-1"}
	require.NoError(t, config.validate())
	got := config.forGathering()
	assert.Equal(t, time.Hour, got.Timeout)
	assert.Same(t, logger, got.Logger)
	assert.Equal(t, "worker-1", got.Given.Node)
	assert.Equal(t, defaultTimeout, Config{}.forGathering().Timeout)
}
