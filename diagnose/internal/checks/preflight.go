package checks

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

var sysctlFile = regexp.MustCompile(`/proc/sys/[\w/-]+`)

// preflight words the errors of kubeadm's own checks. Files and ports that are in the way are left
// to checks that have a better message.
func preflight(s *snapshot.Snapshot) outcome {
	failures := s.Host.Value.Preflight
	o := outcome{lacks: needs{"the verdict of kubeadm's preflight": failures}}
	if len(failures.Value) == 0 {
		o.saw = "the installed kubeadm's own checks pass"
	}
	for _, name := range slices.Sorted(maps.Keys(failures.Value)) {
		kind, _, _ := strings.Cut(name, "-")
		if kind != "FileAvailable" && kind != "DirAvailable" && kind != "Port" {
			o.fromLogs = append(o.fromLogs, preflightError(s.Host.Value, name, failures.Value[name]))
		}
	}
	return o
}

func preflightError(machine host.Facts, name, said string) finding {
	c, subject := cause.PreflightFailed, strings.TrimSpace("kubeadm's preflight "+quote.Text(name))
	known, isKnown := rootCauseIn("[ERROR " + name + "]: " + said)
	switch {
	case name == "IsPrivilegedUser":
		c = cause.NotRoot
	case name == "KubeletVersion" && machine.Kubelet.OK():
		c = cause.VersionSkew
	case strings.HasPrefix(name, "FileContent"):
		file := sysctlFile.FindString(said)
		c, subject = wrongSysctl(strings.TrimPrefix(file, "/proc/sys/"), "1"), cmp.Or(file, subject)
	case isKnown && known.Role != cause.Symptom:
		c = known.Cause
	}
	return c.At(subject, "kubeadm stops: %s", quote.Text(said))
}
