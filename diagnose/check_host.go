package diagnose

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

func checkSwap(e *evidence, f *host.Facts, v *verdict) {
	_, isSet := f.Settings["failSwapOn"]
	switch {
	case !known(v, stepHost+"/swap", "/proc/swaps", f.Swap), len(f.Swap.Value) == 0, !f.Settings.Bool("failSwapOn", true):
	case !isSet && (!e.knowsKubeletConfig() || f.Unit.Err != nil && !errors.Is(f.Unit.Err, fs.ErrNotExist) ||
		f.Unit.Value.Wrapped):
		v.Skip(stepHost+"/swap", "swap is on, and whether the kubelet is set to allow that could not be seen")
	default:
		v.Error(kubejoin.CodeSwapEnabled, cmp.Or(f.Settings["failSwapOn"].Source, "/proc/swaps"),
			"swap is on ("+quote.Text(quote.List(f.Swap.Value))+"), and failSwapOn is not false, so the kubelet exits at start",
			"Turn swap off, and remove it from /etc/fstab; or give the kubelet --fail-swap-on=false. To turn it off:\n"+
				"swapoff -a")
	}
}

func checkCgroups(e *evidence, f *host.Facts, v *verdict) {
	if !known(v, stepHost+"/cgroups", "the cgroups", f.Cgroups) {
		return
	}
	c, minor := f.Cgroups.Value, kubeadm.Minor(f.Kubelet.Value)
	lacking := slices.DeleteFunc([]string{"cpu", "cpuset", "memory", "pids"}, func(name string) bool {
		return slices.Contains(c.Controllers, name)
	})
	needed := !e.ignores("SystemVerification") || f.Settings.Bool("cgroupsPerQOS", true)
	switch {
	case len(lacking) > 0 && needed:
		v.Error(kubejoin.CodeCgroupUnsupported, "/sys/fs/cgroup", "these cgroup controllers are off: "+quote.List(lacking),
			"Turn them on in the kernel's command line, as with cgroup_enable=memory, and reboot. In a container, have them "+
				"delegated.")
	case !c.V2 && f.Settings.Bool("failCgroupV1", minor >= 35):
		v.Error(kubejoin.CodeCgroupUnsupported, cmp.Or(f.Settings["failCgroupV1"].Source, "/sys/fs/cgroup"),
			"this machine has cgroup v1, on which the kubelet "+f.Kubelet.Value+" does not start unless failCgroupV1 is false",
			"Boot with systemd.unified_cgroup_hierarchy=1, or set failCgroupV1: false for the kubelet.")
	}
}

func checkKernel(e *evidence, f *host.Facts, v *verdict) {
	wanted := map[string]string{host.Forward4: "1"}
	if server, err := netip.ParseAddrPort(e.Join.Endpoint); err == nil && server.Addr().Is6() {
		wanted = map[string]string{host.Forward6: "1"}
	} else if minor := kubeadm.Minor(f.Kubeadm.Value); minor > 0 && minor < 30 {
		wanted[host.Bridge4] = "1"
	}
	maps.DeleteFunc(wanted, func(name, _ string) bool {
		return e.ignores("FileContent--proc-sys-" + strings.ReplaceAll(name, "/", "-"))
	})
	if f.Settings.Bool("protectKernelDefaults", false) {
		maps.Copy(wanted, host.KernelDefaults())
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		setting, key := f.Sysctls[name], strings.ReplaceAll(name, "/", ".")
		who := "kubeadm"
		if host.KernelDefaults()[name] != "" {
			who = "the kubelet, with protectKernelDefaults,"
		}
		absent := errors.Is(setting.Err, fs.ErrNotExist)
		if !absent && (!known(v, stepHost+"/kernel", key, setting) || setting.Value == wanted[name]) {
			continue
		}
		commands := "sysctl -w " + key + "=" + wanted[name]
		if name == host.Bridge4 {
			commands = "modprobe br_netfilter\n" + commands
		}
		v.Error(kubejoin.CodeKernelSettingMissing, "/proc/sys/"+name,
			fmt.Sprintf("it is %s, and %s requires %s", cmp.Or(quote.Text(setting.Value), "absent"), who, wanted[name]),
			"Set it now, and keep it in a file under /etc/sysctl.d:\n"+commands)
	}
}

