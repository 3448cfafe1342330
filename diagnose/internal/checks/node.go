package checks

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

var nodeChecks = []check{
	{part: "certificate", when: isNode, judge: nodeCertificate},
	{judge: subject},
}

func isReady(s *snapshot.Snapshot) bool {
	return s.Subject.Value.Node.Value.Ready == corev1.ConditionTrue
}

func hasExpired(s *snapshot.Snapshot) bool {
	own := s.Host.Value.State.Certificate
	return own.OK() && !s.Now.Before(own.Value.Expires) && !s.Subject.Value.Failure.Has(kubejoin.CodeClockSkew)
}

func nodeCertificate(s *snapshot.Snapshot) outcome {
	e := s.Host.Value.State
	if hasExpired(s) && !e.Joining {
		return found(
			cause.NodeCertificateExpired.At(quote.Text(e.CertificateFile), "the kubelet's client certificate expired at %s, "+
				"by this machine's clock", e.Certificate.Value.Expires.UTC().Format(time.RFC3339)))
	}
	if e.Certificate.OK() && s.Subject.Value.Node.Failure.Is(fact.Rejected) {
		return outcome{findings: []finding{rejected(s)}}
	}
	if f, ok := misnamed(s, cause.NodeRenamed.Naming(quote.Text(e.Certificate.Value.Node))); ok {
		f.Cause = f.ErrorIf(!isReady(s) || isSilent(s)) // a kubelet keeps its name until it starts again
		return found(f)
	}
	return outcome{}
}

// isSilent reports whether the kubelet has missed a heartbeat, or has sent none since it started. Its Node stays Ready
// for most of a minute after that, and for good if the controller manager is down.
func isSilent(s *snapshot.Snapshot) bool {
	lease := s.Subject.Value.Lease
	return lease.OK() && lease.Value.Idle > min(lease.Value.Term/2, s.Host.Value.State.Age+time.Second)
}

var leaseError = regexp.MustCompile(`"Failed to (?:ensure|update) lease.*`)

func silent(s *snapshot.Snapshot) outcome {
	e, lease := s.Host.Value.State, s.Subject.Value.Lease.Value
	if !isSilent(s) || lease.Idle < lease.Term {
		return waiting("the kubelet to answer, and to renew its Lease")
	}
	return overdue(e.Age, startUp, "the kubelet to renew its Lease", cause.KubeletSilent.At("journalctl -u kubelet",
		"%s: it last renewed its Lease at %s%s", cause.KubeletSilent.Means, lease.Renewed.UTC().Format(time.RFC3339),
		lastSaid(s, leaseError)))
}

