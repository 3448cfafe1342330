package checks

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/logmatch"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// What the checks take from the lines of programs.

const kubeletJournal = "journalctl -u kubelet"

var (
	kubeletExits = regexp.MustCompile(
		`(?:"command failed"|"Failed to (?:start (?:ContainerManager|cAdvisor)|listen and serve|initialize internal)|` +
			`panic: ).*`,
	)
	beforeItsJoin     = regexp.MustCompile(`(?:config\.yaml|bootstrap-kubelet\.conf): no such file`)
	registrationError = regexp.MustCompile(
		`"(?:Unable to register node|Failed while requesting a signed certificate).*|certificate_manager\.go.*Failed while.*`)
)

// exits reports whether a kubelet's lines show that it ended, and not merely for want of a join.
func exits(lines string) bool {
	return slices.ContainsFunc(kubeletExits.FindAllString(lines, -1), func(line string) bool {
		return !beforeItsJoin.MatchString(line)
	})
}

// rootCauseIn returns the first error that a program's lines name, unless they show only symptoms.
func rootCauseIn(lines string) (finding, bool) {
	for _, f := range logmatch.Causes("its log", lines) {
		if f.IsError() && f.IfExplained == cause.Keep {
			return f, true
		}
	}
	return finding{}, false
}

// journalCause returns the cause that the kubelet's latest start shows. A kubelet whose Node has been
// Ready for a while has none.
func journalCause(s *snapshot.Snapshot) (finding, bool) {
	kubelet := s.Host.Value.State
	if kubelet.Running && !kubelet.Restarted && isReady(s) && kubelet.Age > startUp {
		return finding{}, false
	}
	f, isNamed := rootCauseIn(kubelet.Journal.Value)
	if f.Is(cause.KubeletStopped) {
		isNamed = exits(kubelet.Journal.Value)
		f.Cause = cause.KubeletStoppedHere
		f.IfExplained = cause.Refer // another check may have seen what its line names
	}
	if torn := s.Host.Value.TornCheckpoints; f.Is(cause.CheckpointStale) && len(torn) > 0 {
		f.Cause = f.With(cause.File, torn...)
	}
	f.Subject = kubeletJournal
	return f, isNamed
}

// stillHolds reports whether a cause from the journal is to be believed. It is not if another check
// sees the same thing as it is now, because it may have been fixed since.
func stillHolds(f finding, s *snapshot.Snapshot) bool {
	switch f.Live {
	case cause.Always:
		return false
	case cause.WhenProgramsAreAsked:
		// A kubelet that runs keeps the labels that it started with.
		return !asked(s) || isNode(s) && strings.Contains(s.Host.Value.State.Journal.Value, "is not allowed to set")
	}
	return true
}

// isRunning reports whether the kubelet runs, and is not just between two crashes. In that case its
// journal still ends with the last crash or, where that cannot be read, systemd has counted several.
func isRunning(kubelet host.KubeletState) bool {
	hasCrashed := exits(kubelet.Journal.Value) || !kubelet.Journal.OK() && kubelet.Restarts >= 3
	return kubelet.Running && (!kubelet.Restarted || !hasCrashed)
}

// hasExited reports whether the kubelet has ended with an error, and does not run again.
func hasExited(kubelet host.KubeletState) bool {
	return !isRunning(kubelet) && exits(kubelet.Journal.Value)
}

// lastError quotes what the kubelet last said of its certificate request or its registration.
func lastError(s *snapshot.Snapshot) string { return lastSaid(s, registrationError) }

// lastSaid returns a sentence with the kubelet's last line of a kind, or "".
func lastSaid(s *snapshot.Snapshot, kind *regexp.Regexp) string {
	if line := lastMatch(kind, s.Host.Value.State.Journal.Value); line != "" {
		return ". It last said: " + quote.Text(line)
	}
	return ""
}

func lastMatch(pattern *regexp.Regexp, text string) string {
	all := pattern.FindAllString(text, -1)
	if len(all) == 0 {
		return ""
	}
	return all[len(all)-1]
}
