package machine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

const unitName = "kubelet.service"

// properties are what systemd shows of a unit. It is empty where there is no systemd.
type properties map[string][]string

func (p properties) get(name string) string { return strings.Join(p[name], " ") }

// isCurrent reports whether systemd knows the unit as it is on disk. kubeadm reloads it before it starts the kubelet.
func (p properties) isCurrent() bool {
	return p.get("LoadState") != "" && p.get("NeedDaemonReload") != "yes"
}

// show returns the properties of each unit.
func (x *examination) show(units ...string) (all []properties) {
	const wanted = "--property=Id,LoadState,LoadError,NeedDaemonReload,FragmentPath,DropInPaths,UnitFileState," +
		"ActiveState,NRestarts,ExecMainStartTimestampMonotonic,ExecMainStatus,ExecStart,ExecStartPre,Environment," +
		"EnvironmentFiles,Requires,Requisite,BindsTo,ConditionResult,ConditionTimestampMonotonic"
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
	for _, file := range shown["EnvironmentFiles"] {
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

// flawOf says why systemd cannot start the unit.
func (x *examination) flawOf(s *service, shown properties) host.Flaw {
	flaw := func(key, value, format string, args ...any) host.Flaw {
		return host.Flaw{Place: s.placeOf(key, value), Problem: fmt.Sprintf(format, args...)}
	}
	if len(s.starts) != 1 && (!shown.isCurrent() || shown.get("LoadState") != "loaded") {
		return flaw("ExecStart=", "",
			"it has %d ExecStart lines, and needs one. A drop-in must first clear it with an empty ExecStart=", len(s.starts))
	}
	before, required := s.before, s.requires
	if shown.isCurrent() {
		before, required = nil, strings.Fields(shown.get("Requires")+" "+shown.get("Requisite")+" "+shown.get("BindsTo"))
		for _, command := range shown["ExecStartPre"] {
			if m := shownCommand.FindStringSubmatch(command); m != nil && m[3] == "no" {
				if before = append(before, m[1]); m[4] == "exited" && m[5] != "0" {
					return flaw("ExecStartPre=", path.Base(m[1]), "its ExecStartPre %s last exited with status %s", quote.Text(m[1]),
						m[5])
				}
			}
		}
	}
	for _, program := range before {
		if _, err := x.stat(program); path.IsAbs(program) && errors.Is(err, fs.ErrNotExist) {
			return flaw("ExecStartPre=", program, "its ExecStartPre %s is not there", quote.Text(program))
		}
	}
	required = slices.DeleteFunc(required,
		func(name string) bool { return name == "system.slice" || name == "sysinit.target" })
	if len(required) > 0 {
		for _, other := range x.show(required...) {
			if state := other.get("LoadState"); state != "" && state != "loaded" {
				return flaw("", other.get("Id"), "it requires %s, which is %s", quote.Text(other.get("Id")), quote.Text(state))
			}
		}
	}
	const ofSystemd = 200 // from here on, a status says that the program was never run
	switch status, _ := strconv.Atoi(shown.get("ExecMainStatus")); {
	case !shown.isCurrent():
	case shown.get("LoadState") != "loaded":
		return flaw("", "", "systemd does not load it: %s", quote.Text(shown.get("LoadError")))
	case shown.get("ConditionResult") == "no" && shown.get("ConditionTimestampMonotonic") != "0":
		return flaw("Condition", "", "systemd last left it out, since a condition was not met")
	case status >= ofSystemd && status < 250:
		return flaw("", "", "systemd last failed to set up its process, with status %d; see: systemctl status kubelet",
			status)
	}
	return host.Flaw{}
}
