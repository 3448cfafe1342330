//go:build conformance

package conformance

import (
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/release"
	"github.com/kubejoin/kubejoin/internal/testcluster/pki"
	"github.com/kubejoin/kubejoin/internal/testing/sandbox"
)

func machineFaults() []machineRow {
	ignoring := func(check string, arrange func(bench)) func(bench) {
		return func(b bench) {
			arrange(b)
			b.Join.IgnorePreflightErrors = []string{check}
		}
	}
	return []machineRow{
		{name: "no runtime", code: k.CodeRuntimeUnreachable, arrange: func(b bench) { b.node.StopRuntime() },
			mend: func(b bench, _ k.Finding) { b.node.StartRuntime() }},
		{name: "CRI is off", code: k.CodeRuntimeCRIUnavailable, arrange: func(b bench) {
			b.node.Put(sandbox.RuntimeConfig,
				"disabled_plugins = [\"io.containerd.grpc.v1.cri\"]\n"+b.node.Read(sandbox.RuntimeConfig))
			b.node.StartRuntime()
		}, mend: func(b bench, _ k.Finding) {
			b.node.Shell("sed -i /disabled_plugins/d " + sandbox.RuntimeConfig)
			b.node.StartRuntime()
		}},
		{name: "two runtimes", code: k.CodeRuntimeAmbiguous,
			arrange: withShell("mkdir /run/crio; ln -s /run/containerd/containerd.sock /run/crio/crio.sock"),
			mend:    func(b bench, _ k.Finding) { b.Join.CRISocket = "unix:///run/containerd/containerd.sock" }},
		{name: "swap", code: k.CodeSwapEnabled, arrange: bench.swapOn, mend: commands},
		{name: "swap that only kubeadm ignores", code: k.CodeSwapEnabled, arrange: ignoring("all", bench.swapOn)},
		{
			name:    "a flag and its value apart",
			code:    k.CodeKubeletFlagInvalid,
			arrange: withFlags("--fail-swap-on false"),
			mend:    dropLine,
		},
		{
			name:    "a name of 64 characters",
			code:    k.CodeNodeNameInvalid,
			arrange: func(b bench) { b.Join.NodeName = strings.Repeat("n", 64) },
		},
		{
			name:    "no patch folder",
			code:    k.CodeArgumentInvalid,
			arrange: func(b bench) { b.Join.PatchesDirectory = "/absent" },
		},
		{name: "a JSON patch that the kubelet refuses", code: k.CodeKubeletConfigInvalid, arrange: func(b bench) {
			b.Join.PatchesDirectory = "/run/patches"
			b.node.Put("/run/patches/kubeletconfiguration+json.json", `[{"op": "add", "path": "/maxPods", "value": -1}]`)
		}},
		{name: "a removed flag", code: k.CodeKubeletFlagInvalid, arrange: withFlags("--network-plugin=cni"), mend: dropLine},
		{name: "a removed gate", code: k.CodeKubeletFlagInvalid, arrange: withFlags("--feature-gates=IPv6DualStack=true"),
			mend: dropLine},
		{name: "a role label", code: k.CodeKubeletFlagInvalid,
			arrange: withFlags("--node-labels=node-role.kubernetes.io/worker="), mend: dropLine},
		{name: "no bootstrap flags", code: k.CodeKubeletFlagInvalid,
			arrange: withShell(`sed -i 's/ $KUBECONFIGS//' ` + sandbox.DropInFile)},
		{name: "two node IPs of one family", code: k.CodeNodeIPInvalid,
			arrange: withFlags("--node-ip=192.0.2.20,192.0.2.10"), mend: dropLine},
		{name: "a proxy in the unit", code: k.CodeProxyRefused, arrange: func(b bench) { b.behindProxy("localhost") },
			mend: func(b bench, f k.Finding) {
				name, _, _ := strings.Cut(f.Subject, ":")
				b.node.Shell("sed -i s/localhost/" + sandbox.ControlPlaneAddress + "/ " + name)
			}},
		{name: "a certificate of an earlier cluster", code: k.CodeNodeCertificateRejected, mend: commands,
			arrange: func(b bench) { b.leaveCertificate(pki.New("kubernetes", time.Now()), sandbox.HostName) }},
		{name: "a certificate for another name", code: k.CodeNodeNameMismatch, mend: commands,
			arrange: func(b bench) { b.leaveCertificate(b.CA, "earlier-name") }},
		{name: "kubelet.conf is left", code: k.CodeLeftoverFiles, arrange: func(b bench) {
			b.node.Put(host.KubeletConf, "")
		}, mend: commands},
		{name: "ca.crt is left", code: k.CodeLeftoverFiles, arrange: func(b bench) {
			b.node.Put(host.CACert, string(b.CA.PEM()))
		}, mend: commands},
		{name: "the host name is taken", code: k.CodeNodeNameTaken, arrange: func(b bench) {
			b.AddNode(sandbox.HostName, corev1.ConditionTrue)
		}},

		{name: "kubeadm is too new", code: k.CodeVersionSkew, only: 31, arrange: func(b bench) {
			b.install("1.34", "kubeadm")
		}},
		{name: "the kubelet is too old", code: k.CodeVersionSkew, only: 34, arrange: func(b bench) {
			b.install("1.29", "kubelet")
		}},
		{name: "no kubelet", code: k.CodeProgramMissing, arrange: withShell("rm /opt/bin/kubelet")},
		{name: "no conntrack", code: k.CodeProgramMissing, only: 31,
			arrange: withShell("rm /opt/bin/conntrack; ! command -v conntrack || mount --bind /dev/null $(command -v " +
				"conntrack)")},
		{name: "the kubelet's port is taken", code: k.CodePortInUse, arrange: func(b bench) { b.listen("tcp", ":10250") }},
		{name: "a port that only kubeadm ignores", code: k.CodePortInUse,
			arrange: ignoring("Port-10250", func(b bench) { b.listen("tcp", ":10250") })},
		{name: "no forwarding", code: k.CodeKernelSettingMissing,
			arrange: withShell("echo 0 >/proc/sys/net/ipv4/ip_forward"), mend: commands},
		{name: "no inotify instances", code: k.CodeHostLimitReached, arrange: func(b bench) {
			const limit = "/proc/sys/user/max_inotify_instances" // of the sandbox's user namespace
			old := must(os.ReadFile(limit))(b.T)
			b.Cleanup(func() { _ = os.WriteFile(limit, old, 0) })
			require.NoError(b.T, os.WriteFile(limit, []byte("1"), 0))
		}},
		{name: "a full disk", code: k.CodeHostLimitReached,
			arrange: withShell("mkdir /var/lib/kubelet; mount -t tmpfs -o size=4k none /var/lib/kubelet; " +
				"echo >/var/lib/kubelet/filler")},
	}
}

