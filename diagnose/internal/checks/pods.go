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
	{part: "manifests", judge: lostManifests},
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

// containers names the system containers that exit. Those of the control plane need each other,
// so only the first of them that does not run counts.
func containers(s *snapshot.Snapshot) (o outcome) {
	all := slices.Clone(s.Host.Value.Runtime.Containers.Value)
	slices.SortStableFunc(all, func(a, b host.Container) int { return startOrder(a) - startOrder(b) })
	o.saw = fmt.Sprintf("none of %d system containers has failed", len(all))
	for _, c := range all {
		switch {
		case isOnTrial(c):
			o.waits = cmp.Or(o.waits, "the container "+quote.Text(c.Name)+", which has restarted")
		case c.Exit != 0:
			o.findings = append(o.findings, failedContainer(c))
		default:
			continue
		}
		if isComponent(c) {
			break
		}
	}
	return o
}

func isComponent(c host.Container) bool { return slices.Contains(host.Components(), c.Name) }

// startOrder puts the components of the control plane first, each after those that it needs.
func startOrder(c host.Container) int {
	if !isComponent(c) {
		return len(host.Components())
	}
	return slices.Index(host.Components(), c.Name)
}

// isOnTrial reports whether it is too soon to say that a container works, or that it does not.
func isOnTrial(c host.Container) bool {
	if c.Exit == 0 {
		return c.Running && c.Attempt > 1 && c.Age < 25*time.Second && isVital(c.Pod)
	}
	// After a first failure the kubelet tries again at once.
	return c.Attempt == 0 && c.Age < startUp && !refusesItsFlags.MatchString(lastWords(c.Log))
}

func failedContainer(c host.Container) finding {
	said, why := lastWords(c.Log), cause.SystemPodFailed.With(cause.Container, quote.Text(c.Name))
	if known, isKnown := rootCauseIn(said); isKnown && isComponent(c) && slices.Contains(ofArguments, known.Code) {
		why = known.Cause
	}
	if c.Exit == killed {
		said = "it was killed, as for want of memory or after a failed probe. Its last line: " + said
	}
	if refusesItsFlags.MatchString(said) { // another try changes nothing
		why.HealsWithin = 0
	}
	return why.ErrorIf(isVital(c.Pod)).At(podName(c.Namespace, c.Pod), "its container %s exits with status %d: %s",
		quote.Text(c.Name), c.Exit, quote.Text(said)).Aged(backOffs(c.Attempt))
}

// ofArguments are the causes that a line of a control-plane component names as well as we could.
var ofArguments = cause.Codes{
	kubejoin.CodeAdvertiseAddressInvalid, kubejoin.CodeAdvertiseFamilyMismatch, kubejoin.CodePortInUse,
	kubejoin.CodeHostLimitReached, kubejoin.CodeNodeMaskFlagConflict, kubejoin.CodeNodeMaskOutOfRange,
	kubejoin.CodeServiceRangeSize, kubejoin.CodeRangeFamiliesInvalid,
}

// lostManifests finds a component of the control plane whose manifest was moved or deleted.
func lostManifests(s *snapshot.Snapshot) (o outcome) {
	kubelet := s.Host.Value.State
	phases := map[string]string{"etcd": "etcd local"}
	for _, name := range host.Components() {
		moved, isLost := kubelet.LostManifests[name]
		if !isLost || kubelet.Joining {
			continue
		}
		c := cause.ManifestLost.With(cause.Value, cmp.Or(phases[name], "control-plane "+strings.TrimPrefix(name, "kube-")))
		if moved != "" {
			c = cause.ManifestMoved.With(cause.File, quote.Text(moved)).With(cause.Value, host.Manifest(name))
		}
		stopsServer := (name == "etcd" || name == "kube-apiserver") && !s.Subject.Value.Node.OK()
		o.findings = append(o.findings, c.ErrorIf(stopsServer).At(host.Manifest(name),
			"it is not there, though kubeadm has set up %s on this machine", name))
	}
	return o
}

// staticPods finds a manifest of the control plane for which there is no container.
func staticPods(s *snapshot.Snapshot) outcome {
	machine := s.Host.Value
	containers := machine.Runtime.Containers
	for _, name := range host.Components() {
		hasStarted := slices.ContainsFunc(containers.Value, func(c host.Container) bool {
			return c.Name == name && (c.Running || c.Exit != 0)
		})
		if machine.State.Has(host.Manifest(name)) && containers.OK() && !hasStarted {
			return absentStaticPod(s, name)
		}
	}
	return outcome{}
}

func absentStaticPod(s *snapshot.Snapshot, name string) outcome {
	const unreadable = `"Could not process manifest`
	kubelet := s.Host.Value.State
	complaints := regexp.MustCompile(`(?:` + unreadable + `|MountVolume\.SetUp failed|"Error syncing pod)` +
		`.*(?:manifests/|kube-system/|pod ")` + name + `\b.*`)
	said := lastSaid(s, complaints)
	if strings.HasPrefix(lastMatch(complaints, kubelet.Journal.Value), unreadable) {
		return found(cause.ManifestInvalid.At(host.Manifest(name), "%s%s", cause.ManifestInvalid.Means, said))
	}
	return overdue(kubelet.Age, 2*startUp, "the static Pod "+name,
		cause.StaticPodNotStarted.At(host.Manifest(name), "the kubelet has started no container of it%s", said))
}
