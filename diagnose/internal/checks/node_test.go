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

const waits = "skip node, no verdict"

// fromAfar is an admin's view of one node.
func fromAfar(t *testing.T) world {
	w := asNode(t)
	w.Host, w.Given = fact.Fact[host.Facts]{}, snapshot.Given{Admin: true, Node: w.node.Name}
	w.subject.Lease = fact.Fact[snapshot.Lease]{}
	return w
}

func (w world) aged(age time.Duration) world {
	w.earlier.Age, w.node.Created = age, w.ago(age)
	return w
}

func (w world) notReady(why string) world {
	w.node.Ready, w.node.Why = corev1.ConditionFalse, why
	return w
}

func (w world) registeredIsEnough() world {
	w.Given.UntilRegistered = true
	return w
}

func (w world) pod(name, waiting string, age time.Duration) *snapshot.NodePod {
	w.subject.Pods = []snapshot.NodePod{{Namespace: "kube-system", Name: name, System: true, Container: "main",
		Waiting: waiting, Created: w.ago(age)}}
	return &w.subject.Pods[0]
}

func (w world) container(name string, exit, attempt int, age time.Duration) *host.Container {
	all := &w.m.Runtime.Containers.Value
	*all = append(*all, host.Container{Namespace: "kube-system", Pod: name + "-a", Name: name, Running: exit == 0,
		Exit: exit, Attempt: attempt, Age: age, Log: "its last line"})
	return &(*all)[len(*all)-1]
}

