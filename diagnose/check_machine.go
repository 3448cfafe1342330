package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// onMachine makes a check that runs only where there are facts of a machine that has yet to join.
func onMachine(step string, checks ...func(*evidence, *host.Facts, *verdict)) []check {
	return []check{func(e *evidence, v *verdict) {
		switch m := e.machine; {
		case !m.examined():
			v.Skip(step, "%s", m.Unsupported)
		case e.alreadyJoined() && step == stepEarlierJoin:
			v.Warn(kubejoin.CodeNodeAlreadyJoined, "this machine", "it is already a working node of this cluster, so kubeadm "+
				"would refuse to join it again", "Leave it as it is, and do not run the join.")
		case e.alreadyJoined():
			v.Saw(step, "its kubelet is running")
		default:
			for _, c := range checks {
				c(e, m.Facts, v)
			}
		}
	}}
}

// known reports whether a fact was had, and skips the check if not.
func known[T any](v *verdict, check, what string, f host.Fact[T]) bool {
	switch {
	case errors.Is(f.Err, fs.ErrPermission):
		v.Skip(check, "only root can see this; run it with sudo")
	case f.Err != nil:
		v.Skip(check, "%s could not be read: %s", what, why(f.Err))
	}
	if errors.Is(f.Err, context.DeadlineExceeded) {
		v.Skip(noVerdict, "a program on this machine did not finish in time")
	}
	return f.Err == nil
}

func checkPrograms(e *evidence, f *host.Facts, v *verdict) {
	missing := func(name, message string) {
		v.Error(kubejoin.CodeProgramMissing, name, message, "Install it, in a folder that is on root's PATH.")
	}
	for i, program := range []host.Fact[string]{f.Kubeadm, f.Kubelet} {
		name := []string{"kubeadm", cmp.Or(f.Unit.Value.Program, "kubelet")}[i]
		if errors.Is(program.Err, exec.ErrNotFound) {
			missing(quote.Text(name), "it is not installed")
		} else if known(v, stepPrograms, "the version of "+quote.Text(name), program) {
			v.Saw(stepPrograms, "%s is %s", quote.Text(path.Base(name)), program.Value)
		}
	}
	for _, name := range when(f.Kubeadm.Err == nil, host.Tools(kubeadm.Minor(f.Kubeadm.Value))) {
		if !f.Programs[name] && !e.ignores("FileExisting-"+name) {
			missing(name, "it is not on the PATH, and kubeadm "+f.Kubeadm.Value+" stops without it")
		}
	}
}

func checkVersions(e *evidence, f *host.Facts, v *verdict) {
	cluster, tool, node := e.objects.minor(), kubeadm.Minor(f.Kubeadm.Value), kubeadm.Minor(f.Kubelet.Value)
	fix := "Install kubeadm and the kubelet of the control plane's minor version."
	if cluster > 0 {
		fix = fmt.Sprintf("Install kubeadm and the kubelet of version 1.%d.", cluster)
	}
	skew := func(isError bool, subject, format string, args ...any) {
		v.Add(severity(isError), kubejoin.CodeVersionSkew, subject, fmt.Sprintf(format, args...), fix)
	}
	_, stored, _ := e.objects.kubeadmConfig.doc.Type()
	switch subject := "kubeadm " + f.Kubeadm.Value; {
	case tool == 0 || cluster == 0:
	case tool > cluster+1:
		skew(true, subject, "it joins only clusters of 1.%d or later, and this one is 1.%d", tool-1, cluster)
	case stored != "" && kubeadm.Reads(cluster, stored) && !kubeadm.Reads(tool, stored):
		skew(true, subject, "it cannot read the cluster's kubeadm-config, which is of %s", quote.Text(stored))
	case tool < cluster:
		skew(false, subject, "it is older than the cluster, which is 1.%d. That is not supported, and it drops the "+
			"settings that it does not know", cluster)
	}
	oldest := 3
	if tool < 29 {
		oldest = 1
	}
	switch subject := "kubelet " + f.Kubelet.Value; {
	case node == 0:
	case node < tool-oldest && !e.ignores("KubeletVersion"):
		skew(true, subject, "kubeadm %s takes only a kubelet of 1.%d or later", f.Kubeadm.Value, tool-oldest)
	case cluster > 0 && (node > cluster || node < cluster-3):
		skew(false, subject, "a kubelet is supported only if it is of the cluster's version, 1.%d, or up to three older",
			cluster)
	}
}

func checkRuntime(e *evidence, f *host.Facts, v *verdict) {
	r := f.Runtime
	socket := quote.Text(r.Socket)
	switch {
	case len(r.Candidates) > 1 && e.Join.CRISocket == "":
		v.Error(kubejoin.CodeRuntimeAmbiguous, "this machine",
			"kubeadm stops, since several container runtimes are listening: "+quote.List(r.Candidates),
			"Choose one with --cri-socket, or with nodeRegistration.criSocket.")
	case errors.Is(r.Err, fs.ErrPermission), errors.Is(r.Err, errors.ErrUnsupported):
		known(v, stepRuntime, "the socket "+socket, host.Fact[bool]{Err: r.Err})
	case r.Err != nil && !r.Listens:
		fix := "Start the container runtime, or give its socket with --cri-socket."
		if len(r.Candidates) > 0 && !slices.Contains(r.Candidates, r.Socket) {
			fix = "A runtime listens on another socket. To use it, give --cri-socket " + r.Candidates[0] + "."
		} else if strings.Contains(r.Socket, "containerd") {
			fix += " For containerd:\nsystemctl enable --now containerd"
		}
		v.Error(kubejoin.CodeRuntimeUnreachable, socket,
			"no container runtime answers there, so the kubelet exits at start: "+why(r.Err), fix)
	case r.Err != nil:
		v.Error(kubejoin.CodeRuntimeCRIUnavailable, socket,
			"something listens there, but does not serve CRI v1, so the kubelet exits at start: "+why(r.Err),
			`For containerd, remove "cri" from disabled_plugins in /etc/containerd/config.toml, and restart it. `+
				`If it is older than 1.6, upgrade it. Docker needs cri-dockerd.`)
	default:
		v.Saw(stepRuntime, "%s serves CRI v1 at %s", quote.Text(r.Name), socket)
		e.checkCgroupDriver(f, v)
	}
}

func (e *evidence) checkCgroupDriver(f *host.Facts, v *verdict) {
	r, set := f.Runtime, f.Settings["cgroupDriver"]
	minor := kubeadm.Minor(f.Kubelet.Value)
	driver := cmp.Or(set.Value, "systemd") // kubeadm's default
	switch follows := r.TellsKubelet && f.Settings.Bool("featureGates.KubeletCgroupDriverFromCRI", minor >= 31); {
	case follows:
	case r.CgroupDriver == "" || set.Value == "" && !e.knowsKubeletConfig():
		v.Skip(stepRuntime+"/cgroup-driver", "the cgroup drivers of the runtime and the kubelet could not both be seen")
	case driver != r.CgroupDriver:
		v.Error(kubejoin.CodeCgroupDriverMismatch, cmp.Or(set.Source, "kubelet-config"),
			fmt.Sprintf("the kubelet's cgroup driver is %s, and that of %s is %s, so Pods fail or restart",
				quote.Value(driver), quote.Text(r.Name), r.CgroupDriver),
			"Make them the same. On a machine with systemd, use systemd for both: for containerd, set SystemdCgroup = true in "+
				"/etc/containerd/config.toml, and restart it.")
	}
}

func (e *evidence) knowsKubeletConfig() bool {
	return e.objects.kubeletConfig.ok() && e.objects.kubeletConfig.flaw == nil
}
