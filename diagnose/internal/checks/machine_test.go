package checks_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
)

const swapLine = `E0102 03:04:05.000000 70 run.go:72] "command failed" err="running with swap on is not supported"`

func (w world) stopsAt(name, said string) world {
	w.m.Preflight.Value[name] = said
	return w
}

// failed leaves what a join does that got as far as the kubelet.
func (w world) failed(journal string) world {
	w.earlier.Files.Value, w.earlier.Journal = []string{host.KubeletConf, host.CACert}, fact.Known(journal)
	return w.stopsAt("FileAvailable--etc-kubernetes-kubelet.conf", host.KubeletConf+" already exists")
}

func (w world) certified(name string) world {
	w.earlier.Certificate = fact.Known(host.Certificate{Node: name, Expires: w.Now.Add(time.Hour)})
	return w
}

func (w world) running() world {
	w.earlier.Running = true
	return w
}

func (w world) versions(cluster, kubeadm, kubelet string) world {
	w.Cluster.Value.Network.KubernetesVersion, w.m.Kubeadm.Value, w.m.Kubelet.Value = cluster, kubeadm, kubelet
	return w
}

func TestProgramsAndTheRuntime(t *testing.T) {
	versions := func(cluster, kubeadm, kubelet string) func(world) {
		return func(w world) { w.versions("v1."+cluster+".0", "v1."+kubeadm+".0", "v1."+kubelet+".0") }
	}
	dead := func(w world) *host.Runtime {
		w.m.Runtime = host.Runtime{Socket: "unix:///a", Name: fact.Without[string]("refused")}
		return &w.m.Runtime
	}
	judge(t, beforeJoin, []row{
		{"healthy", func(world) {}, "", "kubeadm is v1.34.3 | serves CRI v1 | swap is off | own checks pass | no file of"},
		{"only glanced at", func(w world) { w.m.Scope = host.Glance },
			"skip programs, skip container-runtime, skip host, skip kubelet, skip earlier-join, no verdict", "kubeadm to run"},
		{"no kubelet", func(w world) { gone(&w.m.Kubelet); w.m.Unit.Value.Flaw.Place = "kubelet.service" },
			"program-missing", "/usr/bin/kubelet: it is not installed"},
		{"one that hangs", func(w world) { w.m.Kubelet.Failure = failure(fact.TimedOut) }, "skip programs, no verdict", ""},
		{"no kubeadm", func(w world) { gone(&w.m.Kubeadm) }, "program-missing", "kubeadm: it is not"},
		{"one that cannot run", func(w world) { w.m.Kubeadm.Failure = failure(fact.Refused) }, "program-missing",
			"cannot be run"},
		{
			"a machine that boots",
			func(w world) { w.m.Scope, w.earlier.Booting, w.Given.Question = host.Glance, true, snapshot.AboutNode },
			"skip programs, skip container-runtime, skip host, skip kubelet, no verdict",
			"to boot",
		},
		{"or joins", func(w world) { w.m.Scope, w.earlier.Joining, w.Given.Question = host.Glance, true, snapshot.AboutNode },
			"skip programs, skip container-runtime, skip host, skip kubelet, no verdict", "to start the kubelet"},
		{"a kubeadm that is one ahead", versions("33", "34", "33"), "", ""},
		{"two", versions("32", "34", "32"), "version-skew", "1.33 or later | of version 1.32"},
		{"one that is behind", versions("34", "33", "33"), "warning version-skew", "it is older"},
		{"too far to read the configuration", versions("31", "27", "30"), "version-skew", "cannot read"},
		{"a kubelet that is ahead", versions("33", "33", "34"), "warning version-skew", "kubelet v1.34"},
		{"three behind", versions("34", "34", "31"), "", ""},
		{"four", versions("34", "34", "30"), "warning version-skew", ""},
		{"a release that is not known", versions("34", "99", "34"), "warning version-skew, info version-unknown", ""},
		{"a kubelet of such a release", versions("34", "34", "99"), "warning version-skew, info version-unknown",
			"1.99"},
		{"a cluster that names none", func(w world) { w.versions("", "v1.34.0", "v1.34.0") }, "", ""},
		{"two runtimes, and one is chosen", func(w world) {
			w.m.Runtime.Candidates, w.Given.CRISocket = []string{"a", "b"}, "a"
		},
			"", ""},
		{"none", func(w world) { dead(w) }, "runtime-unreachable", "!enable --now | !another socket"},
		{"one that is stopped", func(w world) { dead(w).Service = "crio" }, "runtime-unreachable", "enable --now crio"},
		{"one elsewhere", func(w world) { dead(w).Candidates = []string{"unix:///b"} }, "runtime-unreachable",
			"--cri-socket unix:///b"},
		{"one that has just died", func(w world) { dead(w).Candidates = []string{"unix:///a"} }, "runtime-unreachable",
			"!--cri-socket unix"},
		{"one that says why", func(w world) { dead(w).Said = "bad TOML" }, "runtime-unreachable", "and says: bad TOML"},
		{"and listens", func(w world) { dead(w).Said, w.m.Runtime.Listens = "no snapshotter", true },
			"runtime-cri-unavailable", "and says: no snapshotter"},
		{"and says nothing", func(w world) { dead(w).Listens = true }, "runtime-cri-unavailable", "something listens"},
		{"one that only root sees", func(w world) { dead(w).Name.Failure.Kind = fact.Forbidden }, "skip container-runtime",
			""},
		{"one that names no cgroup driver", func(w world) { w.m.Runtime.CgroupDriver = "" },
			"skip container-runtime/cgroup-driver", ""},
		{"one that tells the kubelet", func(w world) { w.set("cgroupDriver", "cgroupfs").m.Runtime.TellsKubelet = true }, "",
			""},
		{"one on TCP", func(w world) { dead(w).Socket = "tcp://a:1" }, "skip container-runtime", ""},
		{"kubeadm's cgroup driver", func(w world) { delete(w.m.Settings, "cgroupDriver") }, "", ""},
		{"which may be set where it is not seen", func(w world) {
			delete(w.m.Settings, "cgroupDriver")
			w.Kubelet.Value.Flaw = "a"
		},
			"join-config-missing, skip container-runtime/cgroup-driver", ""},
		{"a kubelet that is too old to follow the runtime", func(w world) {
			versions("31", "31", "30")(w.set("cgroupDriver", "cgroupfs"))
			w.m.Runtime.TellsKubelet = true
		}, "cgroup-driver-mismatch", "/set/cgroupDriver"},
	})
	judge(t, asNode, []row{
		{"healthy", func(world) {}, "", "its unit is active | is Ready | system containers"},
		{"two runtimes", func(w world) { w.m.Runtime.Candidates = []string{"a", "b"} }, "", ""},
		{"no kubeadm", func(w world) { gone(&w.m.Kubeadm) }, "", "the kubelet is v1"},
		{"no kubelet", func(w world) { gone(&w.m.Kubelet) }, "program-missing", ""},
		{"an old kubeadm", versions("34", "30", "34"), "", ""},
		{"the kubelet's own cgroup driver", func(w world) { delete(w.m.Settings, "cgroupDriver") },
			"cgroup-driver-mismatch", `is "cgroupfs"`},
		{"which a script may set", func(w world) { delete(w.m.Settings, "cgroupDriver"); w.m.Unit.Value.Wrapped = true },
			"skip kubelet/unit", ""},
	})
}

