package gather

import (
	"context"
	"io/fs"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/checks"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/testcluster/pki"
	"github.com/kubejoin/kubejoin/token"
)

// examine has a look examine a machine, and returns the last query.
func examine(t *testing.T, l *Collector, m host.Facts, brief bool) (last host.Query) {
	l.Examine = func(_ context.Context, q host.Query) *host.Examination {
		facts := host.Examination{Facts: m}
		last, facts.Scope = q, q.Scope
		return &facts
	}
	l.Glance(t.Context())
	l.Machine(t.Context(), checks.ScopeOf(l.s, brief))
	return last
}

func TestWhatAMachineIsTakenFor(t *testing.T) {
	type change = func(*Collector, *host.KubeletState)
	young := func(more change) change {
		return func(l *Collector, e *host.KubeletState) {
			l.s.OwnNode, l.s.Own.Asked, e.Age = fact.Of(snapshot.Node{}, fs.ErrNotExist), true, 50*time.Second
			more(l, e)
		}
	}
	withoutRoot := fact.Of(host.Certificate{}, fs.ErrPermission)
	for name, c := range map[string]struct {
		change       change
		whole, brief host.Scope
	}{
		"a node":     {func(*Collector, *host.KubeletState) {}, host.AsItRuns, host.Briefly},
		"that boots": {func(_ *Collector, e *host.KubeletState) { e.Booting = true }, host.Glance, host.Glance},
		"a new machine": {func(_ *Collector, e *host.KubeletState) { *e = host.KubeletState{} }, host.BeforeJoin,
			host.Glance},
		"with no arguments": {func(l *Collector, e *host.KubeletState) {
			*e, l.s.Given.Question = host.KubeletState{}, snapshot.AboutMachine
		}, host.BeforeJoin,
			host.Glance},
		"a join that begins": {func(_ *Collector, e *host.KubeletState) { *e = host.KubeletState{Joining: true} },
			host.Glance,
			host.Glance},
		"and goes on": {func(_ *Collector, e *host.KubeletState) { *e = host.KubeletState{Joining: true, Configured: true} },
			host.AsItRuns, host.Briefly},
		"one that failed": {func(_ *Collector, e *host.KubeletState) { e.Files.Value = []string{host.CACert} },
			host.BeforeJoin,
			host.Briefly},
		"asked about itself": {func(l *Collector, e *host.KubeletState) {
			e.Files.Value, l.s.Given.Question = []string{host.CACert}, snapshot.AboutMachine
		},
			host.AsItRuns, host.Briefly},
		"no certificate": {func(_ *Collector, e *host.KubeletState) { e.Certificate.Failure = &fact.Failure{} },
			host.BeforeJoin,
			host.Briefly},
		"of this cluster": {func(l *Collector, _ *host.KubeletState) { l.s.OwnIssued = fact.Known(true) }, host.AsItRuns,
			host.Briefly},
		"of another": {func(l *Collector, _ *host.KubeletState) { l.s.OwnIssued = fact.Known(false) }, host.BeforeJoin,
			host.Briefly},
		"rejected": {func(l *Collector, _ *host.KubeletState) {
			l.s.Own.Value.Failure = &fact.Failure{Kind: fact.Rejected}
		}, host.BeforeJoin, host.Briefly},
		"without root": {func(l *Collector, e *host.KubeletState) { e.Certificate, l.s.Node.Asked = withoutRoot, true },
			host.AsItRuns, host.Briefly},
		"or a Node": {func(_ *Collector, e *host.KubeletState) { e.Certificate = withoutRoot }, host.BeforeJoin,
			host.Briefly},
		"or a kubelet": {func(l *Collector, e *host.KubeletState) {
			e.Certificate, l.s.Node.Asked, e.Running = withoutRoot, true, false
		}, host.BeforeJoin, host.Briefly},
		"a Node that is near": {young(func(*Collector, *host.KubeletState) {}), host.AsItRuns, host.Briefly},
		"or late": {young(func(_ *Collector, e *host.KubeletState) { e.Age = 70 * time.Second }), host.BeforeJoin,
			host.Briefly},
		"with no kubelet": {young(func(_ *Collector, e *host.KubeletState) { e.Running = false }), host.BeforeJoin,
			host.Briefly},
		"or another name": {young(func(_ *Collector, e *host.KubeletState) { e.Certificate.Value.Node = "b" }),
			host.BeforeJoin,
			host.Briefly},
		"or not tried": {young(func(l *Collector, _ *host.KubeletState) { l.s.Own.Asked = false }), host.BeforeJoin,
			host.Briefly},
		"or refused": {young(func(l *Collector, _ *host.KubeletState) { l.s.Own.Value.Failure = &fact.Failure{} }),
			host.BeforeJoin, host.Briefly},
		"or forbidden": {young(func(l *Collector, _ *host.KubeletState) {
			l.s.Own.Value.Review.Value = []kubejoin.Finding{{Severity: kubejoin.Error}}
		}), host.BeforeJoin, host.Briefly},
	} {
		for brief, want := range map[bool]host.Scope{false: c.whole, true: c.brief} {
			l, m := look(t), host.Facts{Hostname: "A", State: host.KubeletState{Configured: true, Running: true,
				Files: fact.Known([]string{host.KubeletConf}), Certificate: fact.Known(host.Certificate{Node: "a"})}}
			c.change(l, &m.State)
			examine(t, l, m, brief)
			assert.Equal(t, want, l.s.Host.Value.Scope, "%s, briefly: %t", name, brief)
			assert.Equal(t, want == host.AsItRuns || want == host.Briefly, l.s.Subject.Asked, name)
		}
	}
}

