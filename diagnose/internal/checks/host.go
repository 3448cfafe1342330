package checks

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/release"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

var hostChecks = []check{
	{
		part:  "swap",
		needs: func(s *snapshot.Snapshot) needs { return needs{"/proc/swaps": s.Host.Value.Swap} },
		judge: swap,
	},
	{
		part:  "cgroups",
		needs: func(s *snapshot.Snapshot) needs { return needs{"the cgroups": s.Host.Value.Cgroups} },
		judge: cgroups,
	},
	{part: "kernel", judge: kernel},
	{part: "forwarding", when: isNode, judge: forwarding},
	{
		part:  "ports",
		needs: func(s *snapshot.Snapshot) needs { return needs{"the listening ports": s.Host.Value.Ports} },
		judge: ports,
	},
	{
		part:  "addresses",
		when:  func(s *snapshot.Snapshot) bool { return s.Given.ControlPlane && toJoin(s) },
		judge: advertiseAddress,
		needs: func(s *snapshot.Snapshot) needs {
			return needs{"the addresses": s.Host.Value.Addresses, "the routes": s.Host.Value.DefaultRoutes}
		},
	},
	{
		part:  "inotify",
		needs: func(s *snapshot.Snapshot) needs { return needs{"the inotify limit": s.Host.Value.InotifyLeft} },
		judge: inotify,
	},
	{part: "disk", judge: folders},
	{
		part: "loopback",
		when: func(s *snapshot.Snapshot) bool { return s.Host.Value.LoopbackDown },
		judge: func(*snapshot.Snapshot) outcome {
			return found(cause.LoopbackDown.Stated("this machine"))
		},
	},
	{part: "certificates", when: isNode, judge: controlPlaneCertificates},
	{part: "preflight", when: func(s *snapshot.Snapshot) bool { return s.Host.Value.Preflight.Asked }, judge: preflight},
}

func swap(s *snapshot.Snapshot) outcome {
	m := s.Host.Value
	switch set, isSet := m.Settings["failSwapOn"]; {
	case len(m.Swap.Value) == 0:
		return saw("swap is off")
	case !m.Settings.Bool("failSwapOn", true):
		return saw("the kubelet allows swap")
	case isNode(s) && isRunning(m.State) && isReady(s):
		return found(
			cause.SwapEnabled.As(kubejoin.Warning).At("/proc/swaps", "swap is on, so the kubelet exits at its next start"))
	case !isSet && (!knowsKubeletConfig(s) || !m.Unit.OK() && !m.Unit.Absent() || m.Unit.Value.Wrapped):
		return unsure("swap is on, and whether the kubelet is set to allow that could not be seen")
	default:
		return found(cause.SwapEnabled.At(cmp.Or(set.Source, "/proc/swaps"),
			"swap is on (%s), and failSwapOn is not false, so the kubelet exits at start", quote.Text(quote.List(m.Swap.Value))))
	}
}

func cgroups(s *snapshot.Snapshot) outcome {
	m := s.Host.Value
	off := slices.DeleteFunc([]string{"cpu", "cpuset", "memory", "pids"}, func(name string) bool {
		return slices.Contains(m.Cgroups.Value.Controllers, name)
	})
	switch {
	case len(off) > 0 && m.Settings.Bool("cgroupsPerQOS", true):
		return found(cause.CgroupUnsupported.At("/sys/fs/cgroup", "these cgroup controllers are off: %s", quote.List(off)))
	case !m.Cgroups.Value.V2 && m.Settings.Bool("failCgroupV1", !release.CgroupV1.Has(kubeadm.Minor(m.Kubelet.Value))):
		return found(cause.CgroupV1.At(cmp.Or(m.Settings["failCgroupV1"].Source, "/sys/fs/cgroup"),
			"this machine has cgroup v1, on which the kubelet %s does not start unless failCgroupV1 is false", m.Kubelet.Value))
	}
	return outcome{}
}

// wrongSysctl returns the cause for a kernel setting, by its path under /proc/sys, that must have a value.
func wrongSysctl(name, value string) cause.Cause {
	c := cause.SysctlWrong
	if strings.HasPrefix(name, "net/bridge/") {
		c = cause.BridgeSysctlWrong
	}
	return c.With(cause.Value, strings.ReplaceAll(name, "/", ".")+"="+value)
}