func machinesThatJoin() []machineRow {
	return []machineRow{
		{name: "healthy", arrange: func(bench) {}},
		{name: "swap that is allowed", arrange: func(b bench) {
			b.swapOn()
			b.kubeletFlags("--fail-swap-on=false")
		}},
		{name: "an older kubeadm", warning: k.CodeVersionSkew, only: 34, arrange: func(b bench) {
			b.install("1.29", "kubeadm")
		}},
		{name: "an upper-case host name", arrange: withShell("hostname Worker-1")},
		{name: "a kubelet three versions old", only: 34, arrange: func(b bench) { b.install("1.31", "kubelet") }},
		{name: "NO_PROXY with a CIDR", arrange: func(b bench) { b.behindProxy("192.0.2.0/24") }},
		{name: "allowed labels",
			arrange: withFlags("--node-labels=node.kubernetes.io/pool=a,topology.kubernetes.io/zone=b,example.com/c=")},
		{name: "no resolvConf file", warning: k.CodeKubeletConfigInvalid,
			arrange: withFlags("--resolv-conf=/run/systemd/resolve/resolv.conf")},
		{name: "forwarding that is ignored", arrange: func(b bench) {
			b.node.Shell("echo 0 >/proc/sys/net/ipv4/ip_forward")
			b.Join.IgnorePreflightErrors = []string{"FileContent--proc-sys-net-ipv4-ip_forward"}
		}},
	}
}

func undo(script string) func(bench, k.Finding) {
	return func(b bench, _ k.Finding) { b.node.Shell(script) }
}

