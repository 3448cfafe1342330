package gather

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
)

func TestWhichPodsShouldRunAndDoNot(t *testing.T) {
	const (
		waiting = "{name: a, state: {waiting: {reason: First, message: m}}}, {name: b, state: {waiting: {reason: Next}}}"
		exited  = "{name: c, restartCount: 1, state: {terminated: {exitCode: 3}}}"
		sandbox = "{type: PodReadyToStartContainers, status: 'True'}"
	)
	pending := snapshot.NodePod{Waiting: "Pending"}
	for _, c := range []struct {
		owner, status string
		want          snapshot.NodePod
	}{
		{"", "phase: Running, containerStatuses: [{name: a}]", snapshot.NodePod{}},
		{"", "phase: Running, containerStatuses: [{restartCount: 1, state: {terminated: {}}}]", snapshot.NodePod{}},
		{"", "phase: Running, containerStatuses: [{state: {terminated: {exitCode: 1}}}]", snapshot.NodePod{}},
		{"", "phase: Running, initContainerStatuses: [" + waiting + "], containerStatuses: [" + exited + "]",
			snapshot.NodePod{Container: "a", Waiting: "First", Message: "m"}},
		{"", "phase: Running, containerStatuses: [" + exited + "]",
			snapshot.NodePod{Container: "c", Waiting: "CrashLoopBackOff", Message: "it exited with status 3", Restarts: 1}},
		{"Node", "phase: Pending", snapshot.NodePod{Waiting: "Pending", System: true}},
		{"Job", "phase: Pending", pending},
		{"", "phase: Pending, containerStatuses: [" + waiting + "]",
			snapshot.NodePod{Container: "a", Waiting: "First", Message: "m"}},
		{"", "phase: Pending, conditions: [" + sandbox + ", {}]", snapshot.NodePod{Waiting: "Pending", HasSandbox: true}},
		{"", "phase: Pending, conditions: [{type: PodReadyToStartContainers}, {status: 'True'}]", pending},
		{"", "phase: Pending, initContainerStatuses: [{state: {running: {}}}, {}]",
			snapshot.NodePod{Waiting: "Pending", HasSandbox: true}},
		{"", "phase: Pending, conditions: [{type: Ready, lastTransitionTime: '2030-01-02T00:00:00Z'}, " +
			"{lastTransitionTime: null}]",
			snapshot.NodePod{Waiting: "Pending", NotReadySince: time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)}},
	} {
		s := serve(t, map[string]string{"pods": fmt.Sprintf("items: [{status: {phase: Pending}}, {metadata: {namespace: "+
			"kube-system, uid: u, ownerReferences: [{kind: '%s'}]}, spec: {nodeName: a}, status: {%s}}]", c.owner, c.status)})
		got, err := troubledPods(t.Context(), s.asAdmin(t).admin.client, "/pods", nil)
		require.NoError(t, err)
		if c.want.Waiting == "" {
			assert.Empty(t, got, c.status)
			continue
		}
		c.want.Namespace, c.want.UID, c.want.Node = "kube-system", "u", "a"
		assert.Equal(t, []snapshot.NodePod{c.want}, got, c.status)
	}
	s := serve(t, map[string]string{"pods": "items: [{metadata: {namespace: default, ownerReferences: [{kind: Node}]}, " +
		"spec: {nodeName: a}, status: {phase: Pending}}]"})
	got, _ := troubledPods(t.Context(), s.asAdmin(t).admin.client, "/pods", nil)
	assert.False(t, got[0].System)
}

func TestEventsAreAskedOfFewPodsWithoutASandbox(t *testing.T) {
	pods := []snapshot.NodePod{{UID: "pulls", Waiting: "ErrImagePull"},
		{UID: "has", Waiting: "ContainerCreating", HasSandbox: true}}
	for i := range 15 {
		pods = append(pods, snapshot.NodePod{UID: fmt.Sprint(i), Waiting: []string{"ContainerCreating",
			"PodInitializing"}[i%2]})
	}
	s := serve(t, nil)
	s.asAdmin(t).readSandboxFailure(t.Context(), pods)
	assert.Equal(t, 10, strings.Count(s.requests(), "uid="))
	s = serve(t, map[string]string{"events": "items: [{type: Warning, message: old}, {type: Warning, message: new}]"})
	s.asAdmin(t).readSandboxFailure(t.Context(), pods)
	assert.Equal(t, "new", pods[2].SandboxFailure)

	pulls := snapshot.NodePod{}
	readEvents(&pulls, []corev1.Event{{Type: corev1.EventTypeWarning, Message: "a"}, {Reason: "Pulling"}})
	assert.Equal(t, snapshot.NodePod{HasSandbox: true}, pulls)
}

