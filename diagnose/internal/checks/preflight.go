package checks

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/joinlog"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// preflight words the errors of kubeadm's own checks. Those for which another check has a better
// message are left to it.
func preflight(s *snapshot.Snapshot) outcome {
	m := s.Host.Value
	o := outcome{
		saw:   "the installed kubeadm's own checks pass",
		lacks: needs{"the verdict of kubeadm's preflight": m.Preflight},
	}
	for _, name := range slices.Sorted(maps.Keys(m.Preflight.Value)) {
		said, subject := m.Preflight.Value[name], strings.TrimSpace("kubeadm's preflight "+quote.Text(name))
		kind, _, _ := strings.Cut(name, "-")
		c := cause.PreflightFailed
		if known, ok := explain("[ERROR " + name + "]: " + said); ok && known.Code != kubejoin.CodeJoinFailed {
			c = known.Cause
		}
		switch o.saw = ""; {
		case kind == "FileAvailable", kind == "DirAvailable", kind == "Port":
			continue
		case kind == "IsPrivilegedUser":
			c = cause.NotRoot
		case kind == "KubeletVersion" && m.Kubelet.OK():
			c = cause.VersionSkew
		case kind == "FileContent":
			file := sysctlFile.FindString(said)
			subject = cmp.Or(file, subject)
			c = cause.KernelSettingMissing.FixedBy(setSysctl(strings.TrimPrefix(file, "/proc/sys/"), "1"))
		}
		o.fromLogs = append(o.fromLogs, c.At(subject, "kubeadm stops: %s", quote.Text(said)))
	}
	return o
}

var (
	kubeletExits = regexp.MustCompile(`(?:"command failed"|"Failed to (?:start (?:ContainerManager|cAdvisor)|listen ` +
		`and serve|` +
		`initialize internal)|panic: ).*`)
	beforeItsJoin = regexp.MustCompile(`(?:config\.yaml|bootstrap-kubelet\.conf): no such file`)
	sysctlFile    = regexp.MustCompile(`/proc/sys/[\w/-]+`)
	takenPath     = regexp.MustCompile(`\A(/.*?) (?:already exists|is not empty)`)
)

// exits reports whether a kubelet's lines show that it ended, and not merely for want of a join.
func exits(lines string) bool {
	return slices.ContainsFunc(kubeletExits.FindAllString(lines, -1),
		func(line string) bool { return !beforeItsJoin.MatchString(line) })
}

// explain returns the cause that a program's lines name, unless they show only a symptom.
func explain(lines string, symptomsWanted ...kubejoin.Code) (finding, bool) {
	if exits(lines) {
		symptomsWanted = append(symptomsWanted, kubejoin.CodeKubeletNotRunning)
	}
	report, _ := joinlog.ExplainFiles(joinlog.File{Name: "its log", Content: strings.NewReader(lines)})
	for _, f := range cause.From(report.Findings...) {
		general := cause.Of(f.Code)
		if isError(f) && (!general.Residual && !general.Symptom || slices.Contains(symptomsWanted, f.Code)) {
			return f, true
		}
	}
	return finding{}, false
}

// inTheWay returns the files and folders at which kubeadm stops. Where it could not be asked, they are those that it
// always does.
func inTheWay(s *snapshot.Snapshot) (names []string) {
	m := s.Host.Value
	if _, notRoot := m.Preflight.Value["IsPrivilegedUser"]; notRoot || !m.Preflight.OK() && m.Preflight.Asked {
		return slices.DeleteFunc(slices.Clone(m.State.Files.Value),
			func(name string) bool { return name != host.KubeletConf })
	}
	for _, name := range slices.Sorted(maps.Keys(m.Preflight.Value)) {
		found := takenPath.FindStringSubmatch(m.Preflight.Value[name])
		if found != nil && strings.Contains(name, "Available-") {
			names = append(names, found[1])
		}
	}
	return append(names, m.State.Foreign...)
}
