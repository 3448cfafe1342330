package checks

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Times after which what a healthy node shows at first is a fault.
const (
	startUp     = time.Minute
	podsStartUp = 5 * time.Minute
)

var podChecks = []check{
	{part: "control-plane", judge: staticPods},
	{
		part: "containers",
		needs: func(s *snapshot.Snapshot) needs {
			return needs{"the runtime's containers": s.Host.Value.Runtime.Containers}
		},
		judge: containers,
	},
	{part: "sandboxes", judge: sandboxes},
}

// isVital reports whether a node does not work without a system Pod.
func isVital(pod string) bool {
	return host.BringsNetwork(pod) ||
		slices.ContainsFunc(append(host.Components(), "kube-proxy", "kube-vip"), func(name string) bool {
			return strings.HasPrefix(pod, name+"-")
		})
}

func podName(namespace, name string) string { return "Pod " + quote.Text(namespace+"/"+name) }

var fatalLine = regexp.MustCompile(
	`(?m)^(?:Error: |panic: |F\d{4} |flag provided but not|.*"level":"(?:fatal|panic)"|.*"command ` +
		`failed"|.*level=fatal).*`)

var (
	errorLine       = regexp.MustCompile(`\AE\d{4} |level=error|\[(?:ERROR|FATAL)\]`)
	refusesItsFlags = regexp.MustCompile(`\A(?:Error: (?:unknown flag|invalid argument)|flag provided but not)`)
)

// lastWords returns the line with which a container ends. Some go on to say that they shut down.
func lastWords(log string) string {
	lines := strings.Split(strings.TrimSpace(log), "\n")
	said := lines[len(lines)-1]
	for _, line := range lines[max(0, len(lines)-5):] {
		if errorLine.MatchString(line) {
			said = line
		}
	}
	said, _, _ = strings.Cut(cmp.Or(fatalLine.FindString(log), said), `,"stacktrace"`)
	return said
}

// killed is the status after SIGKILL.
const killed = 137

// containers names those that exit. The control plane's need each other, so only the first counts.
func containers(s *snapshot.Snapshot) (o outcome) {
	all := slices.Clone(s.Host.Value.Runtime.Containers.Value)
	rank := func(c host.Container) uint { return uint(slices.Index(host.Components(), c.Name)) }
	slices.SortStableFunc(all, func(a, b host.Container) int { return cmp.Compare(rank(a), rank(b)) })
	o.saw = fmt.Sprintf("none of %d system containers has failed", len(all))
	for _, c := range all {
		subject := podName(c.Namespace, c.Pod)
		said, isOfControlPlane := lastWords(c.Log), slices.Contains(host.Components(), c.Name)
		switch {
		case c.Exit == 0 && c.Running && c.Attempt > 1 && c.Age < 25*time.Second && isVital(c.Pod),
			c.Exit != 0 && c.Attempt == 0 && c.Age < startUp &&
				!refusesItsFlags.MatchString(said): // the kubelet tries again at once
			if o.waits = cmp.Or(o.waits, "the container "+quote.Text(c.Name)+", which has restarted"); isOfControlPlane {
				return o
			}
		case c.Exit != 0:
			why := cause.SystemPodFailed.Naming(c.Name)
			if known, ok := explain(said); ok && isOfControlPlane && slices.Contains(ofArguments, known.Code) {
				why = known.Cause
			}
			if c.Exit == killed {
				said = "it was killed, as for want of memory or after a failed probe. Its last line: " + said
			}
			o.findings = append(o.findings, why.ErrorIf(isVital(c.Pod)).At(subject, "its container %s exits with status %d: %s",
				quote.Text(c.Name), c.Exit, quote.Text(said)))
			if isOfControlPlane {
				return o
			}
		}
	}
	return o
}

// ofArguments are the causes that a line of a control-plane component names as well as we could.
var ofArguments = cause.Codes{
	kubejoin.CodeAdvertiseAddressInvalid, kubejoin.CodeAdvertiseFamilyMismatch, kubejoin.CodePortInUse,
	kubejoin.CodeHostLimitReached, kubejoin.CodeNodeMaskFlagConflict, kubejoin.CodeNodeMaskOutOfRange,
	kubejoin.CodeServiceRangeSize, kubejoin.CodeRangeFamiliesInvalid,
}

