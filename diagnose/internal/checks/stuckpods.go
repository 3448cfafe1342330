package checks

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// podsStage has passed when no Pod waits for its sandbox, and no vital one for its containers.
func podsStage(v nodeView) *outcome {
	if v.Given.UntilRegistered {
		return nil
	}
	var ofVolumes []finding
	for _, p := range v.subject.Pods {
		if !p.IsStarting() {
			continue
		}
		subject, said := podName(p.Namespace, p.Name), v.complaintOf(p)
		_, isKnown := rootCauseIn(said)
		switch {
		case v.hasSandbox(p) && p.System && isVital(p.Name) && p.Waited(v.Now) > podsStartUp:
			return stopAt(fallback(cause.VitalPodNotStarted.At(subject,
				"the Node is Ready, and this Pod has not started in five minutes")))
		case v.hasSandbox(p):
		case !isKnown && !p.System && ofVolume.MatchString(said) && !strings.Contains(said, `for volume "kube-api-access`):
			ofVolumes = append(ofVolumes, cause.VolumeUnavailable.At(subject, "it waits for a volume: %s", quote.Text(said)))
		default:
			if o := v.withoutSandbox(p, said); o != nil {
				return o
			}
		}
	}
	if failure := v.subject.PodsFailure; failure != nil {
		return stopAt(lacking("the Pods of the Node, which is Ready,", failure))
	}
	if len(ofVolumes) > 0 {
		return v.registered(found(ofVolumes[0]))
	}
	return nil
}

var ofVolume = regexp.MustCompile(`MountVolume\.|AttachVolume\.|Multi-Attach|unmounted volumes|attach or mount volumes`)

// hasSandbox believes the container runtime where that was asked. A Pod's status lags while images are pulled.
func (v nodeView) hasSandbox(p snapshot.NodePod) bool {
	return p.HasSandbox || slices.Contains(v.Host.Value.Runtime.Sandboxes, p.Namespace+"/"+p.Name)
}

// complaintOf returns the last error that names a Pod: that of its events, or of the kubelet's journal.
func (v nodeView) complaintOf(p snapshot.NodePod) (said string) {
	for line := range strings.Lines(strings.ReplaceAll(v.kubelet.Journal.Value, `\`, "")) {
		namesPod := strings.Contains(line, `pod="`+p.Namespace+"/"+p.Name+`"`) || strings.Contains(line, `pod "`+p.Name+`"`)
		m := errorMessage.FindStringSubmatch(line)
		if namesPod && m != nil && !passesByItself.MatchString(line) {
			said = m[1]
		}
	}
	return cmp.Or(p.SandboxFailure, said)
}

var (
	errorMessage   = regexp.MustCompile(`\bE\d{4} [^\]]*\] (.*)`)
	passesByItself = regexp.MustCompile(`network is not ready|Nameserver limits|ClusterDNS|[Ss]earch [Ll]ine|` +
		`Failed to (?:get|update) status|mirror pod|context canceled"`)
)

// withoutSandbox judges a Pod that has none, whatever the words of its error. It returns nil for one that
// is so new that a healthy node would show the same.
func (v nodeView) withoutSandbox(p snapshot.NodePod, said string) *outcome {
	const usualTime = 10 * time.Second
	subject, waited := podName(p.Namespace, p.Name), p.Waited(v.Now)
	if v.onMachine {
		waited = min(waited, v.kubelet.Age)
	}
	f, isKnown := rootCauseIn(said)
	if !isKnown {
		f = cause.PodSandboxFailed.At("", "it gets no sandbox: %s", quote.Text(said))
	}
	f.Subject, f.Age = subject, waited
	failsEverywhere := isKnown || strings.Contains(strings.ToLower(said), "sandbox")
	switch {
	case said != "" && !v.onMachine && (failsEverywhere || waited > usualTime):
		return stopAt(ofNetwork(v.Snapshot, f))
	case waited <= usualTime:
		return nil
	case said == "":
		return stopAt(overdue(
			waited,
			podsStartUp,
			"the "+subject+" to get its sandbox",
			cause.VitalPodNotStarted.At(
				subject,
				"the Node is Ready, and this Pod has not started in five minutes. It has no sandbox",
			),
		))
	case networkIsComing(v.Snapshot):
		return stopAt(waiting("the Pod of the network plugin"))
	case failsEverywhere: // the check of sandboxes names it for as long as it lasts
		return stopAt(overdue(waited, podsStartUp, "the "+subject+" to get its sandbox", f))
	}
	return stopAt(fallback(f))
}

// troubleOf returns the cause of a Pod that is past starting.
func troubleOf(p snapshot.NodePod) (c cause.Cause, isFailing bool) {
	switch {
	case strings.Contains(p.Waiting, "Image"):
		return cause.ImageUnavailable, true
	case strings.Contains(p.Waiting, "Error"), p.Waiting == "CrashLoopBackOff":
		return cause.SystemPodFailed.With(cause.Container, quote.Text(p.Container)), true
	}
	return cause.Cause{}, false
}

// failingFor returns for how long a Pod that is past starting is known to have failed.
func failingFor(p snapshot.NodePod, now time.Time) time.Duration {
	if waited := p.Waited(now); waited > podsStartUp {
		return waited
	}
	return backOffs(p.Restarts)
}

// backOffs returns how long the kubelet has waited in all, by the time of a container's nth restart.
// The first comes at once, and the waits then double from ten seconds.
func backOffs(restarts int) (total time.Duration) {
	for n, wait := 1, 10*time.Second; n < min(restarts, 6); n, wait = n+1, 2*wait {
		total += wait
	}
	return total
}