func TestANodeFromAfar(t *testing.T) {
	const noNetwork = "NetworkPluginNotReady"
	asked := func(r snapshot.Request, age time.Duration) func(world) {
		return func(w world) {
			gone(&w.subject.Node)
			r.Created = w.ago(age)
			w.subject.Requests = []snapshot.Request{r}
		}
	}
	judge(t, fromAfar, []row{
		{"no server", func(w world) { w.subject.Failure = broken(k.CodeEndpointUnreachable) },
			"kubeconfig-server-unreachable", ""},
		{"an old certificate", func(w world) { w.subject.Failure = broken(k.CodeServingCertExpired) },
			"serving-cert-expired", ""},
		{"no Node", func(w world) { gone(&w.subject.Node) }, "node-not-registered", "no request"},
		{"a pending request", asked(snapshot.Request{}, 7*time.Second), "csr-not-auto-approved", "Node worker-1: its"},
		{"a younger one", asked(snapshot.Request{}, 5*time.Second), waits, "has asked for"},
		{"one that is approved", asked(snapshot.Request{Approved: time.Now()}, 5*time.Second), waits, ""},
		{"or has failed", asked(snapshot.Request{Failed: true}, 0), "csr-not-issued", ""},
		{"or is issued", asked(snapshot.Request{Issued: true}, 50*time.Second), waits, ""},
		{"long ago", asked(snapshot.Request{Issued: true}, 70*time.Second), "node-not-registered", "was issued"},
		{"NotReady", func(w world) { w.notReady("the moon is full") }, "node-not-ready", "the moon is full"},
		{"at first", func(w world) { w.aged(50 * time.Second).notReady("") }, waits, "to become Ready"},
		{"but for pressure", func(w world) { w.aged(0).node.Pressure = corev1.NodePIDPressure }, "host-limit-reached", "PID"},
		{"of its disk", func(w world) { w.aged(0).registeredIsEnough().node.DiskPressure = true }, "host-limit-reached", ""},
		{"what a lost node last said is stale", func(w world) { w.node.Ready, w.node.DiskPressure = "Unknown", true },
			"kubelet-not-running", ""},
		{"a lost node is not enough", func(w world) { w.registeredIsEnough().node.Ready = corev1.ConditionUnknown },
			"kubelet-not-running", ""},
		{"no network", func(w world) { w.aged(6 * time.Second).notReady(noNetwork) }, "cni-config-missing", ""},
		{"at first", func(w world) { w.aged(4 * time.Second).notReady(noNetwork) }, waits, ""},
		{"which comes later", func(w world) { w.aged(0).registeredIsEnough().notReady(noNetwork) },
			"warning cni-config-missing", "has registered"},
		{"or is coming", func(w world) { w.notReady(noNetwork).pod("cilium-a", "Pending", 4*time.Minute) }, waits,
			"the Pod of"},
		{"for too long", func(w world) { w.notReady(noNetwork).pod("cilium-a", "Pending", 6*time.Minute) },
			"cni-config-missing", ""},
		{"with another Pod", func(w world) { w.notReady(noNetwork).pod("web", "Pending", 0) }, "cni-config-missing", ""},
		{"or one that fails", func(w world) { w.notReady(noNetwork).pod("cilium-a", "ErrImagePull", 0).System = false },
			"cni-config-missing", ""},
		{"a system Pod", func(w world) { w.pod("kube-vip-a", "RunContainerError", 0) }, "system-pod-failed",
			"main is in Run"},
		{"where registered is enough", func(w world) { w.registeredIsEnough().pod("etcd-a", "CrashLoopBackOff", 0) },
			"warning system-pod-failed", ""},
		{"one that is starting", func(w world) { w.pod("kube-proxy-a", "ContainerCreating", 4*time.Minute) }, waits, ""},
		{"for too long", func(w world) { w.pod("kube-proxy-a", "ContainerCreating", 6*time.Minute) }, "pod-sandbox-failed",
			""},
		{"where registered is enough", func(w world) {
			w.registeredIsEnough().pod("kube-proxy-a", "ContainerCreating", time.Hour).SandboxFailure = "a"
			w.subject.PodsFailure = failure(fact.Broken)
		}, "", ""},
		{"one whose init containers never end", func(w world) { w.pod("kube-proxy-a", "PodInitializing", time.Hour) },
			"pod-sandbox-failed", "not started in five minutes"},
		{"one that the kubelet never took", func(w world) { w.pod("kube-proxy-a", "Pending", time.Hour) },
			"pod-sandbox-failed", "not started in five minutes"},
		{"an old one that starts again", func(w world) {
			w.pod("kube-proxy-a", "PodInitializing", time.Hour).NotReadySince = w.ago(time.Minute)
		}, waits, ""},
		{"one that fails, and is not vital", func(w world) { w.pod("exporter-a", "CrashLoopBackOff", 0) }, "", ""},
		{
			"one that is not vital",
			func(w world) { w.pod("exporter-a", "ContainerCreating", time.Hour).HasSandbox = true },
			"",
			"",
		},
		{"or only has such a name inside its own", func(w world) { w.pod("backup-etcd-a", "CrashLoopBackOff", 0) }, "", ""},
		{"a workload without a sandbox", func(w world) { w.pod("a", "ContainerCreating", time.Hour).System = false },
			"pod-sandbox-failed", ""},
		{"a known failure of a sandbox", func(w world) {
			w.pod("web", "Pending", 0).SandboxFailure = `failed to find plugin "bridge" in path [/opt/cni/bin]`
		}, "cni-plugin-missing", "Pod kube-system/web"},
		{"a provider that may come", func(w world) { w.aged(0).node.AwaitsProvider = true }, waits, "the cloud provider"},
		{"or is not needed", func(w world) { w.registeredIsEnough().node.AwaitsProvider = true }, "", ""},
	})
}

