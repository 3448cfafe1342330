package machine

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/testcluster/pki"
)

// withPrograms examines files, with scripts as the only programs.
func withPrograms(t *testing.T, scripts map[string]string) *examination {
	dir := t.TempDir()
	for name, script := range scripts {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o700))
	}
	t.Setenv("PATH", dir)
	x := examine(nil)
	x.ctx, x.facts.Unit.Value.Program = t.Context(), "kubelet"
	return x
}

func TestTheKubeletIsAlwaysStopped(t *testing.T) {
	const (
		failed = `echo 'E0102 run.go:72] "command failed" err="%s"' >&2; exit 1`
		ours   = "failed to validate kubelet configuration, error: invalid configuration: oomScoreAdj (--oom-score-adj) " +
			"9999 must be between -1000 and 1000, inclusive"
	)
	for name, c := range map[string]struct {
		version, said string
		words         []string
		refusal, at   string
		isSkip        bool
	}{
		"it accepts": {version: "v1.34.3", said: ours, words: []string{"--a", "--", "b"}},
		"it refuses": {version: "v1.34.3", said: "unknown flag: --a", refusal: "unknown flag: --a"},
		"a stray word": {version: "v1.34.3", said: "unknown command b", words: []string{"--a", "b"},
			refusal: "unknown command b", at: "2"},
		"an absent file": {version: "v1.34.3", said: "open /b: no such file", words: []string{"--config=/b"},
			refusal: "open /b: no such file", at: "1"},
		"a newer one without our flag": {version: "v1.99.0", said: "it was started", isSkip: true},
	} {
		x := withPrograms(t, map[string]string{"kubelet": `case " $* " in " --version ") echo ` + c.version + `; exit;;
			" --help ") exit;; " --oom-score-adj=9999 "*"--oom-score-adj=9999 "*) ;; *) echo 'Error: it runs'; exit;; esac
			` + strings.Replace(failed, "%s", c.said, 1)})
		x.facts.Unit.Value.Words, x.facts.Unit.Value.Sources = c.words, []string{"1", "2", "3"}[:len(c.words)]
		x.askKubelet(nil)
		assert.Equal(t, c.isSkip, !x.facts.Refusal.OK(), name)
		assert.Equal(t, []string{c.refusal, c.at}, []string{x.facts.Refusal.Value, x.facts.RefusedWord}, name)
	}
	x := withPrograms(t, map[string]string{"kubelet": "echo exec format error >&2; exit 126"})
	x.askKubelet(nil)
	assert.True(t, x.facts.Kubelet.Failure.Is(fact.Refused))
}

func TestKubeadmGetsItsJoinThroughAPipe(t *testing.T) {
	const passed = "error execution phase preflight: couldn't validate the identity of the API Server: timed out"
	for said, want := range map[string]map[string]string{
		passed: {},
		"[preflight] Some fatal errors occurred:\n\t[ERROR Swap]: a\nb\n\t[ERROR Swap]: c\n\t[ERROR CRI]: d\n[preflight] e": {
			"Swap": "a b; c", "CRI": "d"},
		"W0102 a\nerror: the moon is full\nTo see the stack trace": {"": "the moon is full"},
	} {
		x := withPrograms(t, map[string]string{"kubeadm": `[ $1 = join ] || { echo v1.34.3; exit; }
			[ "$*" = "join phase preflight --config /dev/stdin" ] || exit 0
			while IFS= read -r line; do printf '%s\n' "$line" >&2; done; exit 1`})
		x.Preflight = func(string) ([]byte, error) { return []byte(said + "\n"), nil }
		x.askKubeadm()
		assert.Equal(t, fact.Known(want), x.facts.Preflight, said)
	}
}

func TestWhatSystemdSaysOfTheUnit(t *testing.T) {
	for shown, want := range map[string]string{
		"LoadState=loaded": "",
		"LoadState=bad-setting\nLoadError=a bad line":                         "a bad line",
		"LoadState=loaded\nRequires=docker.service":                           "docker.service",
		"LoadState=loaded\nExecMainStatus=203":                                "203",
		"LoadState=loaded\nExecMainStatus=255":                                "",
		"LoadState=loaded\nConditionResult=no\nConditionTimestampMonotonic=7": "condition",
		"LoadState=loaded\nConditionResult=no\nConditionTimestampMonotonic=0": "",
		"LoadState=bad-setting\nNeedDaemonReload=yes":                         "",

		"LoadState=loaded\nExecStartPre={ path=/bin/sh ; argv[]=a ; ignore_errors=no ; code=exited ; status=3 }": "status 3",
	} {
		x := withPrograms(t, map[string]string{"systemctl": `case "$*" in
			*kubelet.service) echo '` + shown + `';; *docker.service) printf 'Id=docker.service\nLoadState=not-found\n';; esac`})
		problem := x.readUnit(x.show(unitName)[0], nil).Value.Flaw.Problem
		assert.Equal(t, want == "", problem == "", "%s: %s", shown, problem)
		assert.Contains(t, problem, want)
	}
}

