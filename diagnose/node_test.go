package diagnose_test

import (
	"io/fs"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/checks"
	"github.com/kubejoin/kubejoin/diagnose/internal/replay"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/testing/rules"
)

// A state is a snapshot of a real node that has worked for an hour, to be changed.
type state struct {
	*snapshot.Snapshot
	machine *host.Facts
	subject *snapshot.Subject
	node    *snapshot.Node
}

func (s state) young() state {
	s.machine.State.Age, s.node.Created = 20*time.Second, s.Now.Add(-20*time.Second)
	return s
}

func (s state) fromAfar() state {
	s.Host, s.Given = fact.Fact[host.Facts]{}, snapshot.Given{Admin: true, Node: s.node.Name}
	return s
}

func (s state) noNode() state {
	s.subject.Node = fact.Of(snapshot.Node{}, fs.ErrNotExist)
	return s
}

func (s state) silentFor(idle time.Duration) state {
	s.subject.Lease = fact.Known(snapshot.Lease{Term: 40 * time.Second, Idle: idle})
	return s
}

func (s state) noNetwork() state {
	s.machine.Runtime.NoNetwork = "cni plugin not initialized"
	s.node.Ready, s.node.Why = corev1.ConditionFalse, "NetworkPluginNotReady"
	return s
}

func (s state) exits(name string, attempt int, log string) {
	containers := &s.machine.Runtime.Containers.Value
	*containers = append(*containers,
		host.Container{Namespace: "kube-system", Pod: name + "-a", Name: name, Exit: 1, Attempt: attempt, Log: log})
}

func (s state) waits(name, reason string) {
	s.subject.Pods = []snapshot.NodePod{{Namespace: "kube-system", Name: name, System: true, Waiting: reason,
		Created: s.Now}}
}

func (s state) ended(line string) state {
	s.machine.State.Running, s.machine.Ports.Value = false, nil
	s.machine.State.Journal.Value = `E0102 03:04:05.000000 70 run.go:72] "command failed" err="` + line + `"`
	return s
}