func TestTheHost(t *testing.T) {
	swapOn := func(w world) world {
		w.m.Swap.Value = []string{"/swap"}
		return w
	}
	free := func(w world, i int, bytes uint64) world {
		w.m.Folders = []host.Folder{{Path: "/a", Size: 100 << 30, Free: 50 << 30}, {Path: "/b", Size: 9 << 30, Free: 1 << 30}}
		w.m.Folders[i].Free = bytes
		return w
	}
	judge(t, beforeJoin, []row{
		{"swap", func(w world) { swapOn(w) }, "swap-enabled", "/proc/swaps: swap is on (/swap)"},
		{"which is allowed", func(w world) { swapOn(w).set("failSwapOn", "false") }, "", "allows swap"},
		{"or may be", func(w world) { swapOn(w).m.Unit.Value.Wrapped = true }, "skip host/swap, skip kubelet/unit", ""},
		{"cgroup v1", func(w world) { w.m.Cgroups.Value.V2 = false }, "", ""},
		{"a port of the kubelet", func(w world) { w.set("port", "1").m.Ports.Value = []int{1, 10250} }, "port-in-use",
			"port 1:"},
		{"files that another check names", func(w world) {
			w.stopsAt("FileAvailable--a", "a").stopsAt("DirAvailable--a", "a")
		}, "", ""},
		{"an error that only looks like one", func(w world) { w.stopsAt("Moon", "/a already exists") }, "preflight-failed",
			""},
		{"under an old kubelet", func(w world) { swapOn(w).running() }, "swap-enabled", ""},
		{"with settings that are not seen", func(w world) { swapOn(w).Kubelet.Failure = failure(fact.Forbidden) },
			"skip configuration/kubelet, skip host/swap, skip kubelet/configuration", ""},
		{"or a unit", func(w world) { swapOn(w).m.Unit.Failure = failure(fact.Forbidden) },
			"skip host/swap, skip kubelet/unit", ""},
		{"or with none", func(w world) { swapOn(w).m.Unit.Failure = failure(fact.Absent) },
			"swap-enabled, skip kubelet/unit", ""},
		{"but for this one", func(w world) { swapOn(w).set("failSwapOn", "true").m.Unit.Value.Wrapped = true },
			"swap-enabled, skip kubelet/unit", "/set/failSwapOn"},
		{"controllers that are not needed", func(w world) {
			w.set("cgroupsPerQOS", "false").m.Cgroups.Value.Controllers = nil
		},
			"", ""},
		{"cgroup v2 under 1.35", func(w world) { w.versions("v1.35.0", "v1.35.0", "v1.35.0") }, "", ""},
		{"the kernel's defaults", func(w world) { w.set("protectKernelDefaults", "true").m.Sysctls = defaults() }, "", ""},
		{"but for one", func(w world) {
			w.set("protectKernelDefaults", "true").m.Sysctls = defaults()
			w.m.Sysctls["kernel/panic"] = fact.Known("0")
		}, "kernel-setting-missing", "sysctl -w kernel.panic=10 | !modprobe"},
		{"or one that is larger", func(w world) {
			w.set("protectKernelDefaults", "true").m.Sysctls = defaults()
			w.m.Sysctls["kernel/panic"] = fact.Known("30")
		}, "kernel-setting-missing", "it is 30"},
		{"or one that is not seen", func(w world) {
			w.set("protectKernelDefaults", "true").m.Sysctls = defaults()
			w.m.Sysctls["kernel/panic"] = fact.Without[string]("a")
		}, "skip host/kernel", ""},
		{"inotify instances that a kubelet holds", func(w world) { w.running().m.InotifyLeft.Value = false }, "", ""},
		{"little space", func(w world) { free(w, 0, 9<<30) }, "host-limit-reached", "below 10240 MiB"},
		{"with no threshold", func(w world) { free(w, 0, 1<<30).set("evictionHard.nodefs.available", "100%") }, "", ""},
		{"or only another", func(w world) { free(w, 0, 1<<30).set("evictionHard.memory.available", "1Gi") }, "", ""},
		{"or one in bytes", func(w world) { free(w, 0, 19<<30).set("evictionHard.nodefs.available", "20Gi") },
			"host-limit-reached", ""},
		{"or a plain number", func(w world) { free(w, 0, 1<<30).set("evictionHard.nodefs.available", "50") }, "", ""},
		{"little for logs", func(w world) { free(w, 1, 2<<20) }, "", ""},
		{"none", func(w world) { free(w, 1, 0) }, "host-limit-reached", "/b: "},
		{"one file system is named once", func(w world) { free(w, 0, 0).m.Folders[1] = host.Folder{Size: 100 << 30} },
			"host-limit-reached", ""},
		{"one that has no size", func(w world) { w.m.Folders = []host.Folder{{}} }, "", ""},
		{"a read-only one", func(w world) { w.m.Folders[1].Flaw = host.Flaw{Place: "/b", Problem: "read-only"} },
			"folder-unusable", "/b: nothing can be written"},
		{"a port of an old kubelet", func(w world) { w.running().m.Ports.Value = []int{10248} }, "", ""},
		{"at which kubeadm stops", func(w world) { w.running().stopsAt("Port-10250", "a") }, "port-in-use", "stop kubelet"},
		{"and at its files", func(w world) { w.running().failed("").stopsAt("Port-10250", "a").Node.Failure = nil },
			"leftover-files", ""},
		{"another port", func(w world) { w.running().stopsAt("Port-6443", "a") }, "port-in-use", "sport = :6443"},
		{"another process", func(w world) { w.failed("").stopsAt("Port-10250", "a") }, "port-in-use, leftover-files",
			"sport = :10250"},
		{"no bridge filter", func(w world) {
			w.stopsAt("FileContent--a", "/proc/sys/net/bridge/bridge-nf-call-iptables does not exist")
		}, "kernel-setting-missing", "modprobe br_netfilter | iptables: kubeadm stops | !own checks pass"},
		{"a kubelet that kubeadm finds too new", func(w world) { w.stopsAt("KubeletVersion", "a") }, "version-skew", ""},
		{"or does not find", func(w world) { gone(&w.stopsAt("KubeletVersion", "a").m.Kubelet) },
			"program-missing, preflight-failed", ""},
		{"what we say better", func(w world) { swapOn(w).stopsAt("Swap", "running with swap on is not supported") },
			"swap-enabled", "!kubeadm stops"},
		{"not root", func(w world) { w.stopsAt("IsPrivilegedUser", "a").earlier.Files.Value = []string{host.KubeletConf} },
			"preflight-failed, leftover-files", "sudo"},
		{"a preflight that did not end", func(w world) {
			w.m.Preflight.Failure, w.earlier.Files.Value = failure(fact.Unseen), []string{host.KubeletConf, host.CACert}
		}, "leftover-files, skip host/preflight", "!ca.crt"},
		{"or is left out", func(w world) {
			w.m.Preflight, w.earlier.Files.Value = fact.Fact[map[string]string]{}, []string{host.KubeletConf}
		}, "", ""},
		{"a worker needs no default route", func(w world) { w.m.DefaultRoutes.Value = nil }, "", ""},
	})
	judge(t, func(t *testing.T) world {
		w := controlPlane(t)
		w.Host, w.Given.Machine = beforeJoin(t).Host, true
		return w
	}, []row{
		{"its own address", func(w world) { w.m.DefaultRoutes.Value = nil }, "", ""},
		{"another's", func(w world) { w.Given.AdvertiseAddress = "192.0.2.7" }, "advertise-address-invalid", "etcd cannot"},
		{"with external etcd", func(w world) { w.uploaded(true).Given.AdvertiseAddress = "192.0.2.7" }, "", ""},
		{"that of its route", func(w world) { w.Given.AdvertiseAddress = "" }, "", ""},
		{"of no route", func(w world) { w.Given.AdvertiseAddress, w.m.DefaultRoutes.Value = "0.0.0.0", nil },
			"advertise-address-invalid", "no default route"},
		{"of another family", func(w world) { w.Given.AdvertiseAddress, w.m.DefaultRoutes.Value = "", []string{"IPv6"} },
			"advertise-address-invalid", "an IPv6 address"},
		{"its own, for every node", func(w world) {
			w.Given.AdvertiseAddress, w.Cluster.Value.BindAddresses["a"] = "", "192.0.2.20"
		}, "", ""},
		{"no Pod of etcd", func(w world) { w.hosted() }, "etcd-member-unhealthy", ""},
	})
}