// rarerMachines are run with one release only.
func rarerMachines() []machineRow {
	const flag, folder = k.CodeKubeletFlagInvalid, k.CodeFolderUnusable
	rows := []machineRow{
		{name: "not root", code: k.CodePreflightFailed, arrange: through("unshare --user"), mend: func(b bench, _ k.Finding) {
			through("env")(b)
		}},
		{name: "a read-only folder", code: folder, mend: undo("umount /etc/kubernetes"),
			arrange: withShell("mkdir /etc/kubernetes; mount -t tmpfs -o ro none /etc/kubernetes")},
		{name: "a link to no disk", code: folder, arrange: withShell("ln -s /opt/data/kubelet /var/lib/kubelet"),
			mend: undo("mkdir -p /opt/data/kubelet")},
		{name: "a kubelet of another architecture", code: k.CodeProgramMissing,
			mend: undo("ln -sf " + sandbox.Dir() + "/bin/kubelet /opt/bin"),
			arrange: withShell(`rm /opt/bin/kubelet; cp /bin/true /opt/bin/kubelet
				printf '\026' | dd of=/opt/bin/kubelet bs=1 seek=18 conv=notrunc`)},
		{name: "a patch that does not parse", code: k.CodeArgumentInvalid, mend: undo("rm /run/patches/*"),
			arrange: withPatch("kubeletconfiguration.yaml", "maxPods: [")},
		{name: "a space among labels", code: flag, arrange: withFlags("--node-labels=a=b, c=d"), mend: dropLine},
		{name: "an argument named with its dashes", code: flag, arrange: withEdit("s/name: node-labels/name: --node-labels/"),
			mend: undo("rm " + joinEdits)},
		{name: "a bad taint effect", code: flag, arrange: withEdit("s/NoSchedule/Never/"), mend: undo("rm " + joinEdits)},
		{name: "a JSON patch that allows swap", arrange: func(b bench) {
			b.swapOn()
			withPatch("kubeletconfiguration+json.json", `[{"op": "add", "path": "/failSwapOn", "value": false}]`)(b)
		}},
		{name: "no forwarding, and a name for an endpoint", arrange: func(b bench) {
			_, port, _ := net.SplitHostPort(b.Address)
			b.Join.Endpoint = "kubernetes:" + port
			b.node.Shell("echo 0 >/proc/sys/net/ipv4/ip_forward; echo 127.0.0.1 kubernetes >>/etc/hosts")
		}},
	}
	if !testing.Short() {
		rows = append(rows, rarestMachines()...)
	}
	for i := range rows {
		rows[i].only = release.Ran
	}
	return rows
}