func TestARuntimesLastWordsAreOfItsLatestStart(t *testing.T) {
	const broken, started = "a[1]: containerd: failed to load TOML\n", "starting containerd\n"
	for journal, want := range map[string]string{
		started + broken: "containerd: failed to load TOML",
		broken + started: "",
	} {
		x := withPrograms(t, map[string]string{"journalctl": "echo '" + journal + "'"})
		x.facts.Runtime.Socket = defaultSocket
		x.readLastWords()
		assert.Equal(t, want, x.facts.Runtime.Said)
	}
}

func TestOnlyTheFirstNetworkCounts(t *testing.T) {
	x := &examination{files: fstest.MapFS{
		"net.d/05-a.bak": {Data: []byte(`{"type": "old"}`)},
		"net.d/10-a.conflist": {Data: []byte(`{"plugins": [{"type": "bridge", "ipam": {"type": "host-local"}}, {"type": ` +
			`"ptp"}]}`)},
		"net.d/20-b.conf": {Data: []byte(`{"type": "other"}`)},
		"bin/bridge":      {Mode: 0o755}, "bin/ptp": {Mode: 0o644},
	}}
	var config containerdConfig
	config.CNI.ConfDir, config.CNI.BinDir = "/net.d", "/bin"
	x.readNetwork(config)
	assert.ElementsMatch(t, []string{"host-local", "ptp", "loopback"}, x.facts.Runtime.MissingPlugins)
}

func TestFoldersThatCannotBeMade(t *testing.T) {
	x := &examination{files: fstest.MapFS{"a/link": {Mode: fs.ModeSymlink, Data: []byte("absent")}, "a/file": {}}}
	for name, place := range map[string]string{"/a/link/pki": "/a/link", "/a/file": "/a/file", "/new/pki": ""} {
		flaw := x.folder(name).Flaw
		assert.True(t, flaw.Place == place || place == "" && flaw.Place == "/", "%s: %v", name, flaw) // / may be read-only
		assert.Equal(t, name == "/a/file", flaw.Problem == "it is a file", flaw)
	}
}

func TestWhatKubeadmHasLeft(t *testing.T) {
	x := examine(map[string]string{
		host.CACert: "", "/etc/kubernetes/pki/apiserver.crt": "theirs",
		"/etc/kubernetes/pki/apiserver-kubelet-client.crt": "ours",
		"/proc/uptime": "900.5 1", "/proc/7/cmdline": "kubeadm\x00join\x00phase\x00preflight\x00",
		"/proc/7/stat": strings.Repeat("1 ", 30),
	})
	x.ControlPlane, x.IsOfCluster = true, func(pem []byte) bool { return string(pem) == "ours" }
	x.readState(properties{"ActiveState": {"activating"}})
	e := x.facts.State
	assert.Equal(t, []string{host.CACert}, e.Files.Value)
	assert.Equal(t, []string{"/etc/kubernetes/pki/apiserver.crt"}, e.Foreign)
	assert.False(t, e.Running || e.Joining || e.Configured)

	x.files.(fstest.MapFS)["proc/7/cmdline"].Data = []byte("/usr/bin/kubeadm\x00-v\x005\x00init\x00")
	x.readState(properties{"ActiveState": {"active"}, "NRestarts": {"3"},
		"ExecMainStartTimestampMonotonic": {"899000000"}})
	assert.True(t, x.facts.State.Running && x.facts.State.Joining && x.facts.State.Restarted)
}

func TestAControlPlanesOwnAddresses(t *testing.T) {
	ca, server := pki.New("", time.Now()), func(url string) string {
		return "clusters: [{cluster: {server: " + url + "}}]"
	}
	x := examine(map[string]string{host.AdminConf: server("https://lb"), host.KubeletConf: server("https://other"),
		host.Manifest("kube-apiserver"): "kube-apiserver.advertise-address.endpoint: '192.0.2.1:6443'",
		host.Manifest("etcd"):           "- --cert-file=/a.crt", "/a.crt": string(ca.PEM())})
	x.readState(nil)
	assert.Equal(t, "https://lb", x.facts.State.Endpoint)
	assert.Equal(t, "192.0.2.1:6443", x.facts.State.LocalServer)
	assert.Contains(t, x.facts.State.Expiries, "/a.crt")
}

func TestTheCertificatesThatManifestsName(t *testing.T) {
	ca := pki.New("", time.Now())
	x := examine(map[string]string{"/a.crt": string(ca.PEM()), "/b.crt": string(ca.PEM()), "/c.crt": ""})
	assert.Equal(t, map[string]time.Time{"/a.crt": ca.Certificate.NotAfter},
		x.expiries("- '--tls-cert-file=/a.crt'\n# - --cert-file=/b.crt\n- --etcd-certfile=/c.crt\n- --client-ca-file=/b.crt"))
}

