package machine

import (
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// readState finds how far kubeadm and the kubelet have come on this machine.
func (x *examination) readState(shown properties) {
	state, uptime := &x.facts.State, x.uptime()
	state.Files, state.Running, state.Age = x.leftovers(), x.isActive(shown), uptime
	state.Booting = uptime < 3*time.Minute && x.awaitsFirstStart(shown)
	x.readConfigured(uptime)
	x.readStarts(shown, uptime)
	x.readControlPlane()
}

func (x *examination) uptime() time.Duration {
	text, _ := x.read("/proc/uptime")
	seconds, _, _ := strings.Cut(text, " ")
	uptime, _ := time.ParseDuration(seconds + "s")
	return uptime
}

func (x *examination) leftovers() fact.Fact[[]string] {
	files := fact.Known[[]string](nil)
	for _, name := range host.Leftovers() {
		_, err := x.stat(name)
		if err == nil {
			files.Value = append(files.Value, name)
		} else if errors.Is(err, fs.ErrPermission) {
			files.Failure = fact.FailureOf(quote.FileError(name, err))
		}
	}
	return files
}

func (x *examination) isActive(shown properties) bool {
	if state := shown.get("ActiveState"); state != "" {
		return state == "active"
	}
	if x.facts.NoSystemctl {
		return len(x.processes("kubelet")) > 0
	}
	out, _ := x.run("", "systemctl", "is-active", "kubelet")
	return strings.TrimSpace(out.Stdout) == "active"
}

// awaitsFirstStart reports whether the boot has yet to start the kubelet or the container runtime. The
// rest of a boot does not matter, and under cloud-init it ends only after the join.
func (x *examination) awaitsFirstStart(kubelet properties) bool {
	out, _ := x.run("", "systemctl", "is-system-running")
	if !strings.HasPrefix(out.Stdout, "starting") && !strings.HasPrefix(out.Stdout, "initializing") {
		return false
	}
	units := []properties{kubelet}
	if runtime := serviceOf(x.runtimeSocket()); runtime != "" {
		units = append(units, x.show(runtime+".service")...)
	}
	return slices.ContainsFunc(units, func(unit properties) bool {
		return unit.number("Job") > 0 && unit.number("NRestarts") == 0
	})
}

// readConfigured finds whether kubeadm has written the kubelet's configuration, and when.
func (x *examination) readConfigured(uptime time.Duration) {
	state := &x.facts.State
	began, isJoining := x.kubeadmBegan()
	state.Joining = isJoining
	config, err := x.stat(host.ConfigFile)
	if err != nil { // a kubelet with a configuration of its installer's runs without kubeadm's
		state.Configured = !isJoining && x.facts.KubeletConfig() != host.ConfigFile && state.Has(host.KubeletConf)
		return
	}
	state.Age = min(uptime, time.Since(config.ModTime()).Abs())
	state.Configured = !isJoining || state.Age < uptime-began
}

// readStarts tells a start on purpose from a restart by systemd.
func (x *examination) readStarts(shown properties, uptime time.Duration) {
	state := &x.facts.State
	started, err := time.ParseDuration(shown.get("ExecMainStartTimestampMonotonic") + "us")
	switch {
	case err != nil:
	case shown.get("NRestarts") == "0":
		state.Age = min(state.Age, max(uptime-started, 0))
	default:
		state.Restarts, state.Restarted = shown.number("NRestarts"), uptime-started < 15*time.Second
	}
}

// kubeadmBegan returns when, after the boot, a kubeadm that is still running a whole join or init began.
func (x *examination) kubeadmBegan() (time.Duration, bool) {
	const startField, tick = 21, 10 * time.Millisecond
	for _, p := range x.processes("kubeadm") {
		setsUpNode := slices.Contains(p.words, "join") || slices.Contains(p.words, "init")
		rows, _ := x.table(p.folder+"/stat", 0)
		if setsUpNode && !slices.Contains(p.words, "phase") && len(rows) > 0 && len(rows[0]) > startField {
			ticks, _ := strconv.Atoi(rows[0][startField])
			return time.Duration(ticks) * tick, true
		}
	}
	return 0, false
}