// subject says how far the node in question has come, and why no further.
func subject(s *snapshot.Snapshot) outcome {
	n, e := s.Subject.Value, s.Host.Value.State
	name, age := "Node "+quote.Text(n.Name), e.Age
	// On a slow machine a control plane takes minutes. While kubeadm waits for it, only its containers tell of a fault.
	isStarting := e.LocalServer != "" && (e.Joining || age < 2*startUp)
	switch {
	case !s.Subject.OK() && (!s.Subject.Absent() || !e.Certificate.Absent()):
		o := outcome{lacks: needs{"the Node": s.Subject}}
		if !s.Node.OK() { // else the join's token has read it
			o.noVerdict = "the Node could not be read"
		}
		return o
	case n.Failure != nil && !isNode(s):
		if unreached(n.Failure) {
			return found(cause.KubeconfigServerUnreachable.At(n.Server, "%s", n.Failure.Text))
		}
		return found(failed(n.Server, n.Failure))
	case n.Failure != nil && n.LocalServer != "" && e.Joining && age < startUp/2: // a balancer takes some seconds
		return waiting("the endpoint " + n.Server + " to lead to this machine's API server")
	case n.Failure != nil && n.LocalServer != "":
		return found(
			cause.EndpointUnreachable.FixedBy("Make that name and its load balancer lead to "+n.LocalServer+".").At(n.Server,
				"the endpoint leads nowhere, and this machine's own API server at %s answers: %s", n.LocalServer, n.Failure.Text))
	case n.Failure != nil && isStarting:
		return waiting("the API server at " + n.Server)
	case n.Failure != nil && e.LocalServer != "":
		return outcome{fallbacks: []finding{failed(n.Server, n.Failure)}}
	case n.Failure.Has(kubejoin.CodeClusterInfoCAStale) && e.Has(host.KubeletConf) && !e.Joining:
		c := cause.NodeOfOtherCluster
		return found(c.FixedBy(c.Fix+"\n"+moveAside(host.KubeletConf, host.CACert, path.Dir(e.CertificateFile))).
			At(n.Server, "%s: %s", c.Means, n.Failure.Text))
	case n.Failure.Has(kubejoin.CodeClockSkew): // which stops the kubelet too
		return found(failed(n.Server, n.Failure))
	case n.Failure != nil && hasExpired(s):
		return outcome{}
	case n.Failure.Has(kubejoin.CodeEndpointUnreachable) && age < startUp: // after a boot, the network may be late
		return waiting("the API server: " + n.Failure.Text)
	case n.Failure != nil:
		return outcome{fromLogs: []finding{failed(n.Server, n.Failure)}}
	case n.Node.OK():
		return registered(s, n.Node.Value)
	case n.Node.Failure.Is(fact.Rejected) && !isNode(s):
		return found(cause.KubeconfigRejected.At(n.Server, "the API server does not accept the kubeconfig's credentials"))
	case n.Node.Failure.Is(fact.Rejected) && e.Certificate.OK():
		return outcome{}
	case isStarting:
		return waiting("the control plane to start")
	case !n.Node.Absent() && !e.Certificate.Absent():
		return outcome{lacks: needs{"the Node": n.Node}, noVerdict: "the Node could not be read"}
	}
	if f, ok := stageOf(s, n.Requests); ok && (!isNode(s) || !e.Certificate.OK()) {
		f.Subject = name
		return outcome{fromLogs: []finding{f}}
	}
	switch {
	case !isNode(s) && len(n.Requests) > 0:
		return waiting("the kubelet, which has asked for its certificate, to register its Node")
	case !isNode(s):
		return outcome{fallbacks: []finding{cause.NodeNotRegistered.FixedBy(cause.NodeNotReady.Fix).At(name,
			"there is no such Node, and no request for its certificate")}}
	case e.Certificate.Absent():
		return overdue(age, startUp, "the kubelet's certificate", cause.NodeCertificateMissing.FixedBy(
			"To see why, on a control-plane node:\n"+cause.AsAdmin+" --node "+quote.Shell(quote.Text(n.Name))).At(name,
			"the kubelet has no client certificate%s", lastError(s)))
	}
	c := cause.NodeNotRegistered
	if lastError(s) == "" {
		c = cause.NodeDeleted
	}
	return overdue(age, startUp, "the kubelet to register its Node", c.At(name,
		"the kubelet has its certificate, and the Node is not there%s", lastError(s)))
}

// stageOf judges the newest of the requests of a node that has no Node. It says nothing of one that is still on its
// way.
func stageOf(s *snapshot.Snapshot, requests []snapshot.Request) (finding, bool) {
	if len(requests) == 0 {
		return finding{}, false
	}
	r := slices.MaxFunc(requests, func(a, b snapshot.Request) int { return a.Created.Compare(b.Created) })
	switch age := s.Now.Sub(r.Created); {
	case r.Denial != "":
		f := cause.CSRDenied.At("", "its certificate request is denied: %s", quote.Text(r.Denial))
		return f, true
	case r.Issued:
		return cause.NodeNotRegistered.FixedBy(cause.NodeNotReady.Fix).
				At("", "its certificate was issued, and no Node has registered"),
			age > startUp
	case r.Failed, !r.Approved.IsZero():
		return cause.CSRNotIssued.At("", "its certificate request is approved, and not issued"),
			r.Failed || age > 2*snapshot.StuckAfter
	default:
		return cause.CSRNotAutoApproved.FixedBy("See the other findings of: "+cause.AsAdmin+". To approve it by hand, "+
				"find it with:\nkubectl get csr").
				At("",
					"its certificate request is pending"),
			age > 2*snapshot.StuckAfter
	}
}