func TestTheKernelsTables(t *testing.T) {
	x := examine(map[string]string{
		"/proc/swaps":    "Filename Type Size Used Priority\n/swap.img file 1 0 -2\n",
		"/proc/net/tcp":  "sl local remote st\n0: 0100007F:2808 00000000:0000 0A\n1: 0100007F:280A 0100007F:0016 01\n",
		"/proc/net/tcp6": "sl local remote st\n0: 00:192B 00:0000 0A\n",
		"/proc/cgroups":  "#name hierarchy count enabled\ncpu 1 1 1\nmemory 0 1 0\n",
	})
	x.readKernel()
	assert.Equal(t, []string{"/swap.img"}, x.facts.Swap.Value)
	assert.Equal(t, []int{10248, 6443}, x.facts.Ports.Value)
	assert.Equal(t, host.Cgroups{Controllers: []string{"cpu"}}, x.facts.Cgroups.Value)
}

// cri is a runtime with one ready sandbox for each Pod, of which every container has exited with 1.
type cri struct {
	runtimeapi.RuntimeServiceClient
	sandboxes  []*runtimeapi.PodSandbox
	containers []*runtimeapi.Container
	log        string
}

func (c *cri) add(namespace, pod, label string, attempts uint32) {
	c.sandboxes = append(c.sandboxes, &runtimeapi.PodSandbox{
		Id: pod, Metadata: &runtimeapi.PodSandboxMetadata{Namespace: namespace, Name: pod},
		Labels: map[string]string{label: "1"},
	})
	for i := range attempts {
		c.containers = append(c.containers, &runtimeapi.Container{
			PodSandboxId: pod, CreatedAt: int64(i), Metadata: &runtimeapi.ContainerMetadata{Name: "main", Attempt: i},
		})
	}
}

func (c *cri) ListPodSandbox(
	context.Context, *runtimeapi.ListPodSandboxRequest, ...grpc.CallOption,
) (*runtimeapi.ListPodSandboxResponse, error) {
	return &runtimeapi.ListPodSandboxResponse{Items: c.sandboxes}, nil
}

func (c *cri) ListContainers(
	context.Context, *runtimeapi.ListContainersRequest, ...grpc.CallOption,
) (*runtimeapi.ListContainersResponse, error) {
	return &runtimeapi.ListContainersResponse{Containers: c.containers}, nil
}

func (c *cri) ContainerStatus(
	context.Context, *runtimeapi.ContainerStatusRequest, ...grpc.CallOption,
) (*runtimeapi.ContainerStatusResponse, error) {
	return &runtimeapi.ContainerStatusResponse{Status: &runtimeapi.ContainerStatus{ExitCode: 1, LogPath: c.log}}, nil
}

func TestOnlyTheLatestContainersOfANodesOwnPodsCount(t *testing.T) {
	const failed = `"Error syncing pod, skipping" err="failed with %s" pod="default/%s"`
	ofSandbox := fmt.Sprintf(failed, "CreatePodSandboxError", "a")
	x := withPrograms(t, map[string]string{
		"journalctl": "echo '" + ofSandbox + "\n" + fmt.Sprintf(failed, "ErrImagePull", "b") + "'",
	})
	runtime := &cri{log: filepath.Join(t.TempDir(), "0.log")}
	require.NoError(t, os.WriteFile(runtime.log, bytes.Repeat([]byte("2026-01-02T03:04:05Z stderr F oops\n"), 999), 0o600))
	runtime.add("kube-system", "kube-proxy-a", "pod-template-generation", 3)
	runtime.add("kube-system", "coredns-a", "pod-template-hash", 1)
	runtime.add("default", "agent-a", "pod-template-generation", 1)
	x.files = os.DirFS("/")
	x.kubeletLog, _ = x.journal("kubelet")
	x.readPods(t.Context(), runtime)
	containers := x.facts.Runtime.Containers.Value
	require.Len(t, containers, 1)
	assert.Equal(t, []int{2, 1}, []int{containers[0].Attempt, containers[0].Exit})
	assert.Regexp(t, `\A(oops\n){100,300}\z`, containers[0].Log)
	assert.Equal(t, []string{ofSandbox}, x.facts.Runtime.Failures)
}

func TestTheKubeletsHealth(t *testing.T) {
	for name, c := range map[string]struct {
		handler   http.HandlerFunc
		timeout   time.Duration
		unhealthy bool
	}{
		"it answers": {func(http.ResponseWriter, *http.Request) {}, time.Minute, false},
		"it fails":   {func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "syncloop", 500) }, time.Minute, true},
		"it hangs":   {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, time.Millisecond, true},
	} {
		server, x := httptest.NewServer(c.handler), withPrograms(t, nil)
		x.Scope, x.Timeout, x.facts.State.Running = host.AsItRuns, c.timeout, true
		x.facts.Settings = kubelet.Settings{"healthzPort": {Value: server.URL[strings.LastIndex(server.URL, ":")+1:]}}
		x.askHealth()
		server.Close()
		assert.Equal(t, c.unhealthy, x.facts.State.Unhealthy, name)
	}
}