func defaults() map[string]fact.Fact[string] {
	all := map[string]fact.Fact[string]{}
	for name, value := range host.KernelDefaults() {
		all[name] = fact.Known(value)
	}
	return all
}

func TestTheKubelet(t *testing.T) {
	const flag, field = "kubelet-flag-invalid", "kubelet-config-invalid"
	refuses := func(w world, said string) world {
		w.m.Refusal.Value = said
		return w
	}
	judge(t, beforeJoin, []row{
		{"a masked unit", func(w world) { w.m.Unit.Value.Masked = true }, "program-missing", "!enable --now"},
		{"a bad patch", func(w world) { w.m.BadPatch.Place = "/a" }, "argument-invalid", ""},
		{"a dead proxy", func(w world) { w.ViaProxy, w.m.Unit.Value.ProxySource = failure(fact.Broken), "/a" },
			"proxy-refused", "NO_PROXY"},
		{"what it finds only later", func(w world) { w.set("kubeReserved.moon", "1").set("registerNode", "false") }, field +
			", node-not-registered", ""},
		{"a file that is not there", func(w world) { w.set("tlsCertFile", "/a").m.MissingFiles = []string{"tlsCertFile"} },
			field, "/set/tlsCertFile"},
		{"a flaw of no file", func(w world) { w.m.Unit.Value.Flaw.Place = "kubelet.service" }, "kubelet-unit-invalid", ""},
		{"of a unit with no command", func(w world) { w.m.Unit.Value = host.Unit{Flaw: host.Flaw{Place: "/a:1"}} },
			"kubelet-unit-invalid", ""},
		{"one that is not enabled yet", func(w world) { w.m.Unit.Value.Disabled = true }, "", ""},
		{"no --kubeconfig", func(w world) { delete(w.m.Settings, "--kubeconfig") }, flag, "never asks"},
		{"no need to bootstrap", func(w world) { delete(w.certified("worker-1").m.Settings, "--bootstrap-kubeconfig") }, "",
			""},
		{"from another file", func(w world) { w.set("--bootstrap-kubeconfig", "/a") }, flag, "waits in vain"},
		{"our rules, where it is not asked", func(w world) { w.set("maxPods", "-1").m.Refusal = fact.Fact[string]{} },
			field, "in that file"},
		{"or does not answer", func(w world) { w.set("maxPods", "-1").m.Refusal.Failure = failure(fact.Unseen) },
			field + ", skip kubelet", ""},
		{"it outranks them", func(w world) { w.set("maxPods", "-1") }, "", "accepts its flags"},
		{"a word that it quotes", func(w world) { refuses(w, "a").m.RefusedWord = "/word:1" }, flag, "/word:1: the"},
		{"a flag", func(w world) { refuses(w.set("--moon", ""), "kubelet flag: unknown flag: --moon") }, flag, "/set/moon"},
		{"not one that begins alike", func(w world) { refuses(w.set("--moon", ""), "kubelet flag: --moons") }, flag,
			"10-kubeadm.conf:6"},
		{"a gate", func(w world) {
			refuses(w.set("featureGates.Moon", "true").set("featureGatesOfOld", ""), "featureGatesOfOld: no gate Moon")
		}, field, "/set/featureGates.Moon"},
		{"a label", func(w world) {
			w.set("--node-labels.a.io/b", "").set("--node-labels.a.io/allowed", "")
			refuses(w, "unknown labels: [a.io/b] --node-labels in the namespace must be a.io/allowed")
		}, flag, "/set/node-labels.a.io/b"},
		{"an entry", func(w world) { refuses(w.set("qosReserved.moon", "1"), "cannot reserve moon") }, field,
			"/set/qosReserved.moon"},
		{"the longest name", func(w world) { refuses(w.set("port", "1").set("healthzPort", "1"), "healthzPort is port") },
			field, "/set/healthzPort"},
		{"no default, and no heading", func(w world) {
			refuses(w.set("syncFrequency", "0s").set("is", "1"), "the kind of apiVersion is syncFrequency")
		}, field, "kube-system/kubelet-config: the"},
		{"a node IP of its own", func(w world) { w.set("--node-ip", "192.0.2.20") }, "", ""},
		{"any", func(w world) { w.set("--node-ip", "::") }, "", ""},
		{"a second that is not", func(w world) { w.set("--node-ip", "192.0.2.20,2001:db8::1") }, "warning node-ip-invalid",
			""},
		{"among addresses that are not seen", func(w world) {
			w.set("--node-ip", "192.0.2.7").m.Addresses.Failure = failure(fact.Unseen)
		},
			"", ""},
		{"no resolv.conf", func(w world) { w.set("resolvConf", "/a").m.MissingFiles = []string{"resolvConf"} },
			"warning " + field, ""},
	})
	judge(t, asNode, []row{
		{"a file that is not there", func(w world) { w.set("tlsCertFile", "/a").m.MissingFiles = []string{"tlsCertFile"} },
			field, "!other node"},
		{"a label that the server refuses", func(w world) {
			w.notReady("a").earlier.Journal.Value = `"Unable to register node" err="nodes a is forbidden: ` +
				`is not allowed to set the following labels: a"`
		}, flag, ""},
		{"another kubeconfig", func(w world) { w.set("--kubeconfig", "/a") }, "", ""},
		{"a flag", func(w world) { refuses(w.set("--moon", ""), "--moon is full") }, flag, "remove --moon"},
		{"with another gate than its field's", func(w world) { refuses(w, "cgroupDriver is full") }, field,
			"config.yaml:15 | restart kubelet"},
	})
}