// networkIsComing reports whether a Pod that may bring the network is starting.
func networkIsComing(s *snapshot.Snapshot) bool {
	return slices.ContainsFunc(s.Subject.Value.Pods, func(p snapshot.NodePod) bool {
		return host.BringsNetwork(p.Name) && troubleOf(p) == nil && p.Waited(s.Now) < podsStartUp
	}) || slices.ContainsFunc(s.Host.Value.Runtime.Containers.Value, func(c host.Container) bool {
		return host.BringsNetwork(c.Pod) && c.Exit == 0 && c.Age < startUp
	})
}

// ofNetwork returns a finding of the network with the severity that the question gives it.
func ofNetwork(s *snapshot.Snapshot, f finding) outcome {
	isAsked := (s.Given.Bare || s.Given.Node != "") && !s.Given.UntilRegistered
	if isAsked && networkIsComing(s) {
		return waiting("the Pod of the network plugin")
	}
	f.Cause = f.ErrorIf(isAsked || f.Code != kubejoin.CodeCNIConfigMissing && !networkIsComing(s))
	return found(f)
}

// sandboxes finds why Pods do not start.
func sandboxes(s *snapshot.Snapshot) outcome {
	r := s.Host.Value.Runtime
	for _, line := range r.Failures {
		f, ok := explain(line, kubejoin.CodePodSandboxFailed)
		if _, said, _ := strings.Cut(line, "rpc error: "); f.Code == kubejoin.CodePodSandboxFailed {
			said, _, _ = strings.Cut(strings.ReplaceAll(cmp.Or(said, line), `\`, ""), `"" pod=`)
			f.Message = cause.PodSandboxFailed.Means + ": " + quote.Text(said)
		} else if !ok && strings.Contains(line, "Image") {
			f = cause.ImageUnavailable.At("", "%s", quote.Text(line))
		} else if !ok {
			continue // a workload's own
		}
		switch f.Subject = "journalctl -u kubelet"; {
		case f.Code == kubejoin.CodeCNIPluginMissing, f.Code == kubejoin.CodeCgroupDriverMismatch:
		case r.MissingPause == "" && strings.Contains(line, "sandbox image") &&
			strings.HasPrefix(r.Name.Value, "containerd 1"):
		case strings.Contains(line, "setup network"):
			return ofNetwork(s, f)
		default:
			return outcome{fromLogs: []finding{f}}
		}
	}
	if len(r.MissingPlugins) > 0 {
		return ofNetwork(s,
			cause.CNIPluginMissing.At(quote.Text(r.CNIFile), "it needs %s, and %s has no such program, so no Pod starts",
				quote.Text(quote.List(r.MissingPlugins)), quote.Text(r.CNIFolder)))
	}
	if r.MissingPause == "" {
		return outcome{}
	}
	o := found(cause.ImageUnavailable.As(kubejoin.Warning).
		At(quote.Text(r.MissingPause), "no Pod starts until the runtime has pulled this image"))
	if s.Given.Bare && !s.Given.UntilRegistered {
		o.waits = "the first Pod, which needs the image " + quote.Text(r.MissingPause)
	}
	return o
}

// staticPods finds a manifest of the control plane for which there is no container.
func staticPods(s *snapshot.Snapshot) outcome {
	m := s.Host.Value
	for _, name := range host.Components() {
		if !m.State.Has(host.Manifest(name)) || !m.Runtime.Containers.OK() ||
			slices.ContainsFunc(m.Runtime.Containers.Value,
				func(c host.Container) bool { return c.Name == name && (c.Running || c.Exit != 0) }) {
			continue
		}
		said := lastSaid(s, regexp.MustCompile(`(?:"Could not process manifest|MountVolume\.SetUp failed|"Error syncing pod)`+
			`.*(?:manifests/|kube-system/|pod ")`+name+`\b.*`))
		if strings.Contains(said, "Could not process manifest") {
			return found(cause.ManifestInvalid.At(host.Manifest(name), "%s%s", cause.ManifestInvalid.Means, said))
		}
		return overdue(m.State.Age, 2*startUp, "the static Pod "+name,
			cause.ControlPlaneNotRunning.FixedBy(cause.KubeletNotRunning.Fix).At(
				host.Manifest(name), "the kubelet has started no container of it%s", said))
	}
	return outcome{}
}

// overdue waits for something until its time is over. Then it is a finding, unless another error says more.
func overdue(age, limit time.Duration, what string, f finding) outcome {
	if age < limit {
		return waiting(what)
	}
	return outcome{fallbacks: []finding{f}}
}
