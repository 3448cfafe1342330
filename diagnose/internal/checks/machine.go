package checks

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"

	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/release"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

func scoped(scopes ...host.Scope) func(*snapshot.Snapshot) bool {
	return func(s *snapshot.Snapshot) bool { return s.Host.OK() && slices.Contains(scopes, s.Host.Value.Scope) }
}

// What the machine is: one that is to join, or a node. With asked, its programs were asked.
var (
	toJoin   = scoped(host.BeforeJoin)
	isNode   = scoped(host.AsItRuns, host.Briefly)
	asked    = scoped(host.BeforeJoin, host.AsItRuns)
	examined = scoped(host.BeforeJoin, host.AsItRuns, host.Briefly)
)

// only adds a condition to checks.
func only(condition func(*snapshot.Snapshot) bool, checks ...check) (all []check) {
	for _, c := range checks {
		when := c.when
		c.when = func(s *snapshot.Snapshot) bool { return condition(s) && (when == nil || when(s)) }
		all = append(all, c)
	}
	return all
}

// onMachine makes the checks of a step run only where the machine was examined.
func onMachine(checks []check) []check {
	return append(
		[]check{{needs: func(s *snapshot.Snapshot) needs { return needs{"the machine": s.Host} }, judge: state}},
		only(examined, checks...)...)
}

// state says why a machine was only glanced at.
func state(s *snapshot.Snapshot) outcome {
	switch e := s.Host.Value.State; {
	case s.Host.Value.Scope != host.Glance:
		return outcome{}
	case e.Booting:
		return waiting("the machine to boot")
	case e.Joining:
		return waiting("kubeadm to start the kubelet")
	}
	return waiting("kubeadm to run on this machine")
}

func isOwnAddress(s *snapshot.Snapshot, text string) bool {
	addr, err := netip.ParseAddr(text)
	return err == nil && slices.Contains(s.Host.Value.Addresses.Value, addr)
}

var programChecks = only(asked,
	check{judge: programs},
	check{part: "versions", judge: versions},
)

func programs(s *snapshot.Snapshot) outcome {
	m := s.Host.Value
	o := outcome{saw: "kubeadm is " + m.Kubeadm.Value + ", and the kubelet " + m.Kubelet.Value, lacks: needs{}}
	for i, program := range []fact.Fact[string]{m.Kubeadm, m.Kubelet} {
		switch name := []string{"kubeadm", quote.Text(cmp.Or(m.Unit.Value.Program, "kubelet"))}[i]; {
		case i == 0 && isNode(s) && !program.OK(): // a node runs without it
			o.saw = "the kubelet is " + m.Kubelet.Value
		case program.Absent():
			o.findings = append(o.findings, cause.ProgramMissing.At(name, "it is not installed"))
		case program.Failure.Is(fact.Refused):
			o.findings = append(o.findings, cause.ProgramMissing.FixedBy("Install it again, as an executable file for this "+
				"machine's architecture.").At(name, "it cannot be run: %s", program.Failure.Text))
		default:
			o.lacks["the version of "+name] = program
		}
	}
	return o
}

func versions(s *snapshot.Snapshot) (o outcome) {
	m := s.Host.Value
	cluster, tool, node := minor(s), kubeadm.Minor(m.Kubeadm.Value), kubeadm.Minor(m.Kubelet.Value)
	if max(tool, node) > release.Newest {
		o.findings = append(o.findings, cause.UnknownRelease("this machine", max(tool, node)))
	}
	skew := func(isError bool, subject, format string, args ...any) {
		c := cause.VersionSkew.ErrorIf(isError && toJoin(s) && max(cluster, tool, node) <= release.Newest)
		if cluster > 0 {
			c.Fix = fmt.Sprintf("Install kubeadm and the kubelet of version 1.%d.", cluster)
		}
		o.findings = append(o.findings, c.At(subject, format, args...))
	}
	switch subject, stored := "kubeadm "+m.Kubeadm.Value, s.Cluster.Value.APIVersion; {
	case tool == 0 || cluster == 0, isNode(s):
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
	case cluster > 0 && (node > cluster || node < cluster-3):
		skew(false, subject, "a kubelet is supported only if it is of the cluster's version, 1.%d, or up to three older",
			cluster)
	}
	return o
}

