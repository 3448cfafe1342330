package machine

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
)

const unitName = "kubelet.service"

// properties are what systemd shows of a unit. It is empty where there is no systemd.
type properties map[string][]string

func (p properties) get(name string) string { return strings.Join(p[name], " ") }

// number returns the number with which a property begins, or 0.
func (p properties) number(name string) int {
	digits, _, _ := strings.Cut(p.get(name), " ")
	number, _ := strconv.Atoi(digits)
	return number
}

// isLoaded reports whether systemd has taken the unit as it is on disk.
func (p properties) isLoaded() bool { return p.isCurrent() && p.get("LoadState") == "loaded" }

// isCurrent reports whether systemd knows the unit as it is on disk. kubeadm reloads it before it starts the kubelet.
func (p properties) isCurrent() bool {
	return p.get("LoadState") != "" && p.get("NeedDaemonReload") != "yes"
}

// show returns the properties of each unit.
func (x *examination) show(units ...string) (all []properties) {
	const wanted = "--property=Id,LoadState,LoadError,NeedDaemonReload,FragmentPath,DropInPaths,UnitFileState," +
		"ActiveState,Job,NRestarts,ExecMainStartTimestampMonotonic,ExecMainStatus,ExecStart,ExecStartPre,Environment," +
		"EnvironmentFile,EnvironmentFiles,Requires,Requisite,BindsTo,ConditionResult,ConditionTimestampMonotonic"
	out, _ := x.run("", "systemctl", append([]string{"show", wanted, "--"}, units...)...)
	for block := range strings.SplitSeq(out.Stdout, "\n\n") {
		all = append(all, properties{})
		for l := range strings.Lines(block) {
			if key, value, _ := strings.Cut(strings.TrimSpace(l), "="); value != "" {
				all[len(all)-1][key] = append(all[len(all)-1][key], value)
			}
		}
	}
	return all
}

var shownCommand = regexp.MustCompile(`path=(.*?) ; argv\[\]=(.*?) ; ignore_errors=(\w+) ;.* code=(\S+) ; status=(\d+)`)

// takeShown replaces our reading of the files by systemd's, and keeps the positions.
func (s *service) takeShown(shown properties) {
	for _, assignment := range words(shown.get("Environment")) {
		name, value, _ := strings.Cut(assignment, "=")
		s.env[name] = kubelet.Setting{Value: value, Source: cmp.Or(s.env[name].Source, unitName)}
	}
	s.envFiles = nil
	for _, file := range slices.Concat(shown["EnvironmentFiles"], shown["EnvironmentFile"]) { // as before systemd 239
		name, rest, _ := strings.Cut(file, " (ignore_errors=")
		if rest == "yes)" {
			name = "-" + name
		}
		s.envFiles = append(s.envFiles, name)
	}
	// systemd shows the words without their quotation marks.
	if m := shownCommand.FindStringSubmatch(shown.get("ExecStart")); m != nil && len(s.starts) == 1 &&
		!strings.ContainsAny(s.starts[0].text, `"'\@`) {
		s.starts[0].text = m[2]
	}
}