func kernel(s *snapshot.Snapshot) outcome {
	machine, wanted := s.Host.Value, host.KernelDefaults()
	if !machine.Settings.Bool("protectKernelDefaults", false) {
		return outcome{}
	}
	o := outcome{lacks: needs{}}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		setting := machine.Sysctls[name]
		o.lacks[name] = setting
		if setting.OK() && setting.Value != wanted[name] {
			o.findings = append(o.findings, wrongSysctl(name, wanted[name]).At("/proc/sys/"+name,
				"it is %s, and protectKernelDefaults requires %s", quote.Text(setting.Value), wanted[name]))
		}
	}
	return o
}

// forwarding finds the settings that kubeadm's preflight asks for, and that were lost since, as at a reboot.
// Pods then start, and cannot talk. Some network plugins do without them.
func forwarding(s *snapshot.Snapshot) (o outcome) {
	machine := s.Host.Value
	if machine.Sysctls[host.IPForward].Value == "0" && slices.Contains(machine.DefaultRoutes.Value, "IPv4") {
		o.findings = append(o.findings, wrongSysctl(host.IPForward, "1").As(kubejoin.Warning).At("/proc/sys/"+host.IPForward,
			"it is 0, so Pods on this node reach nothing outside it"))
	}
	if filter := machine.Sysctls[host.BridgeFilter]; machine.Runtime.Bridge.Name != "" &&
		(filter.Absent() || filter.Value == "0") {
		o.findings = append(
			o.findings,
			wrongSysctl(host.BridgeFilter, "1").As(kubejoin.Warning).At("/proc/sys/"+host.BridgeFilter,
				"it is off, or br_netfilter is not loaded, so Pods do not reach a Service whose Pod is on the same node"),
		)
	}
	return o
}

func inotify(s *snapshot.Snapshot) outcome {
	if m := s.Host.Value; m.InotifyLeft.Value || m.State.Running {
		return outcome{}
	}
	return found(cause.InotifyExhausted.Stated("fs.inotify.max_user_instances"))
}

func ports(s *snapshot.Snapshot) (o outcome) {
	machine := s.Host.Value
	for _, port := range takenPorts(machine) {
		c := cause.PortOfProcess.With(cause.Port, port)
		if machine.State.Running && port == machine.Settings.Get("port", "10250") {
			if len(inTheWay(s)) > 0 { // the fix for those files stops the kubelet
				continue
			}
			c = cause.PortOfKubelet
		}
		o.findings = append(o.findings, c.At("port "+port, "another process listens on it, and this node needs it"))
	}
	return o
}

// takenPorts returns the ports that the node needs, and that have a listener.
func takenPorts(machine host.Facts) (taken []string) {
	forKubelet := []string{machine.Settings.Get("port", "10250"), machine.Settings.Get("healthzPort", "10248")}
	for _, number := range machine.Ports.Value {
		// kubeadm stops a kubelet that runs before it starts the new one.
		if port := strconv.Itoa(number); slices.Contains(forKubelet, port) && !machine.State.Running {
			taken = append(taken, port)
		}
	}
	for check := range machine.Preflight.Value {
		if port, ok := strings.CutPrefix(check, "Port-"); ok {
			taken = append(taken, quote.Text(port))
		}
	}
	slices.Sort(taken)
	return slices.Compact(taken)
}

// advertiseAddress looks at the address that a control-plane node would advertise.
func advertiseAddress(s *snapshot.Snapshot) outcome {
	given, routes, cluster := s.Given.AdvertiseAddress, s.Host.Value.DefaultRoutes.Value, s.Cluster.Value
	services, _ := dualstack.ParseRanges(cluster.Network.ServiceSubnet)
	switch isGiven := given != "" && !net.ParseIP(given).IsUnspecified(); {
	case isGiven && cluster.Readable && !cluster.ExternalEtcd && !isOwnAddress(s, given):
		return found(cause.AdvertiseAddressInvalid.At("--apiserver-advertise-address",
			"%s is not an address of this machine, so etcd cannot listen on it", quote.Text(given)))
	case !isGiven && len(routes) == 0:
		return found(cause.AdvertiseAddressInvalid.At("this machine",
			"it has no default route, from which kubeadm would take the advertise address"))
	case len(services) > 0 && given == "" && services[0].Addr().Is4() != (routes[0] == "IPv4"):
		return found(cause.AdvertiseAddressInvalid.At("this machine", "its default route gives an %s address, and the first "+
			"service CIDR is %s, so the API server exits at start", routes[0], services[0]))
	}
	return outcome{}
}
