package checks

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// beforeJoin makes checks that run only where there are facts of a machine that has yet to join.
func beforeJoin(checks []check) []check {
	all := []check{{needs: func(s *seen) needs { return needs{"the machine": s.Host} }, judge: func(s *seen) outcome {
		if alreadyJoined(s) {
			return saw("its kubelet is running")
		}
		return outcome{}
	}}}
	for _, c := range checks {
		when := c.when
		c.when = func(s *seen) bool { return s.Host.OK() && !alreadyJoined(s) && (when == nil || when(s)) }
		all = append(all, c)
	}
	return all
}

func isOwnAddress(s *seen, text string) bool {
	addr, err := netip.ParseAddr(text)
	return err == nil && slices.Contains(s.Host.Value.Addresses.Value, addr)
}

// ignores reports whether --ignore-preflight-errors names one of kubeadm's checks.
func ignores(s *seen, check string) bool {
	return slices.Contains(s.Given.Ignored, "all") || slices.Contains(s.Given.Ignored, strings.ToLower(check))
}

var programChecks = []check{{judge: programs}, {part: "versions", judge: versions}}

func programs(s *seen) outcome {
	m := s.Host.Value
	kubeletName := quote.Text(cmp.Or(m.Unit.Value.Program, "kubelet"))
	o := outcome{saw: "kubeadm is " + m.Kubeadm.Value + ", and the kubelet " + m.Kubelet.Value,
		lacks: needs{"the version of kubeadm": m.Kubeadm, "the version of " + kubeletName: m.Kubelet}}
	for i, program := range []fact.Fact[string]{m.Kubeadm, m.Kubelet} {
		if program.Absent() {
			o.findings = append(o.findings, cause.ProgramMissing.At([]string{"kubeadm", kubeletName}[i], "it is not installed"))
		}
	}
	for _, name := range host.Tools(kubeadm.Minor(m.Kubeadm.Value)) {
		if m.Kubeadm.OK() && !m.Programs[name] && !ignores(s, "FileExisting-"+name) {
			o.findings = append(o.findings, cause.ProgramMissing.At(name, "it is not on the PATH, and kubeadm %s stops without it", m.Kubeadm.Value))
		}
	}
	return o
}

func versions(s *seen) (o outcome) {
	m := s.Host.Value
	cluster, tool, node := minor(s), kubeadm.Minor(m.Kubeadm.Value), kubeadm.Minor(m.Kubelet.Value)
	skew := func(isError bool, subject, format string, args ...any) {
		c := cause.VersionSkew.ErrorIf(isError)
		if cluster > 0 {
			c.Fix = fmt.Sprintf("Install kubeadm and the kubelet of version 1.%d.", cluster)
		}
		o.findings = append(o.findings, c.At(subject, format, args...))
	}
	switch subject, stored := "kubeadm "+m.Kubeadm.Value, s.Cluster.Value.APIVersion; {
	case tool == 0 || cluster == 0:
	case tool > cluster+1:
		skew(true, subject, "it joins only clusters of 1.%d or later, and this one is 1.%d", tool-1, cluster)
	case kubeadm.Reads(cluster, stored) && !kubeadm.Reads(tool, stored):
		skew(true, subject, "it cannot read the cluster's kubeadm-config, which is of %s", quote.Text(stored))
	case tool < cluster:
		skew(false, subject, "it is older than the cluster, which is 1.%d. That is not supported, and it drops the "+
			"settings that it does not know", cluster)
	}
	switch subject := "kubelet " + m.Kubelet.Value; {
	case node == 0:
	case (node < tool-3 || tool < 29 && node < tool-1) && !ignores(s, "KubeletVersion"):
		skew(true, subject, "it is too old for kubeadm %s", m.Kubeadm.Value)
	case cluster > 0 && (node > cluster || node < cluster-3):
		skew(false, subject, "a kubelet is supported only if it is of the cluster's version, 1.%d, or up to three older", cluster)
	}
	return o
}

var runtimeChecks = []check{
	{judge: runtime},
	{part: "cgroup-driver", when: func(s *seen) bool { return s.Host.Value.Runtime.Name.OK() }, judge: cgroupDriver},
}

func runtime(s *seen) outcome {
	r := s.Host.Value.Runtime
	switch socket, failure := quote.Text(r.Socket), r.Name.Failure; {
	case len(r.Candidates) > 1 && s.Given.CRISocket == "":
		return found(cause.RuntimeAmbiguous.At("this machine",
			"kubeadm stops, since several container runtimes are listening: %s", quote.List(r.Candidates)))
	case failure == nil:
		return saw("%s serves CRI v1 at %s", quote.Text(r.Name.Value), socket)
	case failure.Is(fact.Forbidden), !strings.HasPrefix(strings.TrimPrefix(r.Socket, "unix://"), "/"):
		return lacking("the socket "+socket, failure)
	case r.Listens:
		return found(cause.RuntimeCRIUnavailable.At(socket,
			"something listens there, but does not serve CRI v1, so the kubelet exits at start: %s", failure.Text))
	default:
		c := cause.RuntimeUnreachable
		if len(r.Candidates) > 0 && !slices.Contains(r.Candidates, r.Socket) {
			c.Fix = "A runtime listens on another socket. To use it, give --cri-socket " + r.Candidates[0] + "."
		} else if strings.Contains(r.Socket, "containerd") {
			c.Fix += " For containerd:\nsystemctl enable --now containerd"
		}
		return found(c.At(socket, "no container runtime answers there, so the kubelet exits at start: %s", failure.Text))
	}
}

func knowsKubeletConfig(s *seen) bool { return s.Kubelet.OK() && s.Kubelet.Value.Flaw == "" }

func cgroupDriver(s *seen) outcome {
	m := s.Host.Value
	r, set := m.Runtime, m.Settings["cgroupDriver"]
	switch driver := cmp.Or(set.Value, "systemd"); { // kubeadm's default
	case r.TellsKubelet && m.Settings.Bool("featureGates.KubeletCgroupDriverFromCRI", kubeadm.Minor(m.Kubelet.Value) >= 31):
	case r.CgroupDriver == "" || set.Value == "" && !knowsKubeletConfig(s):
		return unsure("the cgroup drivers of the runtime and the kubelet could not both be seen")
	case driver != r.CgroupDriver:
		return found(cause.CgroupDriverMismatch.At(cmp.Or(set.Source, "kubelet-config"), "the kubelet's cgroup driver is %s, "+
			"and that of %s is %s, so Pods fail or restart", quote.Value(driver), quote.Text(r.Name.Value), r.CgroupDriver))
	}
	return outcome{}
}
