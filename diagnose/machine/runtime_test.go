//go:build linux

package machine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
)

// answering is a runtime with answers of the test's choice, and every image.
type answering struct {
	bareRuntime
	linux  *runtimeapi.LinuxRuntimeConfiguration
	status *runtimeapi.StatusResponse
}

func (a answering) RuntimeConfig(context.Context, *runtimeapi.RuntimeConfigRequest) (*runtimeapi.RuntimeConfigResponse,
	error) {
	return &runtimeapi.RuntimeConfigResponse{Linux: a.linux}, nil
}

func (a answering) Status(context.Context, *runtimeapi.StatusRequest) (*runtimeapi.StatusResponse, error) {
	if a.status == nil {
		return nil, errors.New("it is starting")
	}
	return a.status, nil
}

func (answering) ImageStatus(_ context.Context, r *runtimeapi.ImageStatusRequest) (*runtimeapi.ImageStatusResponse,
	error) {
	return &runtimeapi.ImageStatusResponse{Image: map[string]*runtimeapi.Image{"pause": {}}[r.GetImage().GetImage()]}, nil
}

// listen returns a socket with a short path.
func listen(t *testing.T) net.Listener {
	dir, err := os.MkdirTemp("", "") //nolint:usetesting // that path is too long
	require.NoError(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", dir+"/s")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close(); _ = os.RemoveAll(dir) })
	return listener
}

func serve(t *testing.T, runtime interface {
	runtimeapi.RuntimeServiceServer
	runtimeapi.ImageServiceServer
}) (path string) {
	listener, server := listen(t), grpc.NewServer()
	if runtime != nil {
		runtimeapi.RegisterRuntimeServiceServer(server, runtime)
		runtimeapi.RegisterImageServiceServer(server, runtime)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func TestWhatARuntimeAnswers(t *testing.T) {
	ask := func(socket string, timeout time.Duration) host.Runtime {
		x := withPrograms(t, map[string]string{"journalctl": "echo level=fatal a"})
		x.put("/net.d/a.conf", `{"type": "sh"}`)
		x.Scope, x.Timeout = host.AsItRuns, timeout
		x.facts.Settings = kubelet.Settings{"containerRuntimeEndpoint": {Value: socket},
			"imageServiceEndpoint": {Value: "tcp://a"}}
		x.askRuntime()
		return x.facts.Runtime
	}
	status := func(config string, conditions ...*runtimeapi.RuntimeCondition) *runtimeapi.StatusResponse {
		return &runtimeapi.StatusResponse{Status: &runtimeapi.RuntimeStatus{Conditions: conditions},
			Info: map[string]string{"config": config}}
	}
	for name, c := range map[string]struct {
		runtime answering
		want    host.Runtime
	}{
		"CRI-O": {answering{linux: &runtimeapi.LinuxRuntimeConfiguration{}, status: status("",
			&runtimeapi.RuntimeCondition{Type: runtimeapi.NetworkReady, Status: true},
			&runtimeapi.RuntimeCondition{Type: "Other"})},
			host.Runtime{CgroupDriver: "systemd", TellsKubelet: true}},
		"not ready": {answering{status: status("", &runtimeapi.RuntimeCondition{Type: runtimeapi.RuntimeReady,
			Reason: "Down"})},
			host.Runtime{NotReady: "Down"}},
		"no status": {answering{}, host.Runtime{NotReady: "rpc error: code = Unknown desc = it is starting"}},
		"containerd": {answering{status: status(`{"sandboxImage": "pause", "systemdCgroup": true, "containerd": {"runtimes":
			{"": {}}}, "cni": {"confDir": "/net.d", "binDirs": ["/bin"], "useInternalLoopback": true}}`)},
			host.Runtime{CgroupDriver: "systemd", CNIFile: "/net.d/a.conf", CNIFolder: "/bin", MissingPlugins: []string{"sh"}}},
		"no folder of programs": {answering{status: status(`{"cni": {"confDir": "/net.d"}}`)}, host.Runtime{}},
		"no network":            {answering{status: status(`{"cni": {"confDir": "/a", "binDir": "/bin"}}`)}, host.Runtime{}},
	} {
		got := ask(serve(t, c.runtime), time.Minute)
		assert.NotNil(t, got.Containers.Failure, "%s lists none", name)
		c.want.Socket, c.want.Name, c.want.Listens, c.want.Containers = got.Socket, fact.Known("containerd 1.7"), true,
			got.Containers
		assert.Equal(t, c.want, got, name)
	}
	for socket, want := range map[string][]bool{serve(t, nil): {true, false}, "/absent": {false, false},
		"tcp://a:1": {false, false}} {
		got := ask(socket, time.Minute)
		assert.Equal(t, want, []bool{got.Listens, got.Hangs}, socket)
		assert.True(t, !got.Name.OK() && got.Said == "", socket)
	}
	got := ask(listen(t).Addr().String(), time.Second/2)
	assert.True(t, got.Hangs && !got.Listens, got)
	assert.Equal(t, "level=fatal a", ask("/absent/crio.sock", time.Minute).Said)
}

func TestWhichOfARuntimesLinesIsItsCause(t *testing.T) {
	const ofCRI, ofOther = `msg="failed to load plugin io.containerd.grpc.v1.cri" `, `msg="failed to load plugin zfs"` +
		"\n"
	for name, c := range map[string]struct {
		runtime       host.Runtime
		journal, want string
	}{
		"the last fatal one":         {host.Runtime{}, "level=fatal a\nlevel=fatal b\n" + ofOther, "level=fatal b"},
		"none from before a start":   {host.Runtime{Socket: "crio"}, "level=fatal a\nStarting CRI-O", ""},
		"or else its configuration":  {host.Runtime{}, ofOther, "bad TOML"},
		"which is only containerd's": {host.Runtime{Socket: "crio"}, "", ""},
		"of one that listens, the first": {host.Runtime{Listens: true}, "level=fatal a\n" + ofOther + ofCRI + "1\n" + ofCRI +
			"2", ofCRI + "1"},
		"or none":                {host.Runtime{Listens: true}, "", ""},
		"none of one that works": {host.Runtime{Name: fact.Known("a")}, "level=fatal a", ""},
	} {
		x := withPrograms(t, map[string]string{"journalctl": "echo '" + c.journal + "'",
			"containerd": "echo bad TOML >&2; exit 1"})
		if x.facts.Runtime = c.runtime; c.runtime.Socket == "" {
			x.facts.Runtime.Socket = defaultSocket
		}
		x.readLastWords()
		assert.Equal(t, c.want, x.facts.Runtime.Said, name)
	}
}

func TestWhichPodsAreANodesOwn(t *testing.T) {
	const failed = `"Error syncing pod, skipping" err="ErrImagePull" pod="kube-system/a"`
	x := withPrograms(t, map[string]string{"journalctl": "echo '" + failed + "'"})
	runtime := &cri{log: filepath.Join(t.TempDir(), "0.log")}
	require.NoError(t, os.WriteFile(runtime.log, []byte("first\nlast\n"), 0o600))
	for _, pod := range []string{"etcd-a", "calico-typha-a", "calico-node-old", "flannel-a"} {
		runtime.add("kube-system", pod, "", 1)
	}
	runtime.sandboxes[0].Annotations = map[string]string{"kubernetes.io/config.source": "file"}
	runtime.sandboxes[2].State = runtimeapi.PodSandboxState_SANDBOX_NOTREADY
	runtime.containers[3].State = runtimeapi.ContainerState_CONTAINER_RUNNING
	x.files = os.DirFS("/")
	x.kubeletLog, _ = x.journal("kubelet")
	x.readPods(t.Context(), runtime)
	var got []string
	for _, c := range x.facts.Runtime.Containers.Value {
		got = append(got, fmt.Sprintf("%s %t %d %q", c.Pod, c.Running, c.Exit, c.Log))
	}
	assert.ElementsMatch(t, []string{`etcd-a false 1 "first\nlast\n"`, `calico-typha-a false 1 "first\nlast\n"`,
		`flannel-a true 0 ""`}, got)
	assert.Equal(t, []string{failed}, x.facts.Runtime.Failures)
	assert.Empty(t, x.tail("/dev/zero")+x.tail("/absent"))
}

// A line from before the last thing that started may be of a fault that is mended.
func TestPodsFailOnlySinceTheLastStart(t *testing.T) {
	for name, change := range map[string]func(*cri, int64){
		"a sandbox": func(c *cri, at int64) { c.sandboxes[0].CreatedAt = at },
		"a container": func(c *cri, at int64) {
			c.containers[0].CreatedAt, c.containers[0].State = at, runtimeapi.ContainerState_CONTAINER_RUNNING
		},
	} {
		start := time.Now().Add(time.Hour) // so that no time in this test matters
		x := withPrograms(t, map[string]string{"journalctl": fmt.Sprintf(
			`echo '%d.0 a kubelet[1]: "Error syncing pod, skipping" err="ErrImagePull" pod="kube-system/a"'`,
			time.Now().Unix(),
		)})
		x.facts.State.Age = time.Hour
		runtime := &cri{}
		runtime.add("kube-system", "flannel-a", "", 1)
		change(runtime, start.UnixNano())
		x.kubeletLog, _ = x.journal("kubelet")
		x.readPods(t.Context(), runtime)
		assert.Empty(t, x.facts.Runtime.Failures, name)
	}
}

func TestACRIRequestThatTimesOutIsMadeAgain(t *testing.T) {
	for timeouts, want := range map[int]codes.Code{1: codes.OK, 2: codes.DeadlineExceeded} {
		synctest.Test(t, func(t *testing.T) {
			x, tries := &examination{Query: host.Query{Timeout: time.Second}}, 0
			err := x.askTwice(t.Context(), "Version", nil, nil, nil,
				func(ctx context.Context, _ string, _, _ any, _ *grpc.ClientConn, _ ...grpc.CallOption) error {
					if tries++; tries > timeouts {
						return ctx.Err()
					}
					<-ctx.Done()
					return status.FromContextError(ctx.Err()).Err()
				})
			assert.Equal(t, want, status.Code(err))
		})
	}
}
