package machine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"path"
	"regexp"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/kubejoin/kubejoin/internal/fact"
)

func (x *examination) connect(socket string) error {
	name, isUnix := strings.CutPrefix(socket, "unix://")
	if !isUnix && !strings.HasPrefix(socket, "/") {
		return errors.ErrUnsupported
	}
	conn, err := (&net.Dialer{Timeout: x.Timeout}).DialContext(x.ctx, "unix", name)
	if err == nil {
		_ = conn.Close()
	}
	return err
}

func (x *examination) runtimeSocket() string {
	return x.facts.Settings.Get("containerRuntimeEndpoint", defaultSocket)
}

// serviceOf returns the usual unit of the runtime that has a socket, or "".
func serviceOf(socket string) string {
	switch {
	case strings.Contains(socket, "/containerd/containerd.sock"):
		return "containerd"
	case strings.Contains(socket, "crio"):
		return "crio"
	case strings.Contains(socket, "cri-dockerd"):
		return "cri-docker"
	}
	return ""
}

// askRuntime asks the container runtime that the kubelet would use, over CRI. It returns the folder of
// the runtime's images, or "".
func (x *examination) askRuntime() (imageFolder string) {
	r := &x.facts.Runtime
	r.Socket = x.runtimeSocket()
	if socket := x.facts.Settings.Get("imageServiceEndpoint", ""); strings.HasPrefix(socket, "unix://") {
		if err := x.connect(socket); err != nil && !errors.Is(err, fs.ErrPermission) {
			r.NoImageService = err.Error()
		}
	}
	conn, err := x.dialRuntime(r.Socket)
	if err != nil {
		r.Name = fact.Of("", err)
	} else {
		imageFolder = x.askOverCRI(conn)
		_ = conn.Close()
	}
	x.readLastWords()
	if !r.Name.OK() && r.Service == "containerd" && x.exists("/var/lib/containerd") { // a full disk may be why
		return "/var/lib/containerd"
	}
	return imageFolder
}

func (x *examination) askOverCRI(conn *grpc.ClientConn) (imageFolder string) {
	r := &x.facts.Runtime
	client, images := runtimeapi.NewRuntimeServiceClient(conn), runtimeapi.NewImageServiceClient(conn)
	version, err := client.Version(x.ctx, &runtimeapi.VersionRequest{})
	r.Name = fact.Of(version.GetRuntimeName()+" "+version.GetRuntimeVersion(), err)
	r.Hangs = status.Code(err) == codes.DeadlineExceeded
	r.Listens = !r.Hangs
	if err != nil {
		return ""
	}
	config := x.readRuntimeStatus(client)
	if program := config.program(); path.IsAbs(program) && x.isAbsent(program) {
		r.MissingProgram = program
	}
	usage, _ := images.ImageFsInfo(x.ctx, &runtimeapi.ImageFsInfoRequest{})
	for _, fileSystem := range usage.GetImageFilesystems() {
		imageFolder = fileSystem.GetFsId().GetMountpoint()
	}
	if x.predicts() {
		return imageFolder
	}
	if name := config.SandboxImage; name != "" {
		image, err := images.ImageStatus(x.ctx, &runtimeapi.ImageStatusRequest{Image: &runtimeapi.ImageSpec{Image: name}})
		if err == nil && image.GetImage() == nil {
			r.MissingPause = name
		}
	}
	sandboxes := x.readPods(x.ctx, client)
	x.readNetwork(config)
	x.readNamedPlugins()
	x.readLeases(sandboxes)
	return imageFolder
}

func (x *examination) dialRuntime(socket string) (*grpc.ClientConn, error) {
	if err := x.connect(socket); err != nil { // whose error says more than that of gRPC
		return nil, err
	}
	return grpc.NewClient("unix://"+strings.TrimPrefix(socket, "unix://"), grpc.WithNoProxy(),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUnaryInterceptor(x.askTwice))
}