func TestANodeAsksWithItsOwnCredentials(t *testing.T) {
	const dead = "127.0.0.1:1"
	s := serve(t, map[string]string{"nodes/own": "{}", "pods": forbidden,
		"leases/own": "spec: {renewTime: '2001-01-01T00:00:00.000000Z'}"})
	alive := s.url().Host
	ask := func(server string, change func(*host.Examination)) fact.Fact[snapshot.Subject] {
		m := &host.Examination{Facts: host.Facts{Hostname: "Own"}}
		m.Access.Kubeconfig = func() (*rest.Config, error) {
			config := s.config()
			config.Host = "https://" + server
			return config, nil
		}
		change(m)
		return look(t).ownNode(t.Context(), m)
	}
	for name, c := range map[string]struct {
		server, local, endpoint string
		// failed is the server that does not answer, and working this machine's own, if that does.
		failed, working string
	}{
		"a worker":               {server: alive},
		"which is cut off":       {server: dead, failed: dead},
		"through its endpoint":   {server: alive, local: dead, endpoint: "https://" + alive},
		"which leads nowhere":    {server: dead, local: alive, endpoint: "https://" + dead, failed: dead, working: alive},
		"beside a dead server":   {server: dead, local: "127.0.0.2:1", failed: dead},
		"through its own server": {server: alive, local: alive, endpoint: "https://" + alive + "/"},
		"beside a dead endpoint": {server: alive, local: alive, endpoint: "https://" + dead, failed: dead, working: alive},
	} {
		got := ask(c.server, func(m *host.Examination) { m.State.LocalServer, m.State.Endpoint = c.local, c.endpoint }).Value
		assert.Equal(t, c.failed, map[bool]string{true: got.Server}[got.Failure != nil], name)
		assert.Equal(t, c.working, got.LocalServer, name)
		assert.Equal(t, c.server == alive, got.Lease.Value.Idle > time.Hour && got.PodsFailure.Is(fact.Forbidden), name)
	}
	assert.False(t, ask(alive, func(m *host.Examination) { m.State.Certificate.Value.Node = "other" }).Value.Lease.Asked)
	assert.True(t, ask(alive, func(m *host.Examination) {
		m.Access.ProxyFor = func(*url.URL) (*url.URL, error) { return url.Parse("http://" + dead) }
	}).Value.Failure.Has(kubejoin.CodeProxyRefused))
	assert.True(t, ask(alive, func(m *host.Examination) { m.Access.Kubeconfig = nil }).Failure.Is(fact.Unseen))
	for err, want := range map[error]fact.Kind{fs.ErrNotExist: fact.Absent, errors.New("empty"): fact.Unseen} {
		got := ask(
			alive,
			func(m *host.Examination) { m.Access.Kubeconfig = func() (*rest.Config, error) { return nil, err } },
		)
		assert.True(t, got.Failure.Is(want) && got.Value.Name == "own", got)
	}
}

func TestOnlyItsOwnRequestsSayHowFarANodeCame(t *testing.T) {
	var items []string
	for _, name := range []string{"own", "other"} {
		items = append(items, requestFor(t, name))
	}
	for node, want := range map[string]int{`{code: 404}`: 1, forbidden: 1, `{code: 401}`: 0} {
		l := serve(t, map[string]string{"own": node, "requests": "items: [" + strings.Join(items, ",") + "]"}).asAdmin(t)
		l.Given.Node = "own"
		require.NoError(t, l.Node(t.Context()))
		if got := l.s.Subject.Value.Requests; assert.Len(t, got, want, node) && want > 0 {
			assert.Equal(t, "own", got[0].Node)
		}
	}
}