func checkLimits(_ *evidence, f *host.Facts, v *verdict) {
	const leastFree = 1 << 20
	if known(v, stepHost+"/inotify", "the inotify limit", f.InotifyLeft) && !f.InotifyLeft.Value && !f.Earlier.Running {
		v.Error(kubejoin.CodeHostLimitReached, "fs.inotify.max_user_instances",
			`root has too few inotify instances left, so the kubelet exits at start ("too many open files")`,
			"Raise the limit, and keep it in a file under /etc/sysctl.d:\nsysctl -w fs.inotify.max_user_instances=8192")
	}
	if known(v, stepHost+"/disk", "the free space", f.FreeBytes) && f.FreeBytes.Value < leastFree {
		v.Error(kubejoin.CodeHostLimitReached, quote.Text(f.Settings.Get("--root-dir", "/var/lib/kubelet")),
			"its file system is full", "Free some space there.")
	}
	v.Saw(stepHost, "swap, cgroups, kernel settings, ports and limits allow the kubelet")
}

// ownKubeletIsLeft reports whether the kubelet of an earlier join still runs.
func ownKubeletIsLeft(f *host.Facts) bool { return f.Earlier.Running && len(f.Earlier.Files.Value) > 0 }

func checkPorts(e *evidence, f *host.Facts, v *verdict) {
	if !known(v, stepHost+"/ports", "the listening ports", f.Ports) {
		return
	}
	number := func(field string, fallback int) int {
		n, _ := strconv.Atoi(f.Settings.Get(field, strconv.Itoa(fallback)))
		return n
	}
	const kubeletPort = 10250
	forKubeadm, forKubelet := []int{kubeletPort}, []int{number("port", kubeletPort), number("healthzPort", 10248)}
	if e.Join.ControlPlane {
		forKubeadm = append(forKubeadm, int(cmp.Or(e.Join.BindPort, 6443)), 10257, 10259)
		if cluster := e.objects.cluster; cluster == nil || !cluster.ExternalEtcd {
			forKubeadm = append(forKubeadm, 2379, 2380)
		}
	}
	for _, port := range slices.Compact(slices.Sorted(slices.Values(f.Ports.Value))) {
		stopsKubeadm := slices.Contains(forKubeadm, port) && !e.ignores(fmt.Sprint("Port-", port))
		stopsKubelet := slices.Contains(forKubelet, port) && !f.Earlier.Running // kubeadm stops the old one first
		fix := fmt.Sprintf("Stop the process that listens there. To find it:\nss -ltnp 'sport = :%d'", port)
		if f.Earlier.Running && port == kubeletPort {
			fix = "Stop the kubelet that is running:\nsystemctl stop kubelet"
		}
		if (stopsKubeadm || stopsKubelet) && (!ownKubeletIsLeft(f) || port != kubeletPort || len(e.inTheWay(f)) == 0) {
			v.Error(kubejoin.CodePortInUse, fmt.Sprint("port ", port),
				"another process listens on it, and this node needs it", fix)
		}
	}
}

// checkAdvertiseAddress looks at the address that a control-plane node would advertise.
func checkAdvertiseAddress(e *evidence, f *host.Facts, v *verdict) {
	const fix = "Give one of this machine's addresses, in the family of the first service CIDR, with " +
		"--apiserver-advertise-address."
	given, routes := e.Join.AdvertiseAddress, f.DefaultRoutes.Value
	services, _ := dualstack.ParseRanges(e.objects.network.ServiceSubnet)
	switch unspecified := given == "" || net.ParseIP(given).IsUnspecified(); {
	case !e.Join.ControlPlane:
	case !unspecified:
		stacked := e.objects.cluster != nil && !e.objects.cluster.ExternalEtcd
		if stacked && known(v, stepHost+"/addresses", "the addresses", f.Addresses) && !e.isOwnAddress(given) {
			v.Error(kubejoin.CodeAdvertiseAddressInvalid, "--apiserver-advertise-address",
				quote.Text(given)+" is not an address of this machine, so etcd cannot listen on it", fix)
		}
	case !known(v, stepHost+"/addresses", "the routes", f.DefaultRoutes):
	case len(routes) == 0:
		v.Error(kubejoin.CodeAdvertiseAddressInvalid, "this machine",
			"it has no default route, from which kubeadm would take the advertise address", fix)
	case len(services) > 0 && given == "" && services[0].Addr().Is4() != (routes[0] == "IPv4"):
		v.Error(kubejoin.CodeAdvertiseAddressInvalid, "this machine",
			fmt.Sprintf("its default route gives an %s address, and the first service CIDR is %s, so the API server exits "+
				"at start", routes[0], services[0]), fix)
	}
}
