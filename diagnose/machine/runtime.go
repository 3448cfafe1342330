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

func (x *examination) askRuntime() {
	r := &x.facts.Runtime
	r.Socket = x.facts.Settings.Get("containerRuntimeEndpoint", defaultSocket)
	defer x.readLastWords()
	if socket := x.facts.Settings.Get("imageServiceEndpoint", ""); strings.HasPrefix(socket, "unix://") {
		if err := x.connect(socket); err != nil && !errors.Is(err, fs.ErrPermission) {
			r.NoImageService = err.Error()
		}
	}
	if r.Name = fact.Of("", x.connect(r.Socket)); !r.Name.OK() {
		return
	}
	conn, err := grpc.NewClient("unix://"+strings.TrimPrefix(r.Socket, "unix://"),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if r.Name = fact.Of("", err); err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	ctx, cancel := context.WithTimeout(x.ctx, x.Timeout)
	defer cancel()
	client := runtimeapi.NewRuntimeServiceClient(conn)
	version, err := client.Version(ctx, &runtimeapi.VersionRequest{})
	r.Name = fact.Of(version.GetRuntimeName()+" "+version.GetRuntimeVersion(), err)
	r.Hangs = status.Code(err) == codes.DeadlineExceeded
	if r.Listens = !r.Hangs; err != nil {
		return
	}
	if config, err := client.RuntimeConfig(ctx, &runtimeapi.RuntimeConfigRequest{}); err == nil &&
		config.GetLinux() != nil {
		r.CgroupDriver, r.TellsKubelet = strings.ToLower(config.GetLinux().GetCgroupDriver().String()), true
	}
	state, err := client.Status(ctx, &runtimeapi.StatusRequest{Verbose: true})
	if err != nil {
		r.NotReady = err.Error()
	}
	for _, c := range state.GetStatus().GetConditions() {
		said := cmp.Or(c.GetMessage(), c.GetReason(), "no reason is given")
		if !c.GetStatus() && c.GetType() == runtimeapi.RuntimeReady {
			r.NotReady = said
		} else if !c.GetStatus() && c.GetType() == runtimeapi.NetworkReady {
			r.NoNetwork = said
		}
	}
	var config containerdConfig
	_ = json.Unmarshal([]byte(state.GetInfo()["config"]), &config) // other runtimes show other things
	if r.CgroupDriver = cmp.Or(r.CgroupDriver, config.driver()); x.predicts() {
		return
	}
	if name := config.SandboxImage; name != "" {
		image, err := runtimeapi.NewImageServiceClient(conn).ImageStatus(ctx,
			&runtimeapi.ImageStatusRequest{Image: &runtimeapi.ImageSpec{Image: name}})
		if err == nil && image.GetImage() == nil {
			r.MissingPause = name
		}
	}
	x.readNetwork(config)
	x.readPods(ctx, client)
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
