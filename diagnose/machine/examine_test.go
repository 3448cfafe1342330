//go:build linux

package machine

import (
	"context"
	"io/fs"
	"maps"
	"net/url"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/testcluster/pki"
)

// bareRuntime is a containerd without a network, images or Pods.
type bareRuntime struct {
	runtimeapi.UnimplementedRuntimeServiceServer
	runtimeapi.UnimplementedImageServiceServer
}

func (bareRuntime) Version(context.Context, *runtimeapi.VersionRequest) (*runtimeapi.VersionResponse, error) {
	return &runtimeapi.VersionResponse{RuntimeName: "containerd", RuntimeVersion: "1.7"}, nil
}

func (bareRuntime) Status(context.Context, *runtimeapi.StatusRequest) (*runtimeapi.StatusResponse, error) {
	return &runtimeapi.StatusResponse{
		Status: &runtimeapi.RuntimeStatus{Conditions: []*runtimeapi.RuntimeCondition{
			{Type: runtimeapi.RuntimeReady, Status: true}, {Type: runtimeapi.NetworkReady, Message: "no plugin"}}},
		Info: map[string]string{"config": `{"sandboxImage": "pause", "containerd": {"defaultRuntimeName": "a",
			"runtimes": {"a": {}}}}`},
	}, nil
}

func (bareRuntime) ImageStatus(
	context.Context, *runtimeapi.ImageStatusRequest,
) (*runtimeapi.ImageStatusResponse, error) {
	return &runtimeapi.ImageStatusResponse{}, nil
}

// wholeMachine has the kubelet's unit, that runtime, further files, and a systemd that shows properties.
func wholeMachine(t *testing.T, shown string, files map[string]string) (m *machine, socket string) {
	socket = "unix://" + serve(t, bareRuntime{})
	withPrograms(t, map[string]string{
		"kubeadm": "echo v1.34.3", "journalctl": `echo "$2"`,
		"kubelet": `[ $1 = --version ] && echo v1.34.3 || echo "Error: $*" >&2`,
		"systemctl": `case $1 in show) echo '` + shown + `';; show-environment) echo HTTPS_PROXY=http://proxy:1;;
			is-system-running) echo starting;; esac`,
	})
	all := map[string]string{
		dropIns + "10-kubeadm.conf": strings.Replace(kubeadmDropIn, "/usr/bin/kubelet", "kubelet", 1),
		host.FlagsFile:              "KUBELET_KUBEADM_ARGS=--container-runtime-endpoint=" + socket, "/proc/uptime": "900 1",
	}
	maps.Copy(all, files)
	return &machine{examine(all).files, []string{socket + ".absent", socket}}, socket
}

func TestAMachineBeforeItsJoin(t *testing.T) {
	m, socket := wholeMachine(t, "", map[string]string{
		"/sys/fs/cgroup/cgroup.controllers": "cpu pids\n", "/etc/kubernetes/manifests": "a file",
		"/proc/net/route":      "Iface\neth0 00000000 0A 3 0 0 0 00000000\n",
		"/proc/net/ipv6_route": "00 00 00 00 lo\n",
	})
	f := m.Examine(t.Context(), host.Query{Timeout: time.Minute, NodeName: "a.example", ControlPlane: true,
		KubeletConfig: "kind: KubeletConfiguration\nresolvConf: /absent\n", PatchesDirectory: "/absent",
		KubeletArgs: []kubelet.Arg{{Name: "v", Value: "2"}}})
	assert.Equal(t, fact.Known("--oom-score-adj=9999 --a=1 --b=2 --container-runtime-endpoint="+socket+
		" --hostname-override=a.example --v=2 --oom-score-adj=9999 --config=/dev/stdin"), f.Refusal)
	assert.Equal(t, host.Runtime{Candidates: []string{socket}, Socket: socket, Name: fact.Known("containerd 1.7"),
		Listens: true, CgroupDriver: "cgroupfs", NoNetwork: "no plugin"}, f.Runtime)
	assert.Equal(t, fact.Known("v1.34.3"), f.Kubeadm)
	assert.Equal(t, []string{"resolvConf"}, f.MissingFiles)
	assert.Equal(t, "/absent", f.BadPatch.Place)
	assert.Equal(t, []string{"IPv4"}, f.DefaultRoutes.Value)
	assert.Equal(t, host.Cgroups{V2: true, Controllers: []string{"cpu", "pids"}}, f.Cgroups.Value)
	assert.Contains(t, f.Folders, host.Folder{Path: host.Manifests,
		Flaw: host.Flaw{Place: host.Manifests, Problem: "it is a file"}})
	assert.True(t, f.State.Certificate.Absent() && !f.State.Journal.Asked && !f.State.Booting)
	proxy, err := f.Access.ProxyFor(&url.URL{Scheme: "https", Host: "cp"})
	require.NoError(t, err)
	assert.Equal(t, "proxy:1", proxy.Host)
}

