package machine

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/kubejoin/kubejoin/internal/fact"
)

// listeningSockets returns those of the usual sockets that take a connection, as kubeadm tries them.
func (x *examination) listeningSockets() (sockets []string) {
	for _, socket := range []string{defaultSocket, "unix:///var/run/crio/crio.sock", "unix:///var/run/cri-dockerd.sock"} {
		if x.connect(socket) == nil {
			sockets = append(sockets, socket)
		}
	}
	return sockets
}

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
	if r.Listens = status.Code(err) != codes.DeadlineExceeded; err != nil {
		return
	}
	if config, err := client.RuntimeConfig(ctx, &runtimeapi.RuntimeConfigRequest{}); err == nil &&
		config.GetLinux() != nil {
		r.CgroupDriver, r.TellsKubelet = strings.ToLower(config.GetLinux().GetCgroupDriver().String()), true
	} else if state, err := client.Status(ctx, &runtimeapi.StatusRequest{Verbose: true}); err == nil {
		r.CgroupDriver = containerdDriver(state.GetInfo()["config"])
	}
}

// containerdDriver reads the configuration that containerd 1.x shows, or returns "".
func containerdDriver(text string) string {
	var config struct {
		SystemdCgroup bool
		Containerd    struct {
			DefaultRuntimeName string
			Runtimes           map[string]struct{ Options struct{ SystemdCgroup bool } }
		}
	}
	err := json.Unmarshal([]byte(text), &config)
	switch used, known := config.Containerd.Runtimes[config.Containerd.DefaultRuntimeName]; {
	case err != nil || !known:
		return ""
	case used.Options.SystemdCgroup || config.SystemdCgroup:
		return "systemd"
	}
	return "cgroupfs"
}