func TestWhatAMachineIsTold(t *testing.T) {
	l := look(t)
	l.Join.Taints, l.Given.KubeletArgs = []corev1.Taint{{Key: "a", Effect: "NoSchedule"}, {Key: "b"}},
		[]kubelet.Arg{{Name: "v"}}
	q := examine(t, l, host.Facts{}, false)
	assert.Equal(t, []string{"a:NoSchedule,b", "v"}, []string{q.KubeletArgs[0].Value, q.KubeletArgs[1].Name})
	assert.True(t, q.Preflight != nil && q.IsOfCluster == nil)

	ca := pki.New("ca", time.Now())
	l.Join.ControlPlane, l.Join.SkipPhases, l.content = true, []string{"preflight"}, &clusterinfo.Content{}
	l.content.CAs = append(l.content.CAs, ca.Certificate)
	q = examine(t, l, host.Facts{}, false)
	assert.Len(t, q.KubeletArgs, 1)
	assert.Nil(t, q.Preflight)
	assert.True(t, q.IsOfCluster(ca.Intermediate("a", time.Now()).PEM()) &&
		!q.IsOfCluster(pki.New("ca", time.Now()).PEM()))
	assert.Empty(t, look(t).kubeletArgs())
}

func TestKubeadmGetsTheTokenOnlyForAControlPlaneWhoseDiscoveryWorks(t *testing.T) {
	own, err := token.Generate()
	require.NoError(t, err)
	for name, c := range map[string]struct {
		change       func(*Collector)
		given, waits bool
	}{
		"it works": {func(*Collector) {}, true, true},
		"by file": {func(l *Collector) {
			l.Join = joinconfig.Params{DiscoveryFile: "/a", TLSBootstrapToken: own, ControlPlane: true}
		}, true, true},
		"no signature":        {func(l *Collector) { l.s.Info.Value.SignedIDs = nil }, true, false},
		"a worker":            {func(l *Collector) { l.Join.ControlPlane = false }, false, false},
		"rejected":            {func(l *Collector) { l.s.Session.Value.Accepted = false }, false, false},
		"no kubeadm-config":   {func(l *Collector) { l.s.Cluster.Asked = false }, false, false},
		"no kubelet-config":   {func(l *Collector) { l.s.Kubelet.Asked = false }, false, false},
		"the cluster's token": {func(l *Collector) { l.Given.AnyNode = true }, false, false},
		"no pin":              {func(l *Collector) { l.Join.InsecureSkipPinning = false }, false, false},
		"no endpoint":         {func(l *Collector) { l.Join.Endpoint = "" }, false, false},
	} {
		l := look(t)
		l.Join = joinconfig.Params{Endpoint: "cp:6443", Token: own, InsecureSkipPinning: true, ControlPlane: true}
		l.s.Session.Value.Accepted, l.s.Cluster.Asked, l.s.Kubelet.Asked, l.s.Info.Value.SignedIDs = true, true, true,
			[]string{own.ID()}
		c.change(l)
		text, err := l.preflight("v1.34.3")
		require.NoError(t, err, name)
		assert.Equal(t, c.given, strings.Contains(string(text), own.RevealSecret()), name)
		assert.Equal(t, c.waits, !strings.Contains(string(text), "discovery: 1ms"), "%s: %s", name, text)
		assert.Equal(t, l.Join.Endpoint != "", strings.Contains(string(text), "cp:6443"), name)
	}
}

func TestTheKubeletsCertificateGoesOnlyToAVerifiedServer(t *testing.T) {
	s := serve(t, map[string]string{"nodes/a": "{}", "nodes": "{}"})
	pair := s.ca.Intermediate("system:node:a", time.Now())
	for _, c := range []struct {
		target *url.URL
		left   time.Duration
		tried  bool
	}{{s.url(), time.Hour, true}, {s.url(), -time.Hour, false}, {nil, time.Hour, false}} {
		l := look(t)
		l.node.target, l.node.anchor.Roots = c.target, append(l.node.anchor.Roots, s.ca.Certificate)
		machine := &host.Examination{}
		machine.State.Certificate = fact.Known(host.Certificate{Node: "a", Expires: time.Now().Add(c.left)})
		machine.Access.CertificatePEM = func() []byte { return append(pair.PEM(), pair.KeyPEM()...) }
		l.tryOwnCertificate(t.Context(), machine)
		assert.Equal(t, []bool{c.tried, c.tried, false}, []bool{l.s.Own.OK(), l.s.OwnNode.OK(), l.s.OwnIssued.Asked})
	}
}

func TestAProxyThatDoesNotApplyIsNotTried(t *testing.T) {
	l := look(t)
	l.node.target = &url.URL{Scheme: "https", Host: "127.0.0.1:1"}
	l.tryKubeletsProxy(t.Context(), host.Access{ProxyFor: func(*url.URL) (*url.URL, error) { return nil, nil }})
	assert.Nil(t, l.s.ViaProxy)
}