var runtimeChecks = []check{
	{judge: runtime},
	{part: "cgroup-driver", when: func(s *snapshot.Snapshot) bool { return s.Host.Value.Runtime.Name.OK() }, judge: cgroupDriver},
}

func runtime(s *snapshot.Snapshot) outcome {
	r := s.Host.Value.Runtime
	switch socket, failure := quote.Text(r.Socket), r.Name.Failure; {
	case len(r.Candidates) > 1 && s.Given.CRISocket == "" && toJoin(s):
		return found(cause.RuntimeAmbiguous.At("this machine",
			"kubeadm stops, since several container runtimes are listening: %s", quote.List(r.Candidates)))
	case failure == nil && r.NotReady != "":
		return found(cause.RuntimeUnreachable.FixedBy("Correct what it names, and restart the runtime.").At(socket,
			"the runtime says that it is not ready: %s", quote.Text(r.NotReady)))
	case failure == nil && r.NoImageService != "":
		return found(cause.RuntimeUnreachable.FixedBy("Start that service, or remove this setting.").At(
			s.Host.Value.Settings["imageServiceEndpoint"].Source, "the kubelet exits at start: %s",
			quote.Text(r.NoImageService)))
	case failure == nil:
		return saw("%s serves CRI v1 at %s", quote.Text(r.Name.Value), socket)
	case failure.Is(fact.Forbidden), !strings.HasPrefix(strings.TrimPrefix(r.Socket, "unix://"), "/"):
		return lacking("the socket "+socket, failure)
	case r.Hangs:
		return found(cause.RuntimeHangs.Naming(r.Service).At(socket, "%s: %s", cause.RuntimeHangs.Means, failure.Text))
	case r.Said != "" && r.Listens:
		return found(cause.RuntimePluginFailed.At(socket, "the runtime serves no CRI, and says: %s", quote.Text(r.Said)))
	case r.Said != "":
		return found(
			cause.RuntimeExits.Naming(r.Service).At(socket, "%s does not run, and says: %s", r.Service, quote.Text(r.Said)))
	case r.Listens:
		return found(cause.RuntimeCRIUnavailable.At(socket,
			"something listens there, but does not serve CRI v1, so the kubelet exits at start: %s", failure.Text))
	default:
		c := cause.RuntimeUnreachable
		if len(r.Candidates) > 0 && !slices.Contains(r.Candidates, r.Socket) {
			c.Fix = "A runtime listens on another socket. To use it, give --cri-socket " + r.Candidates[0] + "."
		} else if r.Service != "" {
			c.Fix += " For " + r.Service + ":\nsystemctl enable --now " + r.Service
		}
		return found(c.At(socket, "no container runtime answers there, so the kubelet exits at start: %s", failure.Text))
	}
}

func knowsKubeletConfig(s *snapshot.Snapshot) bool {
	return isNode(s) || s.Kubelet.OK() && s.Kubelet.Value.Flaw == ""
}

func cgroupDriver(s *snapshot.Snapshot) outcome {
	m := s.Host.Value
	r, set := m.Runtime, m.Settings["cgroupDriver"]
	// kubeadm's default, and its own
	switch driver := cmp.Or(set.Value, map[bool]string{true: "systemd", false: "cgroupfs"}[toJoin(s)]); {
	case r.TellsKubelet && m.Settings.Bool("featureGates.KubeletCgroupDriverFromCRI", !m.Kubelet.OK() ||
		release.DriverFromCRI.Has(kubeadm.Minor(m.Kubelet.Value))):
	case isNode(s) && !m.State.Configured, isNode(s) && m.Unit.Value.Wrapped:
	case r.CgroupDriver == "" || set.Value == "" && !knowsKubeletConfig(s):
		return unsure("the cgroup drivers of the runtime and the kubelet could not both be seen")
	case driver != r.CgroupDriver:
		return found(
			cause.CgroupDriverMismatch.At(cmp.Or(set.Source, "kubelet-config"), "the kubelet's cgroup driver is %s, "+
				"and that of %s is %s, so Pods fail or restart", quote.Value(driver), quote.Text(r.Name.Value), r.CgroupDriver))
	}
	return outcome{}
}
