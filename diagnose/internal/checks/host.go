package checks

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

var hostChecks = []check{
	{part: "swap", needs: func(s *seen) needs { return needs{"/proc/swaps": s.Host.Value.Swap} }, judge: swap},
	{part: "cgroups", needs: func(s *seen) needs { return needs{"the cgroups": s.Host.Value.Cgroups} }, judge: cgroups},
	{part: "kernel", judge: kernel},
	{part: "ports", needs: func(s *seen) needs { return needs{"the listening ports": s.Host.Value.Ports} }, judge: ports},
	{part: "addresses", when: func(s *seen) bool { return s.Given.ControlPlane }, judge: advertiseAddress,
		needs: func(s *seen) needs {
			return needs{"the addresses": s.Host.Value.Addresses, "the routes": s.Host.Value.DefaultRoutes}
		}},
	{part: "inotify", needs: func(s *seen) needs { return needs{"the inotify limit": s.Host.Value.InotifyLeft} }, judge: inotify},
	{part: "disk", needs: func(s *seen) needs { return needs{"the free space": s.Host.Value.FreeBytes} }, judge: disk},
}

func swap(s *seen) outcome {
	m := s.Host.Value
	switch set, isSet := m.Settings["failSwapOn"]; {
	case len(m.Swap.Value) == 0:
		return saw("swap is off")
	case !m.Settings.Bool("failSwapOn", true):
		return saw("the kubelet allows swap")
	case !isSet && (!knowsKubeletConfig(s) || !m.Unit.OK() && !m.Unit.Absent() || m.Unit.Value.Wrapped):
		return unsure("swap is on, and whether the kubelet is set to allow that could not be seen")
	default:
		return found(cause.SwapEnabled.At(cmp.Or(set.Source, "/proc/swaps"),
			"swap is on (%s), and failSwapOn is not false, so the kubelet exits at start", quote.Text(quote.List(m.Swap.Value))))
	}
}

func cgroups(s *seen) outcome {
	m := s.Host.Value
	off := slices.DeleteFunc([]string{"cpu", "cpuset", "memory", "pids"}, func(name string) bool {
		return slices.Contains(m.Cgroups.Value.Controllers, name)
	})
	switch {
	case len(off) > 0 && (!ignores(s, "SystemVerification") || m.Settings.Bool("cgroupsPerQOS", true)):
		return found(cause.CgroupUnsupported.At("/sys/fs/cgroup", "these cgroup controllers are off: %s", quote.List(off)))
	case !m.Cgroups.Value.V2 && m.Settings.Bool("failCgroupV1", kubeadm.Minor(m.Kubelet.Value) >= 35):
		return found(cause.CgroupV1.At(cmp.Or(m.Settings["failCgroupV1"].Source, "/sys/fs/cgroup"),
			"this machine has cgroup v1, on which the kubelet %s does not start unless failCgroupV1 is false", m.Kubelet.Value))
	}
	return outcome{}
}

func kernel(s *seen) outcome {
	m, wanted := s.Host.Value, map[string]string{host.Forward4: "1"}
	if server, err := netip.ParseAddrPort(s.Given.Endpoint); err == nil && server.Addr().Is6() {
		wanted = map[string]string{host.Forward6: "1"}
	} else if minor := kubeadm.Minor(m.Kubeadm.Value); minor > 0 && minor < 30 {
		wanted[host.Bridge4] = "1"
	}
	maps.DeleteFunc(wanted, func(name, _ string) bool {
		return ignores(s, "FileContent--proc-sys-"+strings.ReplaceAll(name, "/", "-"))
	})
	if m.Settings.Bool("protectKernelDefaults", false) {
		maps.Copy(wanted, host.KernelDefaults())
	}
	o := outcome{lacks: needs{}}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		setting, key := m.Sysctls[name], strings.ReplaceAll(name, "/", ".")
		commands := "sysctl -w " + key + "=" + wanted[name]
		if name == host.Bridge4 {
			commands = "modprobe br_netfilter\n" + commands
		}
		if o.lacks[key] = setting; setting.Absent() || setting.OK() && setting.Value != wanted[name] {
			o.findings = append(o.findings, cause.KernelSettingMissing.FixedBy("Set it now, and keep it in a file under /etc/sysctl.d:\n"+
				commands).At("/proc/sys/"+name, "it is %s, and the join requires %s", cmp.Or(quote.Text(setting.Value), "absent"), wanted[name]))
		}
	}
	return o
}