func TestANodeOnItsMachine(t *testing.T) {
	down := func(w world) world {
		w.subject.Failure, w.subject.Server = broken(k.CodeEndpointUnreachable), "endpoint:1"
		return w
	}
	serves := func(w world, joining bool) world {
		w.earlier.LocalServer, w.earlier.Joining = "local:1", joining
		return w
	}
	stopped := func(w world, journal string) world {
		w.earlier.Running, w.m.Ports.Value, w.earlier.Journal.Value = false, nil, journal
		return w
	}
	const asksFor = `E0102 a.go:1] "Failed while requesting a signed certificate" err="the moon is full"`
	judge(t, asNode, []row{
		{"a balancer that takes a moment", func(w world) {
			serves(down(w), true).aged(20 * time.Second).subject.LocalServer = "a"
		},
			waits, "to lead to"},
		{"or longer", func(w world) { serves(down(w), true).aged(40 * time.Second).subject.LocalServer = "a" },
			"endpoint-unreachable", "leads nowhere"},
		{"or after kubeadm", func(w world) { serves(down(w), false).aged(0).subject.LocalServer = "a" },
			"endpoint-unreachable", "leads nowhere"},
		{"a control plane that boots", func(w world) { serves(down(w), false).aged(110 * time.Second) }, waits, "server at"},
		{"or that is down for a reason", func(w world) { serves(down(w), false).container("etcd", 1, 3, 0) },
			"system-pod-failed", ""},
		{"or has no Node yet", func(w world) { gone(&serves(w, true).subject.Node) }, waits, "control plane to start"},
		{"a worker waits less", func(w world) { down(w).aged(70 * time.Second) }, "endpoint-unreachable", ""},
		{"and not for a certificate", func(w world) { w.aged(0).subject.Failure = broken(k.CodeServingCertExpired) },
			"serving-cert-expired", ""},
		{"another CA, during a join", func(w world) {
			w.subject.Failure, w.earlier.Joining = broken(k.CodeClusterInfoCAStale), true
		},
			"cluster-info-ca-stale", "!mv "},
		{"its own has expired", func(w world) { down(w).earlier.Certificate.Value.Expires = w.Now },
			"node-certificate-rejected", ""},
		{"and is being replaced", func(w world) { w.earlier.Joining, w.earlier.Certificate.Value.Expires = true, w.Now }, "",
			""},
		{"a rejected token", func(w world) { gone(&w.earlier.Certificate); w.subject.Node.Failure = failure(fact.Rejected) },
			"node-certificate-missing", "--node worker-1 | !last said"},
		{"no certificate", func(w world) {
			gone(&w.subject.Node)
			gone(&w.earlier.Certificate)
			w.earlier.Journal.Value = asksFor
		},
			"node-certificate-missing", "the moon is full"},
		{"for a request that is pending", func(w world) {
			gone(&w.subject.Node)
			gone(&w.earlier.Certificate)
			w.subject.Requests = []snapshot.Request{{}}
		}, "csr-not-auto-approved", ""},
		{"an old request does not count", func(w world) {
			gone(&w.subject.Node)
			w.subject.Requests = []snapshot.Request{{}}
		},
			"node-not-registered", "restart kubelet"},
		{"a Node that is refused", func(w world) {
			gone(&w.subject.Node)
			w.earlier.Journal.Value = `"Unable to register node" a`
		},
			"node-not-registered", "last said | !restart kubelet"},
		{"a renamed node that is NotReady", func(w world) { w.notReady("a").m.Hostname = "other" }, "node-name-mismatch", ""},
		{"a name that a unit may hide", func(w world) { w.m.Hostname, w.m.Unit.Failure = "other", failure(fact.Forbidden) },
			"skip kubelet/unit", ""},
		{"a new kubelet of an old Node", func(w world) { w.notReady("a").earlier.Age = time.Second }, waits, ""},
		{"a frozen one whose Lease was not read", func(w world) {
			w.earlier.Unhealthy, w.subject.Lease = true, fact.Fact[snapshot.Lease]{}
		}, waits, ""},
		{"a silent one that says why", func(w world) { w.notReady("a").earlier.Unhealthy = true }, "node-not-ready",
			"!on that node"},
		{"even where registered is enough", func(w world) { w.registeredIsEnough().earlier.Unhealthy = true }, waits, ""},
		{"a network that does not load", func(w world) { w.m.Runtime.NoNetwork, w.m.Runtime.CNIFile = "a", "/a.conf" },
			"cni-config-missing", "not loaded /a.conf"},
		{"or is not there", func(w world) { w.m.Runtime.NoNetwork, w.m.Runtime.CNIFile = "a", "" }, "cni-config-missing",
			"!not loaded"},
		{"whose container has started", func(w world) {
			w.m.Runtime.NoNetwork = "a"
			w.container("flannel", 0, 0, time.Second)
		},
			waits, ""},
		{"long ago", func(w world) { w.m.Runtime.NoNetwork = "a"; w.container("flannel", 0, 0, time.Hour) },
			"cni-config-missing", ""},
		{"a Pod's status is older than its container", func(w world) { w.pod("kube-proxy-a", "CrashLoopBackOff", 0) }, "",
			""},
		{"swap, and NotReady", func(w world) { w.notReady("a").m.Swap.Value = []string{"/swap"} }, "swap-enabled", ""},
		{"swap, and stopped", func(w world) { stopped(w, swapLine).m.Swap.Value = []string{"/swap"} }, "swap-enabled", ""},
		{"an old line that a check does not confirm", func(w world) { w.notReady("a").earlier.Journal.Value = swapLine },
			"node-not-ready", ""},
		{"a line of a kubelet that has just started", func(w world) {
			w.aged(time.Second).earlier.Journal.Value = `"command failed" err="the moon is full"`
		}, "kubelet-not-running, skip node", "journalctl -u kubelet: | restart kubelet"},
		{"a kubelet that kubeadm is about to start", func(w world) { stopped(w, "").aged(0).earlier.Joining = true },
			"skip kubelet/journal, no verdict", ""},
		{"one that was just stopped", func(w world) { stopped(w, "").aged(0) }, "kubelet-not-running", "names no cause"},
		{"or disabled", func(w world) { stopped(w, "").m.Unit.Value.Disabled = true }, "kubelet-not-running", "nor enabled"},
		{"a journal that was not read", func(w world) { w.earlier.Journal.Failure = failure(fact.Forbidden) },
			"skip kubelet/journal", ""},
		{"an expired certificate of a control plane that runs", func(w world) {
			w.earlier.Expiries = map[string]time.Time{"/a": w.ago(time.Second), "/0": w.Now.Add(time.Second)}
		}, "warning serving-cert-expired", "/a: this"},
	})
}

