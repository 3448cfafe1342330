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
	"slices"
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

// askRuntime asks the container runtime that the kubelet would use, over CRI.
func (x *examination) askRuntime() {
	r := &x.facts.Runtime
	r.Socket = x.facts.Settings.Get("containerRuntimeEndpoint", defaultSocket)
	defer x.readLastWords()
	if socket := x.facts.Settings.Get("imageServiceEndpoint", ""); strings.HasPrefix(socket, "unix://") {
		if err := x.connect(socket); err != nil && !errors.Is(err, fs.ErrPermission) {
			r.NoImageService = err.Error()
		}
	}
	conn, err := x.dialRuntime(r.Socket)
	if err != nil {
		r.Name = fact.Of("", err)
		return
	}
	defer func() { _ = conn.Close() }()

	client := runtimeapi.NewRuntimeServiceClient(conn)
	version, err := client.Version(x.ctx, &runtimeapi.VersionRequest{})
	r.Name = fact.Of(version.GetRuntimeName()+" "+version.GetRuntimeVersion(), err)
	r.Hangs = status.Code(err) == codes.DeadlineExceeded
	r.Listens = !r.Hangs
	if err != nil {
		return
	}
	config := x.readRuntimeStatus(client)
	if x.predicts() {
		return
	}
	if name := config.SandboxImage; name != "" {
		image, err := runtimeapi.NewImageServiceClient(conn).ImageStatus(x.ctx,
			&runtimeapi.ImageStatusRequest{Image: &runtimeapi.ImageSpec{Image: name}})
		if err == nil && image.GetImage() == nil {
			r.MissingPause = name
		}
	}
	x.readNetwork(config)
	x.readPods(x.ctx, client)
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
		Runtimes           map[string]struct{ Options struct{ SystemdCgroup bool } }
	}
	CNI struct {
		BinDir, ConfDir     string
		BinDirs             []string
		UseInternalLoopback bool
	}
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

// readNetwork holds the CNI configuration that containerd uses, which is the first, against its programs.
func (x *examination) readNetwork(c containerdConfig) {
	files := slices.DeleteFunc(x.list(c.CNI.ConfDir, ""), func(name string) bool {
		return !slices.Contains([]string{".conf", ".conflist", ".json"}, path.Ext(name))
	})
	folders := slices.DeleteFunc(append(c.CNI.BinDirs, c.CNI.BinDir), func(name string) bool { return name == "" })
	if c.CNI.ConfDir == "" || len(files) == 0 || len(folders) == 0 {
		return
	}
	type plugin struct {
		Type    string
		IPAM    struct{ Type string }
		Plugins []plugin
	}
	var list plugin
	text, _ := x.read(files[0])
	_ = json.Unmarshal([]byte(text), &list) // of a file that does not parse, the runtime says so itself
	if !c.CNI.UseInternalLoopback {
		list.Plugins = append(list.Plugins, plugin{Type: "loopback"})
	}
	r := &x.facts.Runtime
	r.CNIFile, r.CNIFolder = files[0], folders[0]
	for _, p := range append(list.Plugins, list) {
		for _, name := range []string{p.Type, p.IPAM.Type} {
			if name != "" && !slices.ContainsFunc(folders, func(dir string) bool {
				info, err := x.stat(path.Join(dir, name))
				return errors.Is(err, fs.ErrPermission) || err == nil && info.Mode()&0o111 != 0
			}) {
				r.MissingPlugins = append(r.MissingPlugins, name)
			}
		}
	}
}

var runtimeFailed = regexp.MustCompile(
	`(?m)(?:level=fatal |\]: containerd: |^containerd: |msg="failed to load plugin).*|starting containerd|Starting CRI-O`)

// readLastWords finds what a runtime that does not work says of that.
func (x *examination) readLastWords() {
	r := &x.facts.Runtime
	for part, unit := range map[string]string{"/containerd/containerd.sock": "containerd", "crio": "crio",
		"cri-dockerd": "cri-docker"} {
		if strings.Contains(r.Socket, part) {
			r.Service = unit
		}
	}
	if r.Name.OK() || r.Service == "" {
		return
	}
	text, _ := x.journal(r.Service, 24*time.Hour)
	for _, said := range runtimeFailed.FindAllString(text, -1) {
		if strings.HasPrefix(strings.ToLower(said), "starting") {
			r.Said = ""
		} else if !r.Listens && !strings.Contains(said, "failed to load plugin") || r.Said == "" &&
			strings.Contains(said, ".cri") {
			r.Said = strings.TrimPrefix(said, "]: ")
		}
	}
	if r.Service == "containerd" && !r.Listens && r.Said == "" {
		if out, err := x.run("", "containerd", "config", "dump"); err != nil {
			r.Said = strings.TrimSpace(out.Stderr)
		}
	}
}