// troubleOf returns the cause of a Pod that is past starting.
func troubleOf(p snapshot.NodePod) *cause.Cause {
	switch {
	case strings.Contains(p.Waiting, "Image"):
		return &cause.ImageUnavailable
	case strings.Contains(p.Waiting, "Error"), p.Waiting == "CrashLoopBackOff":
		return ptr.To(cause.SystemPodFailed.Naming(p.Container))
	}
	return nil
}

// conditionOf returns what a Node's own status says is wrong.
func conditionOf(n snapshot.Node) (finding, bool) {
	switch subject := "Node " + quote.Text(n.Name); {
	case n.Ready == corev1.ConditionUnknown:
		return cause.HeartbeatLost.At(subject, "its kubelet has stopped reporting"), true
	case n.DiskPressure:
		return cause.DiskPressure.At(subject, "it has DiskPressure, so its Pods are evicted"), true
	case n.Pressure != "":
		return cause.OtherPressure.At(subject, "it has %s, so its Pods are evicted", n.Pressure), true
	case n.Ready == corev1.ConditionTrue:
		return finding{}, false
	case strings.Contains(n.Why, "container runtime is down"):
		return cause.RuntimeUnreachable.FixedBy(cause.NodeNotReady.Fix).
				At(subject, "it is NotReady, since its container runtime is down"),
			true
	case strings.Contains(n.Why, "NetworkPluginNotReady"):
		return cause.CNIConfigMissing.At(subject, "it is NotReady, since it has no network plugin"), true
	default:
		return cause.NodeNotReady.At(subject, "it is NotReady: %s", quote.Text(cmp.Or(n.Why, "no reason is given"))), true
	}
}

// hasRegistered adds the pass without which a warning would leave no verdict.
func hasRegistered(n snapshot.Node, o outcome) outcome {
	o.saw = "the Node " + quote.Text(n.Name) + " has registered"
	return o
}