func TestContainersAndSandboxes(t *testing.T) {
	const restarted, failed = "skip pods/containers, no verdict", "system-pod-failed"
	says := func(name, log string) func(world) { return func(w world) { w.container(name, 1, 3, 0).Log = log } }
	fails := func(line string) func(world) { return func(w world) { w.m.Runtime.Failures = []string{line} } }
	const taken = "listen tcp :6443: bind: address already in use"
	const ofSandbox = `"Error syncing pod, skipping" err="with CreatePodSandboxError: \"rpc error: `
	judge(t, asNode, []row{
		{"one that has just restarted", func(w world) { w.container("kube-proxy", 0, 2, 20*time.Second) }, restarted, ""},
		{"only once", func(w world) { w.container("kube-proxy", 0, 1, 0) }, "", ""},
		{"a while ago", func(w world) { w.container("kube-proxy", 0, 2, 30*time.Second) }, "", ""},
		{"that is not vital", func(w world) { w.container("exporter", 0, 2, 0) }, "", ""},
		{"that has done its work", func(w world) { w.container("kube-proxy", 0, 2, 0).Running = false }, "", ""},
		{"a first exit, long ago", func(w world) { w.container("kube-proxy", 1, 0, time.Hour) }, failed, "!killed"},
		{"a kill", func(w world) { w.container("kube-proxy", 137, 1, 0) }, failed, "it was killed"},
		{"what needs one that restarts", func(w world) {
			w.container("kube-apiserver", 1, 3, 0)
			w.container("etcd", 0, 2, 0)
		},
			restarted, ""},
		{"two that do not need each other", func(w world) {
			w.container("flannel", 1, 3, 0)
			w.container("kube-proxy", 1, 3, 0)
		},
			failed + ", " + failed, ""},
		{"one after one that restarts", func(w world) { w.container("flannel", 0, 2, 0); w.container("kube-proxy", 1, 3, 0) },
			failed + ", skip pods/containers", ""},
		{"a cause of the control plane", says("kube-apiserver",
			"Error: failed to create listener: failed to listen on a: "+taken),
			"port-in-use", ""},
		{"one that is not of its arguments", says("kube-apiserver", "Error: running with swap on is not supported"), failed,
			""},
		{"what needs one that exits", func(w world) { w.container("kube-apiserver", 1, 3, 0); w.container("etcd", 1, 3, 0) },
			failed, "etcd"},
		{"that is another's", says("kube-proxy", "Error: failed to create listener: failed to listen on a: "+taken), failed,
			""},
		{"a fatal line, and its stack", says("etcd", `{"level":"fatal","msg":"moon","stacktrace":"deep"}`+"\nlater"), failed,
			"moon | !deep | !later"},
		{"an old error", says("etcd", "E0102 old\n1\n2\n3\n4\nlast"), failed, ": last"},
		{"a sandbox's reason", fails(ofSandbox + `the moon\"" pod="a/b"`), "pod-sandbox-failed", "the moon [pods"},
		{"a workload's own", fails("CreateContainerError"), "", ""},
		{"a plugin that has come", fails(ofSandbox + `failed to find plugin "a" in path [/b]`), "", ""},
		{"an image that has", fails(ofSandbox + `failed to get sandbox image "a": failed to pull image`), "", ""},
		{"or that containerd 2 does not show", func(w world) {
			fails(ofSandbox + `failed to get sandbox image "a": failed to pull image`)(w)
			w.m.Runtime.Name.Value = "containerd 2.0"
		}, "image-unavailable", ""},
		{"a network that fails", fails(ofSandbox + "failed to setup network for sandbox"), "pod-sandbox-failed", ""},
		{"while it starts", func(w world) {
			fails(ofSandbox + "failed to setup network for sandbox")(w)
			w.pod("calico-a", "Pending", 0)
		}, "skip pods/sandboxes, no verdict", ""},
		{"where registered is enough", func(w world) {
			w.registeredIsEnough().m.Runtime.MissingPlugins = []string{"a"}
			w.pod("calico-a", "Pending", 0)
		}, "warning cni-plugin-missing", ""},
		{"and nothing comes", func(w world) { w.registeredIsEnough().m.Runtime.MissingPlugins = []string{"a"} },
			"cni-plugin-missing", ""},
		{"no image yet", func(w world) { w.registeredIsEnough().m.Runtime.MissingPause = "a" }, "warning image-unavailable",
			""},
		{"a static Pod that starts", func(w world) {
			w.aged(110 * time.Second).earlier.Files.Value = []string{host.Manifest("etcd")}
		},
			"skip pods/control-plane, no verdict", ""},
		{"one that was only made", func(w world) {
			w.earlier.Files.Value, w.container("etcd", 0, 0, 0).Running = []string{host.Manifest("etcd")}, false
		}, "control-plane-not-running", ""},
		{"containers that were not listed", func(w world) {
			w.earlier.Files.Value, w.m.Runtime.Containers.Failure = []string{host.Manifest("etcd")}, failure(fact.Unseen)
		}, "skip pods/containers", ""},
	})
}

