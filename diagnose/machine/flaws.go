package machine

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// flawOf says why systemd cannot start the unit.
func (x *examination) flawOf(s *service, shown properties) host.Flaw {
	return cmp.Or(
		startFlaw(s, shown), x.envFileFlaw(s), x.preparationFlaw(s, shown), x.requirementFlaw(s, shown),
		x.conditionFlaw(s, shown), lastStartFlaw(s, shown),
	)
}

// flaw is placed at the last line that begins with a key and holds a value.
func (s *service) flaw(key, value, format string, args ...any) host.Flaw {
	return host.Flaw{Place: s.placeOf(key, value), Problem: fmt.Sprintf(format, args...)}
}

func startFlaw(s *service, shown properties) host.Flaw {
	if len(s.starts) == 1 || shown.isLoaded() {
		return host.Flaw{}
	}
	return s.flaw("ExecStart=", "",
		"it has %d ExecStart lines, and needs one. A drop-in must first clear it with an empty ExecStart=", len(s.starts))
}

func (x *examination) envFileFlaw(s *service) host.Flaw {
	for _, pattern := range s.envFiles {
		if !strings.HasPrefix(pattern, "-") && len(x.glob(pattern)) == 0 && x.willLack(pattern) {
			return s.flaw("EnvironmentFile", pattern,
				"it requires the EnvironmentFile %s, which is not there. With - before its path, it may be absent",
				quote.Text(pattern))
		}
	}
	return host.Flaw{}
}

// preparationFlaw finds an ExecStartPre that must succeed, and cannot.
func (x *examination) preparationFlaw(s *service, shown properties) host.Flaw {
	programs := s.before
	if shown.isCurrent() {
		programs = nil
		for _, m := range shownCommand.FindAllStringSubmatch(strings.Join(shown["ExecStartPre"], "\n"), -1) {
			program, ignoresErrors, end, status := m[1], m[3], m[4], m[5]
			if ignoresErrors != "no" {
				continue
			}
			if end == "exited" && status != "0" {
				return s.flaw("ExecStartPre=", path.Base(program), "its ExecStartPre %s last exited with status %s",
					quote.Text(program), status)
			}
			programs = append(programs, program)
		}
	}
	for _, program := range programs {
		if path.IsAbs(program) && x.isAbsent(program) {
			return s.flaw("ExecStartPre=", program, "its ExecStartPre %s is not there", quote.Text(program))
		}
	}
	return host.Flaw{}
}

func (x *examination) requirementFlaw(s *service, shown properties) host.Flaw {
	required := s.requires
	if shown.isCurrent() {
		required = strings.Fields(shown.get("Requires") + " " + shown.get("Requisite") + " " + shown.get("BindsTo"))
	}
	required = slices.DeleteFunc(
		required,
		func(name string) bool { return name == "system.slice" || name == "sysinit.target" },
	)
	if len(required) == 0 {
		return host.Flaw{}
	}
	for _, other := range x.show(required...) {
		if state := other.get("LoadState"); state != "" && state != "loaded" {
			return s.flaw("", other.get("Id"), "it requires %s, which is %s", quote.Text(other.get("Id")), quote.Text(state))
		}
	}
	return host.Flaw{}
}

// conditionFlaw judges the conditions that ask for a path by the files, since kubeadm may be about to
// write one. For a unit with no such condition, systemd's last result counts.
func (x *examination) conditionFlaw(s *service, shown properties) host.Flaw {
	ofPaths := []string{"PathExists", "PathIsDirectory", "FileNotEmpty", "DirectoryNotEmpty"}
	asksForPath := false
	for _, l := range s.conditions {
		key, file := l.setting()
		kind := strings.TrimPrefix(strings.TrimPrefix(key, "Condition"), "Assert")
		if !slices.Contains(ofPaths, kind) || !path.IsAbs(file) {
			continue
		}
		if x.willLack(file) {
			return host.Flaw{Place: l.source, Problem: "it starts only if " + quote.Text(file) + " is there, and it is not"}
		}
		asksForPath = true
	}
	wasLeftOut := shown.get("ConditionResult") == "no" && shown.get("ConditionTimestampMonotonic") != "0"
	if shown.isLoaded() && wasLeftOut && !asksForPath {
		return s.flaw("Condition", "", "systemd last left it out, since a condition was not met")
	}
	return host.Flaw{}
}

func lastStartFlaw(s *service, shown properties) host.Flaw {
	const firstOfSystemd, lastOfSystemd = 200, 249 // these statuses say that the program was never run
	status := shown.number("ExecMainStatus")
	switch {
	case !shown.isCurrent():
	case !shown.isLoaded():
		return s.flaw("", "", "systemd does not load it: %s", quote.Text(shown.get("LoadError")))
	case status >= firstOfSystemd && status <= lastOfSystemd:
		return s.flaw(
			"",
			"",
			"systemd last failed to set up its process, with status %d; see: systemctl status kubelet",
			status,
		)
	}
	return host.Flaw{}
}