func TestAnEarlierJoin(t *testing.T) {
	const refused = `E0102 a.go:1] "Unable to register node" err="the moon is full"`
	own := func(w world) *snapshot.Registration {
		w.certified("worker-1").Own = fact.Known(snapshot.Registration{Name: "worker-1",
			Review: fact.Known[[]k.Finding](nil)})
		return &w.Own.Value
	}
	registered := func(w world) world {
		w.Node = fact.Known(snapshot.Node{Ready: corev1.ConditionTrue})
		w.OwnNode = w.Node
		return w.failed("").running()
	}
	judge(t, beforeJoin, []row{
		{"its files", func(w world) { w.failed("") }, "leftover-files", "Move them aside, and join | kubelet.conf.old"},
		{"beside an API server", func(w world) {
			w.failed("").earlier.Files.Value = []string{host.Manifest("kube-apiserver")}
		},
			"leftover-files", "take a backup | !mv "},
		{"that cannot be listed", func(w world) { w.earlier.Files.Failure = failure(fact.Forbidden) }, "skip earlier-join",
			""},
		{"a cause that has gone", func(w world) { w.failed(swapLine) }, "leftover-files, warning join-failed", ""},
		{"one that no check sees", func(w world) { w.failed(`"command failed" err="the moon is full"`) },
			"kubelet-not-running, leftover-files", "the moon is full"},
		{"after the files are moved", func(w world) {
			clear(w.failed(`"command failed" err="the moon is full"`).m.Preflight.Value)
		},
			"warning kubelet-not-running", ""},
		{"all of them", func(w world) { w.earlier.Journal = fact.Known(`"command failed" err="the moon is full"`) }, "", ""},
		{"a kubelet that waits for a join", func(w world) {
			w.failed(`"command failed" err="open /a/config.yaml: no such file"`)
		},
			"leftover-files", ""},
		{"one without a certificate", func(w world) { w.failed("").running() }, "node-certificate-missing, leftover-files",
			"Move them aside, and"},
		{"one without a Node", func(w world) { own(w.failed(refused).running()) }, "node-not-registered, leftover-files",
			"It last said | Move them aside, and"},
		{"for a proxy that is gone", func(w world) { own(w.failed(refused + " proxyconnect").running()) }, "leftover-files",
			""},
		{"one that may work", func(w world) { w.failed("").running().certified("worker-1").Node.Failure = nil },
			"leftover-files", "could not be seen whether | !mv "},
		{"one that has registered", func(w world) { own(registered(w)) }, "leftover-files",
			"delete the Node | is this machine"},
		{"and has stopped", func(w world) { own(registered(w)); w.earlier.Running = false },
			"node-name-taken, leftover-files",
			"!delete the Node that"},
		{"under another name", func(w world) { own(registered(w)); w.certified("other") },
			"node-name-taken, node-name-mismatch, leftover-files", "pki.old"},
		{"which a cloud provider may give", func(w world) {
			w.certified("other").versions("v1.28.0", "v1.28.0", "v1.28.0").set("--cloud-provider",
				"gce").Cluster.Value.APIVersion = "v1beta3"
		}, "", ""},
		{"or the join", func(w world) { w.certified("other").set("--hostname-override", "Other") }, "", ""},
		{"a certificate that has expired", func(w world) { w.certified("other").earlier.Certificate.Value.Expires = w.Now },
			"", ""},
		{"one that is rejected", func(w world) { own(w).Failure = failure(fact.Rejected) }, "node-certificate-rejected", ""},
		{"of another CA", func(w world) { w.certified("worker-1").OwnIssued = fact.Known(false) },
			"node-certificate-rejected", ""},
		{"that is accepted", func(w world) { own(w); w.OwnIssued = fact.Known(false) }, "",
			"the kubelet's certificate could"},
		{"of this CA", func(w world) { w.certified("worker-1").OwnIssued = fact.Known(true) }, "", ""},
		{"whose Node is refused", func(w world) { own(w).Failure = failure(fact.Refused) }, "join-blocked-by-admission", ""},
		{"it worked", func(w world) { *w.m = *asNode(t).m }, "warning node-already-joined", ""},
		{"or goes on", func(w world) { *w.m = *asNode(t).m; w.earlier.Joining = true }, "",
			"kubeadm is running"},
	})
}