func TestStuckNodes(t *testing.T) {
	nodes := func(w world, age time.Duration, names ...string) world {
		for _, name := range names {
			w.Admin.Nodes.Value = append(w.Admin.Nodes.Value, snapshot.Node{Name: name, Why: name, Created: w.ago(age)})
		}
		return w
	}
	troubled := func(name string, system bool) func(world) {
		return func(w world) {
			w.Admin.Troubled = []snapshot.NodePod{{Name: name, Node: "a", System: system, Waiting: "ErrImagePull"}}
		}
	}
	judge(t, anyNode, []row{
		{"one", func(w world) { nodes(w, time.Hour, "a") }, "warning node-not-ready", "node a: it"},
		{"a new one", func(w world) { nodes(w, 50*time.Second, "a") }, "", ""},
		{"three", func(w world) { nodes(w, time.Hour, "c", "a", "b") }, "warning node-not-ready", "3 nodes: a, b, c"},
		{"not in the way of a join", func(w world) { nodes(w, time.Hour, "a").Given.Question = snapshot.AboutJoin }, "", ""},
		{
			"or of another node",
			func(w world) { nodes(w, time.Hour, "a").Given.Question = snapshot.AboutNode },
			"no verdict",
			"",
		},
		{"a system Pod", troubled("kube-proxy-a", true), "warning image-unavailable", "node a"},
		{"a workload", troubled("kube-proxy-a", false), "", ""},
		{"one that is not vital", troubled("exporter", true), "", ""},
		{"a request without a Node", func(w world) { w.request("a", time.Hour).Issued = true },
			"warning node-not-registered", ""},
		{"a new one", func(w world) { w.request("a", 0).Issued = true }, "", ""},
		{"with one", func(w world) { nodes(w, 0, "a").request("a", time.Hour).Issued = true }, "", ""},
		{"of no kubelet", func(w world) { w.request("", time.Hour).Issued = true }, "", ""},
		{"among Nodes that were not listed", func(w world) {
			w.request("a", time.Hour).Issued, w.Admin.Nodes.Failure = true, failure(fact.Forbidden)
		}, "", ""},
	})
}