// askTwice gives each request its own time, and repeats one that runs out of it. One timeout proves
// nothing on a busy machine.
func (x *examination) askTwice(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn,
	invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	ask := func() error {
		ctx, cancel := context.WithTimeout(ctx, x.Timeout)
		defer cancel()
		return invoke(ctx, method, request, reply, conn, options...)
	}
	if err := ask(); status.Code(err) != codes.DeadlineExceeded {
		return err
	}
	return ask()
}

// readRuntimeStatus takes the runtime's conditions and its cgroup driver. It returns what containerd shows
// of its configuration, which is zero for other runtimes.
func (x *examination) readRuntimeStatus(client runtimeapi.RuntimeServiceClient) (config containerdConfig) {
	r := &x.facts.Runtime
	if told, _ := client.RuntimeConfig(x.ctx, &runtimeapi.RuntimeConfigRequest{}); told.GetLinux() != nil {
		r.CgroupDriver, r.TellsKubelet = strings.ToLower(told.GetLinux().GetCgroupDriver().String()), true
	}
	state, err := client.Status(x.ctx, &runtimeapi.StatusRequest{Verbose: true})
	if err != nil {
		r.NotReady = err.Error()
	}
	for _, c := range state.GetStatus().GetConditions() {
		said := cmp.Or(c.GetMessage(), c.GetReason(), "no reason is given")
		switch {
		case c.GetStatus():
		case c.GetType() == runtimeapi.RuntimeReady:
			r.NotReady = said
		case c.GetType() == runtimeapi.NetworkReady:
			r.NoNetwork = said
		}
	}
	_ = json.Unmarshal([]byte(state.GetInfo()["config"]), &config) // other runtimes show other things
	r.CgroupDriver = cmp.Or(r.CgroupDriver, config.driver())
	return config
}

// containerdConfig is what containerd shows of its configuration.
type containerdConfig struct {
	SystemdCgroup bool
	SandboxImage  string
	Containerd    struct {
		DefaultRuntimeName string
		Runtimes           map[string]struct {
			Options struct {
				SystemdCgroup bool
				BinaryName    string
			}
		}
	}
	CNI struct {
		BinDir, ConfDir     string
		BinDirs             []string
		UseInternalLoopback bool
	}
}

// program returns the one that runs containers, if the configuration names it.
func (c containerdConfig) program() string {
	return c.Containerd.Runtimes[c.Containerd.DefaultRuntimeName].Options.BinaryName
}

func (c containerdConfig) driver() string {
	switch used, known := c.Containerd.Runtimes[c.Containerd.DefaultRuntimeName]; {
	case !known:
		return ""
	case used.Options.SystemdCgroup || c.SystemdCgroup:
		return "systemd"
	}
	return "cgroupfs"
}

var runtimeFailed = regexp.MustCompile(
	`(?m)(?:level=fatal |\]: containerd: |^containerd: |msg="failed to load plugin).*|starting containerd|Starting CRI-O`)

// readLastWords finds what a runtime that does not work says of that.
func (x *examination) readLastWords() {
	r := &x.facts.Runtime
	r.Service = serviceOf(r.Socket)
	if r.Name.OK() || r.Service == "" {
		return
	}
	log, _ := x.journal(r.Service)
	for _, said := range runtimeFailed.FindAllString(log.within(24*time.Hour), -1) {
		hasExited := !r.Listens && !strings.Contains(said, "failed to load plugin")
		isFirstOfCRI := r.Said == "" && strings.Contains(said, ".cri")
		switch {
		case strings.HasPrefix(strings.ToLower(said), "starting"):
			r.Said = ""
		case hasExited, isFirstOfCRI:
			r.Said = strings.TrimPrefix(said, "]: ")
		}
	}
	if r.Service == "containerd" && !r.Listens && r.Said == "" {
		if out, err := x.run("", "containerd", "config", "dump"); err != nil {
			r.Said = strings.TrimSpace(out.Stderr)
		}
	}
}