func inotify(s *seen) outcome {
	if m := s.Host.Value; m.InotifyLeft.Value || m.Earlier.Running {
		return outcome{}
	}
	return found(cause.InotifyExhausted.At("fs.inotify.max_user_instances", "%s", cause.InotifyExhausted.Means))
}

func disk(s *seen) outcome {
	if m := s.Host.Value; m.FreeBytes.Value < 1<<20 {
		return found(cause.HostLimitReached.At(quote.Text(m.Settings.Get("--root-dir", "/var/lib/kubelet")), "its file system is full"))
	}
	return outcome{}
}

func ports(s *seen) (o outcome) {
	const kubeletPort = 10250
	m, forKubeadm := s.Host.Value, []int{kubeletPort}
	if s.Given.ControlPlane {
		if forKubeadm = append(forKubeadm, cmp.Or(s.Given.BindPort, 6443), 10257, 10259); !s.Cluster.Value.ExternalEtcd {
			forKubeadm = append(forKubeadm, 2379, 2380)
		}
	}
	forKubelet := []string{m.Settings.Get("port", "10250"), m.Settings.Get("healthzPort", "10248")}
	for _, port := range slices.Compact(slices.Sorted(slices.Values(m.Ports.Value))) {
		stopsKubeadm := slices.Contains(forKubeadm, port) && !ignores(s, fmt.Sprint("Port-", port))
		stopsKubelet := slices.Contains(forKubelet, strconv.Itoa(port)) && !m.Earlier.Running // kubeadm stops the old one first
		fix := fmt.Sprintf("Stop the process that listens there. To find it:\nss -ltnp 'sport = :%d'", port)
		isOfKubelet := m.Earlier.Running && port == kubeletPort
		if isOfKubelet {
			fix = "Stop the kubelet that is running:\nsystemctl stop kubelet"
		}
		if (stopsKubeadm || stopsKubelet) && (!isOfKubelet || len(inTheWay(s)) == 0) {
			o.findings = append(o.findings, cause.PortInUse.FixedBy(fix).At(fmt.Sprint("port ", port),
				"another process listens on it, and this node needs it"))
		}
	}
	return o
}

// advertiseAddress looks at the address that a control-plane node would advertise.
func advertiseAddress(s *seen) outcome {
	given, routes, cluster := s.Given.AdvertiseAddress, s.Host.Value.DefaultRoutes.Value, s.Cluster.Value
	services, _ := dualstack.ParseRanges(cluster.Network.ServiceSubnet)
	switch isGiven := given != "" && !net.ParseIP(given).IsUnspecified(); {
	case isGiven && cluster.Readable && !cluster.ExternalEtcd && !isOwnAddress(s, given):
		return found(cause.AdvertiseAddressInvalid.At("--apiserver-advertise-address",
			"%s is not an address of this machine, so etcd cannot listen on it", quote.Text(given)))
	case !isGiven && len(routes) == 0:
		return found(cause.AdvertiseAddressInvalid.At("this machine", "it has no default route, from which kubeadm would take the advertise address"))
	case len(services) > 0 && given == "" && services[0].Addr().Is4() != (routes[0] == "IPv4"):
		return found(cause.AdvertiseAddressInvalid.At("this machine", "its default route gives an %s address, and the first "+
			"service CIDR is %s, so the API server exits at start", routes[0], services[0]))
	}
	return outcome{}
}