func TestANodeAsItRuns(t *testing.T) {
	own := pki.New("system:node:worker-1", time.Now())
	m, _ := wholeMachine(t, "ActiveState=active\nNRestarts=0\nExecMainStartTimestampMonotonic=70000000", map[string]string{
		"/proc/uptime": "100 1", host.ConfigFile: "healthzPort: 0\nimageServiceEndpoint: unix:///dev/null/a\n",
		"/var/lib/kubelet/pki/kubelet-client-current.pem": string(own.PEM()) + string(own.KeyPEM()),
		host.Manifest("kube-apiserver"):                   "kube-apiserver.advertise-address.endpoint: '192.0.2.20:6443'",
	})
	f := m.Examine(t.Context(), host.Query{Scope: host.AsItRuns, Timeout: time.Minute})
	e := f.State
	assert.True(t, e.Running && e.Configured && !e.Booting && !e.Restarted && !e.Unhealthy, e)
	assert.Equal(t, 30*time.Second, e.Age)
	assert.Equal(t, []string{"worker-1", "192.0.2.20:6443", "kubelet\n", "pause"},
		[]string{e.Certificate.Value.Node, e.LocalServer, e.Journal.Value, f.Runtime.MissingPause})
	assert.NotEmpty(t, f.Runtime.NoImageService)
	assert.NotContains(t, f.Refusal.Value, "--config", "it reads its own")

	m.files.(fstest.MapFS)[relative(e.CertificateFile)].Data = own.PEM()
	f = m.Examine(t.Context(), host.Query{Scope: host.Briefly, Timeout: time.Minute})
	assert.True(t, f.State.Certificate.Failure.Is(fact.Unseen), "it has no key")
	assert.False(t, f.Kubeadm.Asked || f.Kubelet.Asked)
	assert.False(t, m.Examine(t.Context(), host.Query{Scope: host.Glance}).Runtime.Name.Asked)
}

func TestSystemdsReadingCounts(t *testing.T) {
	m, _ := wholeMachine(t, `LoadState=loaded
UnitFileState=disabled
Environment=A=--a=5 "B=x y"
EnvironmentFiles=/optional (ignore_errors=yes)
EnvironmentFiles=/required (ignore_errors=no)
ExecStart={ path=kubelet ; argv[]=kubelet $A --b=${B} ; ignore_errors=no ; code=(null) ; status=0 }`, nil)
	unit := m.Examine(t.Context(), host.Query{Scope: host.Glance}).Unit.Value
	assert.Equal(t, []string{"--a=5", "--b=x y"}, unit.Words)
	assert.Contains(t, unit.Flaw.Problem, "/required")
	assert.True(t, unit.Disabled)

	m.files.(fstest.MapFS)[relative(unitPath)].Mode = fs.ModeCharDevice
	assert.True(t, m.Examine(t.Context(), host.Query{Scope: host.Glance}).Unit.Value.Masked)
}

func TestAFlawIsPlacedAtItsLine(t *testing.T) {
	const own = dropIns + "20-own.conf"
	x := examine(map[string]string{own: "[Service]\nExecStartPre=/absent\nExecStartPre=/bin/sh\nEnvironment=A=/absent"})
	assert.Equal(t, own+":2", x.facts.Unit.Value.Flaw.Place)
}