// rarestMachines try the same mechanisms on more set-ups. -short leaves them out.
func rarestMachines() []machineRow {
	const (
		flag, config, folder = k.CodeKubeletFlagInvalid, k.CodeKubeletConfigInvalid, k.CodeFolderUnusable
		confDir              = "mkdir /etc/kubelet.d; printf 'apiVersion: kubelet.config.k8s.io/v1beta1\\n" +
			"kind: KubeletConfiguration\\nmaxPods: %s' >/etc/kubelet.d/a.conf "
	)
	return []machineRow{
		{name: "a bad drop-in of the configuration", code: config, arrange: with(confDir+"-1", "--config-dir=/etc/kubelet.d"),
			mend: dropLine},
		{name: "no folder of drop-ins", code: flag, arrange: withFlags("--config-dir=/etc/kubelet.d"), mend: dropLine},
		{name: "a drop-in in a folder of its own", code: config, mend: dropLine,
			arrange: with(confDir+"-1; cd /etc/kubelet.d; mkdir a; mv a.conf a", "--config-dir=/etc/kubelet.d")},
		{name: "another file of configuration", code: flag, arrange: withFlags("--config=/etc/kubelet.yaml"), mend: dropLine},
		{name: "a typographic dash", code: flag, arrange: withFlags("\u2013max-pods=50"), mend: dropLine},
		{name: "a file for a folder", code: folder, arrange: withShell("mkdir /var/lib/kubelet; touch /var/lib/kubelet/pki"),
			mend: undo("rm /var/lib/kubelet/pki")},
		{name: "a folder for ca.crt", code: k.CodeLeftoverFiles, arrange: withShell("mkdir -p " + host.CACert),
			mend: commands},
		{name: "an underscore in the name", code: k.CodeNodeNameInvalid, mend: undo("rm " + joinEdits),
			arrange: withEdit(`s/^nodeRegistration:/&\n  name: worker_1/`)},
		{name: "a read-only root folder", code: folder, mend: undo("umount /opt/kubelet"),
			arrange: with("mkdir /opt/kubelet; mount -t tmpfs -o ro none /opt/kubelet", "--root-dir=/opt/kubelet")},
		{name: "a full /etc/kubernetes", code: k.CodeHostLimitReached, mend: undo("umount /etc/kubernetes"),
			arrange: withShell("mkdir /etc/kubernetes; mount -t tmpfs -o size=4k none /etc/kubernetes; echo " +
				">/etc/kubernetes/a")},
		{name: "another runtime's socket", code: k.CodeRuntimeUnreachable, mend: undo("echo >" + sandbox.DefaultsFile),
			arrange: withFlags("--container-runtime-endpoint=unix:///run/crio/crio.sock")},
		{name: "no image service", code: k.CodeRuntimeUnreachable, mend: undo("echo >" + sandbox.DefaultsFile),
			arrange: withFlags("--image-service-endpoint=unix:///run/stargz.sock")},
		{name: "a threshold over 100%", code: flag, arrange: withFlags("--eviction-hard=memory.available<200%"),
			mend: dropLine},
		{name: "a TLS version in OpenSSL's words", code: flag, arrange: withFlags("--tls-min-version=TLSv1.2"),
			mend: dropLine},
		{name: "a static policy without reservations", code: flag, arrange: withFlags("--cpu-manager-policy=static"),
			mend: dropLine},
		{name: "a built-in cloud provider", code: flag, arrange: withFlags("--cloud-provider=aws"), mend: dropLine},
		{name: "an empty client CA", code: config, late: true, mend: undo("echo >" + sandbox.DefaultsFile),
			arrange: with("touch /etc/clients.crt", "--client-ca-file=/etc/clients.crt")},
		{name: "contention without a lock", code: k.CodeKubeletNotRunning, late: true,
			arrange: withFlags("--exit-on-lock-contention"), mend: undo("echo >" + sandbox.DefaultsFile)},
		{name: "a kubelet that may not be run", code: k.CodeProgramMissing,
			arrange: withShell("rm /opt/bin/kubelet; cp /bin/true /opt/bin/kubelet; chmod -x /opt/bin/kubelet"),
			mend:    undo("ln -sf " + sandbox.Dir() + "/bin/kubelet /opt/bin")},
		{name: "kubelet.conf leads nowhere", code: k.CodeKubeletNotRunning, late: true, mend: undo("rm " + host.KubeletConf),
			arrange: withShell("mkdir /etc/kubernetes; ln -s /proc/none/kubelet.conf " + host.KubeletConf)},

		{name: "a root folder elsewhere", arrange: withFlags("--root-dir=/opt/kubelet")},
		{name: "a link to a disk", arrange: withShell("mkdir /opt/kubelet; ln -s /opt/kubelet /var/lib/kubelet")},
		{name: "a good drop-in of the configuration", arrange: with(confDir+"50", "--config-dir=/etc/kubelet.d")},
		{name: "another port", arrange: withFlags("--port=10260")},
		{name: "an unspecified node IP", arrange: withFlags("--node-ip=0.0.0.0")},
		{name: "an external cloud provider", arrange: withFlags("--cloud-provider=external --provider-id=lab://1")},
		{name: "values after their flags", arrange: withFlags("--v 2 --max-pods 50")},
		{name: "a log in JSON", arrange: withFlags("--logging-format=json")},
		{name: "a socket without its scheme",
			arrange: func(b bench) { b.Join.CRISocket = "/run/containerd/containerd.sock" }},
		{name: "flags that are commented out", arrange: withShell("mkdir -p /etc/default " + host.Manifests + "; touch " +
			host.Manifests + "/.kubelet-keep; echo '#KUBELET_EXTRA_ARGS=--network-plugin=cni' >" + sandbox.DefaultsFile)},
	}
}
