// Package host is the plain data that package machine gathers about a joining
// machine, and that package diagnose judges.
package host

import (
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
)

// Query is what the join and the cluster tell the machine.
type Query struct {
	// NodeName, CRISocket and PatchesDirectory are empty where the join has none.
	NodeName, CRISocket, PatchesDirectory string
	KubeletArgs                           []kubelet.Arg
	// KubeletConfig is the text in kubelet-config, or "" if that could not be read.
	KubeletConfig string
	// Timeout bounds each program, file and socket.
	Timeout time.Duration
}

// Facts describe a machine. If Unsupported is set, it says why there are none.
type Facts struct {
	Unsupported, Hostname string

	Addresses fact.Fact[[]netip.Addr]
	// DefaultRoutes names the families that have one: IPv4, IPv6.
	DefaultRoutes fact.Fact[[]string]
	// Kubeadm and Kubelet are versions such as v1.34.3. A program that is not installed is absent.
	Kubeadm, Kubelet fact.Fact[string]
	// Programs says of each of [Tools] whether it is on the PATH.
	Programs map[string]bool

	Unit fact.Fact[Unit]
	// Settings are what the kubelet of this join would run with.
	Settings kubelet.Settings
	// Refusal is what the installed kubelet says against them. Empty means nothing.
	Refusal fact.Fact[string]
	// MissingFiles are the fields of Settings that name a file which is not there.
	MissingFiles []string

	Runtime Runtime
	// Swap lists the devices in use, and Ports the TCP ports with a listener.
	Swap    fact.Fact[[]string]
	Ports   fact.Fact[[]int]
	Cgroups fact.Fact[Cgroups]
	// Sysctls has those of [Sysctls], by their paths under /proc/sys.
	Sysctls map[string]fact.Fact[string]
	// InotifyLeft says that the kubelet's user can still get inotify instances.
	InotifyLeft fact.Fact[bool]
	// FreeBytes is of the file system of the kubelet's folder.
	FreeBytes fact.Fact[uint64]

	Earlier Earlier
}

// Unit is the kubelet's systemd unit, with its drop-ins.
type Unit struct {
	// Source is the file and line of its ExecStart, and Program what that runs.
	Source, Program string
	// Wrapped says that the program is a script or a shell, whose flags cannot be known.
	Wrapped bool
	Masked  bool
	// Args are all the kubelet's flags, with those that kubeadm would write.
	Args []kubelet.Arg
	// ProxyFor is set if its environment names a proxy, at ProxySource. That may hold a password.
	ProxyFor    func(*url.URL) (*url.URL, error) `json:"-"`
	ProxySource string
}

// Runtime is the container runtime.
type Runtime struct {
	// Candidates are the usual sockets on which something listens.
	Candidates []string
	// Socket is the one that the kubelet would use. Name fails if it does not serve CRI v1.
	// Listens says whether anything answers there.
	Socket  string
	Name    fact.Fact[string]
	Listens bool
	// CgroupDriver is empty where it does not say. TellsKubelet says that a newer
	// kubelet can ask it.
	CgroupDriver string
	TellsKubelet bool
}

// Cgroups describes the hierarchy.
type Cgroups struct {
	V2          bool
	Controllers []string
}

// Earlier is what an earlier join left.
type Earlier struct {
	// Files are those of [Leftovers] that exist. A folder counts if it is not empty.
	Files fact.Fact[[]string]
	// Running says that the kubelet's unit is active.
	Running bool
	// Certificate is the kubelet's client certificate, with its key, in CertificateFile.
	Certificate     fact.Fact[Certificate]
	CertificateFile string
	// Journal is the log of the kubelet's latest start.
	Journal fact.Fact[string]
}

// A Certificate is a kubelet's.
type Certificate struct {
	Node, Issuer string
	Expires      time.Time
	// PEM returns it with its key. It is a function, so that nothing prints or saves it.
	PEM func() []byte `json:"-"`
}

// Files that kubeadm writes.
const (
	KubeletConf   = "/etc/kubernetes/kubelet.conf"
	BootstrapConf = "/etc/kubernetes/bootstrap-kubelet.conf"
	CACert        = "/etc/kubernetes/pki/ca.crt"
	Manifests     = "/etc/kubernetes/manifests"
	EtcdData      = "/var/lib/etcd"
	ConfigFile    = "/var/lib/kubelet/config.yaml"
	FlagsFile     = "/var/lib/kubelet/kubeadm-flags.env"
)

// Leftovers returns the paths that may be in the way of a join.
func Leftovers() []string {
	paths := []string{KubeletConf, BootstrapConf, CACert, EtcdData}
	for name := range strings.FieldsSeq("kube-apiserver kube-controller-manager kube-scheduler etcd") {
		paths = append(paths, Manifests+"/"+name+".yaml")
	}
	return paths
}

// Tools returns the programs that kubeadm of a minor version insists on.
func Tools(minor int) []string {
	switch {
	case minor >= 32:
		return []string{"losetup", "mount", "cp"}
	case minor == 31:
		return []string{"conntrack", "ip", "iptables", "mount", "nsenter"}
	}
	return []string{"crictl", "conntrack", "ip", "iptables", "mount", "nsenter"}
}

// Kernel settings that kubeadm requires to be 1.
const (
	Forward4 = "net/ipv4/ip_forward"
	Forward6 = "net/ipv6/conf/default/forwarding"
	Bridge4  = "net/bridge/bridge-nf-call-iptables"
)

// KernelDefaults returns the values that protectKernelDefaults requires.
func KernelDefaults() map[string]string {
	return map[string]string{
		"vm/overcommit_memory": "1", "vm/panic_on_oom": "0", "kernel/panic": "10", "kernel/panic_on_oops": "1",
		"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
	}
}

// Sysctls returns all the kernel settings that are gathered.
func Sysctls() []string {
	return append(slices.Sorted(maps.Keys(KernelDefaults())), Forward4, Forward6, Bridge4)
}
