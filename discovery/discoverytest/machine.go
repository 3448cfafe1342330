package discoverytest

import (
	"context"
	"io/fs"
	"net/netip"
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
)

// Faults of the machine. [Machine] has them. Given to a cluster, they put such a machine into its
// [Cluster.DiagnoseConfig].
const (
	// SwapOn: swap is on, and the kubelet does not allow it.
	SwapOn Fault = "swap-on"
	// RuntimeDown: nothing listens on the runtime's socket.
	RuntimeDown Fault = "runtime-down"
	// KubeletFlagUnknown: the kubelet is given a flag that it no longer has.
	KubeletFlagUnknown Fault = "kubelet-flag-unknown"
	// KubeletUnitBroken: its unit has two ExecStart lines.
	KubeletUnitBroken Fault = "kubelet-unit-broken"
	// FilesLeft: kubelet.conf of an earlier join is in the way.
	FilesLeft Fault = "files-left"
	// DiskFull: the kubelet's file system has no free space.
	DiskFull Fault = "disk-full"
)

// Faults of the Node [NodeName]. They put that name and the admin into [Cluster.DiagnoseConfig], for diagnose.Wait.
// [Cluster.SetNodeReady] fixes them.
const (
	// NodeNeverComes: there is no such Node.
	NodeNeverComes Fault = "node-never-comes"
	// NodeStaysNotReady: it registered an hour ago, and has no network plugin.
	NodeStaysNotReady Fault = "node-stays-not-ready"
)

// NodeName is the host name of a [Machine].
const NodeName = "worker-1"

func machineFaults() map[Fault]func(*host.Facts) {
	return map[Fault]func(*host.Facts){
		SwapOn: func(f *host.Facts) {
			f.Swap.Value, f.Settings["failSwapOn"] = []string{"/swap.img"}, kubelet.Setting{
				Value:  "true",
				Source: host.ConfigFile,
			}
		},
		RuntimeDown: func(f *host.Facts) { f.Runtime.Name = fact.Of("", syscall.ECONNREFUSED) },
		KubeletFlagUnknown: func(f *host.Facts) {
			f.Refusal.Value = "failed to parse kubelet flag: unknown flag: --network-plugin"
		},
		KubeletUnitBroken: func(f *host.Facts) {
			f.Unit.Value.Flaw = host.Flaw{
				Place:   "/etc/systemd/system/kubelet.service.d/20-own.conf:2",
				Problem: "it has 2 ExecStart lines",
			}
		},
		FilesLeft: func(f *host.Facts) {
			f.State.Files.Value = []string{host.KubeletConf}
			f.Preflight.Value["FileAvailable--etc-kubernetes-kubelet.conf"] = host.KubeletConf + " already exists"
		},
		DiskFull: func(f *host.Facts) { f.Folders = []host.Folder{{Path: "/var/lib/kubelet", Size: 10 << 30}} },
	}
}

// Machine returns a machine that has yet to join, for diagnose.Config. It is plain data, and
// healthy but for the faults. Those that are not of a machine are passed over.
func Machine(faults ...Fault) diagnose.Machine { return host.Seal(&machine{slices.Clone(faults)}) }

type machine struct{ faults []Fault }

func (*machine) Hostname() string { return NodeName }

func (m *machine) Examine(_ context.Context, q host.Query) *host.Examination {
	const version = "v1.34.3"
	f := &host.Facts{
		Scope:         q.Scope,
		Hostname:      NodeName,
		Kubeadm:       fact.Known(version),
		Kubelet:       fact.Known(version),
		Addresses:     fact.Known([]netip.Addr{netip.MustParseAddr("192.0.2.20")}),
		DefaultRoutes: fact.Known([]string{"IPv4"}),
		Preflight:     fact.Known(map[string]string{}),
		Unit:          fact.Known(host.Unit{}),
		Refusal:       fact.Known(""),
		Settings: kubelet.Settings{
			"--bootstrap-kubeconfig": {Value: host.BootstrapConf},
			"--kubeconfig":           {Value: host.KubeletConf},
			"cgroupDriver":           {Value: "systemd"},
		},
		Runtime: host.Runtime{
			Socket:       "unix:///var/run/containerd/containerd.sock",
			Name:         fact.Known("containerd"),
			Service:      "containerd",
			CgroupDriver: "systemd",
		},
		Swap:        fact.Known[[]string](nil),
		Ports:       fact.Known[[]int](nil),
		InotifyLeft: fact.Known(true),
		Cgroups:     fact.Known(host.Cgroups{V2: true, Controllers: []string{"cpu", "cpuset", "memory", "pids"}}),
		State: host.KubeletState{
			Files:       fact.Known[[]string](nil),
			Certificate: fact.Of(host.Certificate{}, fs.ErrNotExist),
		},
	}
	for _, name := range m.faults {
		if apply := machineFaults()[name]; apply != nil {
			apply(f)
		}
	}
	return &host.Examination{Facts: *f}
}

// SetNodeReady registers a Node as Ready, or makes it so. It may be called while a diagnosis runs.
func (c *Cluster) SetNodeReady(name string) error {
	return c.setNode(name, corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue})
}

func (c *Cluster) setNode(name string, ready corev1.NodeCondition) error {
	ready.LastHeartbeatTime = metav1.NewTime(c.stage.Now())
	nodes, node := c.clientset.CoreV1().Nodes(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(c.stage.Now().Add(-time.Hour))},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{ready}},
	}
	_, err := nodes.Create(context.Background(), node, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		_, err = nodes.Update(context.Background(), node, metav1.UpdateOptions{})
	}
	return err
}

var notReady = corev1.NodeCondition{
	Type: corev1.NodeReady, Status: corev1.ConditionFalse, Reason: "KubeletNotReady",
	Message: "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady",
}