func registered(s *snapshot.Snapshot, n snapshot.Node) outcome {
	m, age := s.Host.Value, s.Now.Sub(n.Created)
	for _, p := range s.Subject.Value.Pods {
		if c := troubleOf(p); c != nil && p.System && isVital(p.Name) && !isNode(s) {
			return hasRegistered(n, found(c.ErrorIf(!s.Given.UntilRegistered).At(podName(p.Namespace, p.Name),
				"its container %s is in %s: %s",
				quote.Text(p.Container), quote.Text(p.Waiting), quote.Text(p.Message))))
		}
	}
	f, isWrong := conditionOf(n)
	if isNode(s) { // the machine knows sooner, and says more
		age, f.Fix = min(age, m.State.Age), strings.Replace(f.Fix, cause.NodeNotReady.Fix, cause.KubeletNotRunning.Fix, 1)
		if m.Runtime.NoNetwork != "" {
			f, isWrong = cause.CNIConfigMissing.At("this machine", "the container runtime says: %s",
				quote.Text(m.Runtime.NoNetwork)), true
			if m.Runtime.CNIFile != "" {
				f.Fix = "The runtime has not loaded " + quote.Text(m.Runtime.CNIFile) + ". Correct it if it does not parse, " +
					"and have it read again:\nsystemctl restart containerd"
			}
		} else if f.Code == kubejoin.CodeCNIConfigMissing {
			return waiting("the kubelet to report that the network is there")
		}
	}
	switch {
	case n.AwaitsProvider && !s.Given.UntilRegistered && !s.Node.Value.AwaitsProvider: // else node-name says so
		return overdue(age, startUp, "the cloud provider",
			cause.ProviderIDMissing.At("Node "+quote.Text(n.Name), "%s", cause.ProviderIDMissing.Means))
	case f.Code == kubejoin.CodeCNIConfigMissing && (age > 5*time.Second || s.Given.UntilRegistered):
		return hasRegistered(n, ofNetwork(s, f))
	case m.State.Running && (isSilent(s) || m.State.Unhealthy) && !s.Given.UntilRegistered &&
		n.Ready != corev1.ConditionFalse:
		return silent(s)
	case isWrong && s.Given.UntilRegistered && n.Ready != corev1.ConditionUnknown && !n.DiskPressure:
		return hasRegistered(n, outcome{})
	case isWrong && (n.DiskPressure || n.Pressure != ""):
		return outcome{fromLogs: []finding{f}}
	case isWrong:
		return overdue(age, startUp, "the Node to become Ready", f)
	}
	for _, p := range s.Subject.Value.Pods {
		if p.SandboxFailure != "" && !s.Given.UntilRegistered {
			f, isKnown := explain(p.SandboxFailure)
			if !isKnown {
				f = cause.PodSandboxFailed.At("", "%s", quote.Text(p.SandboxFailure))
			}
			f.Subject = podName(p.Namespace, p.Name)
			return ofNetwork(s, f)
		}
		if p.IsStarting() && p.System && isVital(p.Name) && !s.Given.UntilRegistered && p.Waited(s.Now) > podsStartUp {
			return outcome{fallbacks: []finding{cause.PodSandboxFailed.FixedBy(cause.NodeNotReady.Fix).
				At(podName(p.Namespace, p.Name), "the Node is Ready, and this Pod has not started in five minutes")}}
		}
	}
	if failure := s.Subject.Value.PodsFailure; failure != nil && !s.Given.UntilRegistered {
		return lacking("the Pods of the Node, which is Ready,", failure)
	}
	return saw("the Node %s is Ready", quote.Text(n.Name))
}

// stuckNodes lists the nodes of a whole cluster that do not work, by their causes.
func stuckNodes(s *snapshot.Snapshot) (o outcome) {
	type group struct {
		finding
		names []string
	}
	groups, exists, requests := map[string]*group{}, map[string]bool{}, map[string][]snapshot.Request{}
	add := func(f finding, name string) {
		key := string(f.Code) + f.Means + strings.SplitN(f.Message, ":", 2)[0]
		if groups[key] == nil {
			groups[key] = &group{finding: f}
		}
		groups[key].names = append(groups[key].names, quote.Text(name))
	}
	for _, n := range s.Admin.Nodes.Value {
		f, isWrong := conditionOf(n)
		if exists[n.Name] = true; isWrong && s.Now.Sub(n.Created) > startUp {
			add(f, n.Name)
		}
	}
	for _, p := range s.Admin.Troubled {
		if c := troubleOf(p); c != nil && p.System && isVital(p.Name) {
			add(c.At("", "its container %s is in %s", quote.Text(p.Container), quote.Text(p.Waiting)), p.Node)
		}
	}
	for _, r := range s.Requests.Value.Items {
		if r.Node != "" && !exists[r.Node] && s.Admin.Nodes.OK() {
			requests[r.Node] = append(requests[r.Node], r)
		}
	}
	for name, own := range requests {
		if f, ok := stageOf(s, own); ok {
			add(f, name)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		const few = 3
		g := groups[key]
		names := slices.Compact(slices.Sorted(slices.Values(g.names)))
		subject := "node " + names[0]
		if len(names) > few {
			subject = fmt.Sprintf("%d nodes, such as %s", len(names), quote.List(names[:few]))
		} else if len(names) > 1 {
			subject = fmt.Sprintf("%d nodes: %s", len(names), quote.List(names))
		}
		o.findings = append(o.findings, g.As(kubejoin.Warning).At(subject, "%s", g.Message))
	}
	return o
}