func TestStatesOfANode(t *testing.T) {
	const noVerdict = "no verdict"
	unreachable := &fact.Failure{Kind: fact.Broken, Code: k.CodeEndpointUnreachable, Text: "connection refused"}
	for name, c := range map[string]struct {
		change func(state)
		want   k.Code
		// says is in the first finding, and heals says that waiting goes on.
		says  string
		heals bool
	}{
		"healthy": {change: func(state) {}},
		"booting": {change: func(s state) {
			s.machine.Scope, s.machine.State.Booting, s.Subject.Asked = host.Glance, true, false
		}, want: noVerdict},
		"an old error of a kubelet that works": {change: func(s state) {
			s.ended("the moon is full").machine.State.Running = true
		}},
		"that error, between two exits": {change: func(s state) {
			s.ended("the moon is full").machine.State.Running, s.machine.State.Restarted = true, true
		}, want: k.CodeKubeletNotRunning, says: "the moon is full"},
		"a last line that no check confirms": {change: func(s state) { s.ended("running with swap on is not supported") },
			want: k.CodeKubeletNotRunning, says: "swap on"},
		"that line, just after a boot": {change: func(s state) { s.young().ended("running with swap on is not supported") },
			want: noVerdict},
		"a kubelet that was stopped": {change: func(s state) { s.ended("").machine.State.Journal.Value = "" },
			want: k.CodeKubeletNotRunning, says: "enable --now"},
		"swap under a kubelet that runs": {change: func(s state) { s.machine.Swap.Value = []string{"/swap"} },
			says: "next start"},
		"an expired certificate": {change: func(s state) { s.machine.State.Certificate.Value.Expires = s.Now },
			want: k.CodeNodeCertificateRejected, says: "expired at"},
		"a rejected one": {change: func(s state) { s.subject.Node.Failure = &fact.Failure{Kind: fact.Rejected} },
			want: k.CodeNodeCertificateRejected, says: "issuer"},
		"little free space": {change: func(s state) { s.machine.Folders[0].Free = s.machine.Folders[0].Size / 11 },
			want: k.CodeHostLimitReached},
		"enough": {change: func(s state) { s.machine.Folders[0].Free = s.machine.Folders[0].Size / 9 }},
		"little memory": {change: func(s state) { s.node.Pressure = corev1.NodeMemoryPressure },
			want: k.CodeHostLimitReached},
		"no inodes": {change: func(s state) { s.machine.Folders[0].Inodes, s.machine.Folders[0].FreeInodes = 9, 0 },
			want: k.CodeHostLimitReached},
		"a threshold of its own": {change: func(s state) {
			s.machine.Folders[0].Free = 2 << 20
			s.machine.Settings["evictionHard.nodefs.available"] = kubelet.Setting{Value: "1Mi"}
		}},
		"a unit that is not enabled": {change: func(s state) { s.machine.Unit.Value.Disabled = true }, says: "reboot"},
		"no configuration": {change: func(s state) { s.ended("").machine.State = host.KubeletState{Age: time.Hour} },
			want: k.CodeJoinFailed},
		"none any more": {change: func(s state) { s.ended("config.yaml: no such file").machine.State.Configured = false },
			want: k.CodeKubeletNotRunning, says: "backup"},
		"no CA any more": {change: func(s state) {
			const field = "authentication.x509.clientCAFile"
			s.machine.MissingFiles, s.machine.Settings[field] = []string{field}, kubelet.Setting{Value: host.CACert}
		}, want: k.CodeKubeletConfigInvalid, says: "any other node"},
		"a masked unit": {change: func(s state) { s.machine.Unit.Value.Masked = true }, want: k.CodeProgramMissing,
			says: "enable --now"},
		"a heartbeat on time": {change: func(s state) { s.silentFor(11 * time.Second) }},
		"one that is late":    {change: func(s state) { s.silentFor(25 * time.Second) }, want: noVerdict},
		"none since it started": {change: func(s state) { s.silentFor(9 * time.Second).machine.State.Age = time.Second },
			want: noVerdict},
		"none yet after a boot":    {change: func(s state) { s.silentFor(time.Hour).young() }, want: noVerdict},
		"a kubelet that is frozen": {change: func(s state) { s.machine.State.Unhealthy = true }, want: noVerdict},
		"no heartbeat, though Ready": {change: func(s state) {
			s.silentFor(time.Minute).machine.State.Journal.Value = `"Failed to update lease" err="the moon is full"`
		}, want: k.CodeKubeletNotRunning, says: "the moon is full", heals: true},
		"a new host name": {change: func(s state) { s.machine.Hostname = "other" }, says: "--hostname-override=worker-1"},
		"which the kubelet has taken": {change: func(s state) { s.silentFor(time.Minute).machine.Hostname = "other" },
			want: k.CodeNodeNameMismatch},
		"which a script may override": {change: func(s state) {
			s.machine.Hostname, s.machine.Unit.Value.Wrapped = "other", true
		}},
		"a clock that is ahead": {change: func(s state) {
			s.ended("bootstrap-kubelet.conf: no such file").machine.State.Certificate.Value.Expires = s.Now
			s.subject.Failure = &fact.Failure{Code: k.CodeClockSkew, Text: "the clocks differ"}
		}, want: k.CodeClockSkew},
		"a cluster that was set up anew": {change: func(s state) {
			s.subject.Failure = &fact.Failure{Code: k.CodeClusterInfoCAStale}
		}, want: k.CodeClusterInfoCAStale, says: "kubelet.conf.old"},
		"a control plane that is a year old": {change: func(s state) {
			s.noNode().exits("kube-apiserver", 9, "F0102 context deadline exceeded")
			s.machine.State.Expiries = map[string]time.Time{"/a": s.Now.Add(time.Hour), "/b": s.Now.Add(-time.Hour)}
		}, want: k.CodeServingCertExpired, says: "renew all"},
		"its own API server is down": {change: func(s state) {
			s.subject.Failure, s.machine.State.LocalServer = unreachable, "192.0.2.20:6443"
		}, want: k.CodeEndpointUnreachable, heals: true},
		"a Node that cannot be read": {change: func(s state) { s.subject.Node = fact.Without[snapshot.Node]("a") },
			want: noVerdict},
		"a network that has just come": {change: func(s state) { s.noNetwork().machine.Runtime.NoNetwork = "" },
			want: noVerdict},
		"NotReady, where registered is enough": {change: func(s state) {
			s.node.Ready, s.Given.UntilRegistered = corev1.ConditionFalse, true
		}},
		"a foreign node IP": {change: func(s state) {
			s.machine.Settings["--node-ip"] = kubelet.Setting{Value: "192.0.2.7", Source: "/a"}
		}, says: "no address"},
		"an image that cannot be pulled": {change: func(s state) { s.machine.Runtime.Failures = []string{"ErrImageMoon"} },
			want: k.CodeImageUnavailable},
		"a node without kubeadm": {change: func(s state) { s.machine.Kubeadm = fact.Of("", fs.ErrNotExist) }},
		"from afar, rejected": {change: func(s state) {
			s.fromAfar().subject.Node.Failure = &fact.Failure{Kind: fact.Rejected}
		}, want: k.CodeKubeconfigRejected},
		"a manifest that does not parse, and what needs it": {change: func(s state) {
			s.young().exits("kube-scheduler", 3, "leaderelection lost")
			s.machine.State.Files.Value = []string{host.Manifest("kube-apiserver")}
			s.machine.State.Journal.Value = `E0102 file.go:187] "Could not process manifest file" path="` +
				host.Manifest("kube-apiserver")
		}, want: k.CodeSystemPodFailed, says: "Correct that file"},
		"a static Pod whose volume is not there": {change: func(s state) {
			s.machine.State.Files.Value = []string{host.Manifest("etcd")}
			s.machine.State.Journal.Value = `MountVolume.SetUp failed for volume "a" pod "etcd-worker-1": not a file
				E0102 a.go:1] "Failed to get status for pod" pod="kube-system/etcd-worker-1"`
		}, want: k.CodeControlPlaneNotRunning, says: "not a file", heals: true},
		"a refusal is placed at the setting that it names": {change: func(s state) {
			s.machine.Settings["maxPods"] = kubelet.Setting{Value: "-1", Flag: "max-pods", Source: "/a"}
			s.machine.Refusal.Value = "maxPods (--max-pods) must not be negative"
		}, want: k.CodeKubeletFlagInvalid},
		"a torn certificate": {change: func(s state) {
			s.ended("unable to read client-cert in existing bootstrap client config; bootstrap-kubelet.conf: no such file")
			s.machine.State.Certificate = fact.Without[host.Certificate]("it is empty")
		}, want: k.CodeNodeCertificateMissing, says: "kubeadm kubeconfig user"},
		"a runtime that hangs": {change: func(s state) {
			s.machine.Runtime.Name, s.machine.Runtime.Hangs = fact.Without[string]("timed out"), true
		}, want: k.CodeRuntimeUnreachable, says: "restart containerd", heals: true},
		"a configuration that the kubelet refuses": {change: func(s state) { s.machine.Refusal.Value = "a bad value" },
			want: k.CodeKubeletConfigInvalid, says: "restart kubelet"},
		"a runtime that is not ready": {change: func(s state) { s.machine.Runtime.NotReady = "the moon is full" },
			want: k.CodeRuntimeUnreachable, says: "the moon is full"},
		"no resolv.conf": {change: func(s state) {
			s.machine.MissingFiles, s.machine.Settings["resolvConf"] = []string{"resolvConf"}, kubelet.Setting{Source: "/a"}
		}, want: k.CodeKubeletConfigInvalid},
		"no certificate": {change: func(s state) {
			s.noNode().machine.State.Certificate = fact.Of(host.Certificate{}, fs.ErrNotExist)
		}, want: k.CodeNodeCertificateMissing, heals: true},
		"a kubeconfig that names none": {change: func(s state) {
			s.Subject = fact.Of(snapshot.Subject{Name: "worker-1"}, fs.ErrNotExist)
			s.machine.State.Certificate = fact.Of(host.Certificate{}, fs.ErrNotExist)
		}, want: k.CodeNodeCertificateMissing, heals: true},
		"an empty one": {change: func(s state) {
			s.ended("bootstrap-kubelet.conf: no such file").Subject = fact.Without[snapshot.Subject]("it has no cluster")
		}, want: k.CodeKubeletNotRunning, says: "it has no cluster"},
		"one that cannot be read": {change: func(s state) { s.Subject = fact.Without[snapshot.Subject]("denied") },
			want: noVerdict},
		"a request that is denied": {change: func(s state) {
			s.noNode().machine.State.Journal.Value = "certificate signing request is denied, reason: Policy"
		}, want: k.CodeCSRNotAutoApproved},
		"an address that the kubelet cannot bind": {change: func(s state) {
			s.ended("Failed to listen and serve: listen tcp 192.0.2.77:10250: bind: cannot assign requested address")
		}, want: k.CodeKubeletNotRunning, says: "192.0.2.77"},
		"no cloud provider": {change: func(s state) { s.node.AwaitsProvider = true }, want: k.CodeProviderIDMissing,
			heals: true},
		"a late network after a boot": {change: func(s state) { s.young().subject.Failure = unreachable }, want: noVerdict},
		"no Node yet":                 {change: func(s state) { s.young().noNode() }, want: noVerdict},
		"no Node any more": {change: func(s state) { s.noNode() }, want: k.CodeNodeNotRegistered, says: "restart",
			heals: true},
		"no API server": {change: func(s state) { s.subject.Failure = unreachable }, want: k.CodeEndpointUnreachable,
			heals: true},
		"a slow init": {change: func(s state) {
			s.subject.Failure, s.machine.State.LocalServer, s.machine.State.Joining = unreachable, "192.0.2.20:6443", true
		}, want: noVerdict},
		"only its own": {change: func(s state) { s.subject.Failure, s.subject.LocalServer = unreachable, "192.0.2.20:6443" },
			want: k.CodeEndpointUnreachable, says: "leads nowhere", heals: true},
		"no network":        {change: func(s state) { s.noNetwork() }, want: k.CodeCNIConfigMissing, heals: true},
		"which comes later": {change: func(s state) { s.noNetwork().Given.UntilRegistered = true }, says: "not initialized"},
		"or is coming": {change: func(s state) { s.noNetwork().waits("calico-node-a", "PodInitializing") },
			want: noVerdict},
		"no program of it": {change: func(s state) { s.machine.Runtime.MissingPlugins = []string{"bridge"} },
			want: k.CodeCNIPluginMissing},
		"a pause image that no Pod has needed": {change: func(s state) { s.machine.Runtime.MissingPause = "pause" },
			want: noVerdict},
		"a sandbox that fails": {change: func(s state) {
			s.machine.Runtime.Failures = []string{"with CreatePodSandboxError: rpc error: the moon is full"}
		}, want: k.CodePodSandboxFailed, says: "the moon is full"},
		"a first exit": {change: func(s state) { s.exits("kube-proxy", 0, "a") }, want: noVerdict},
		"one that no retry mends": {change: func(s state) { s.exits("kube-proxy", 0, "Error: unknown flag: --a") },
			want: k.CodeSystemPodFailed},
		"last words before a farewell": {change: func(s state) {
			s.exits("kube-flannel", 2, "E0102 03:04:05.000000 1 main.go:1] no lease\nI0102 Stopping\n")
		}, want: k.CodeSystemPodFailed, says: "no lease"},
		"etcd before what needs it": {change: func(s state) {
			s.exits("kube-apiserver", 2, "Error: no storage")
			s.exits("etcd", 2, "panic: freepages\ngoroutine 1")
		}, want: k.CodeSystemPodFailed, says: "freepages"},
		"a container that a node can do without": {change: func(s state) { s.exits("exporter", 2, "oops") }, says: "oops"},
		"a static Pod that never starts": {change: func(s state) {
			s.machine.State.Files.Value = append(s.machine.State.Files.Value, host.Manifest("etcd"))
		}, want: k.CodeControlPlaneNotRunning, heals: true},

		"from afar, no heartbeat": {change: func(s state) { s.fromAfar().node.Ready = corev1.ConditionUnknown },
			want: k.CodeKubeletNotRunning, heals: true},
		"from afar, a full disk": {change: func(s state) { s.fromAfar().node.DiskPressure = true },
			want: k.CodeHostLimitReached},
		"from afar, a dead runtime": {change: func(s state) {
			s.fromAfar().node.Ready, s.node.Why = corev1.ConditionFalse, "container runtime is down"
		}, want: k.CodeRuntimeUnreachable},
		"from afar, a sandbox that fails": {change: func(s state) {
			s.fromAfar().subject.Pods = []snapshot.NodePod{{Name: "web", Waiting: "Pending", SandboxFailure: "the moon is full"}}
		}, want: k.CodePodSandboxFailed, says: "the moon is full"},
		"from afar, a workload that crashes": {change: func(s state) { s.fromAfar().waits("web-a", "CrashLoopBackOff") }},
		"from afar, approved and not issued": {change: func(s state) {
			s.fromAfar().noNode().subject.Requests = []snapshot.Request{{Approved: s.Now}}
		}, want: k.CodeCSRNotIssued, heals: true},
		"out of time": {change: func(s state) { s.CutShort = true }, want: noVerdict},
		"from afar, an image": {change: func(s state) { s.fromAfar().waits("kube-proxy-a", "ErrImagePull") },
			want: k.CodeImageUnavailable},
		"from afar, Pods that could not be listed": {change: func(s state) { s.fromAfar().subject.PodsFailure = unreachable },
			want: noVerdict},
		"from afar, denied after it was issued": {change: func(s state) {
			s.fromAfar().noNode().subject.Requests = []snapshot.Request{{Created: s.Now, Denial: "no"}, {Issued: true}}
		}, want: k.CodeCSRNotAutoApproved, says: "denied"},
		"from afar, a new request": {change: func(s state) {
			s.fromAfar().noNode().subject.Requests = []snapshot.Request{{Created: s.Now}}
		}, want: noVerdict},
	} {
		s := replay.Load(t, replay.Node).Snapshot
		s.Host.Value.State.Age, s.Subject.Value.Node.Value.Created = time.Hour, s.Now.Add(-time.Hour)
		c.change(state{s, &s.Host.Value, &s.Subject.Value, &s.Subject.Value.Node.Value})
		report := checks.Judge(s, cause.WordingOf(t.Context()))
		rules.Report(t, report)
		got := firstError(report)
		if !report.Conclusive() {
			got = noVerdict
		}
		assert.Equal(t, c.want, got, "%s: %v", name, report)
		canEndAWait := slices.ContainsFunc(checks.Decide(s, cause.Wording{}).Errors, func(e checks.Error) bool {
			return e.HealsWithin != cause.AnyTime
		})
		assert.Equal(t, report.Err() != nil && !c.heals, canEndAWait, name)
		if c.want == "" && c.says == "" {
			assert.Empty(t, report.Findings, name)
		} else if c.says != "" && assert.NotEmpty(t, report.Findings, name) {
			assert.Contains(t, report.Findings[0].Message+report.Findings[0].Fix, c.says, name)
		}
	}
}
