package machine

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/release"
)

// stopFlag is out of range, so the kubelet's validation always fails. A kubelet
// without this flag stops even earlier.
const stopFlag = "--oom-score-adj=9999"

var (
	stopComplaint = regexp.MustCompile(`(, )?invalid configuration: oomScoreAdj \(--oom-score-adj\) 9999[^,\]]*(, ` +
		`inclusive)?|, path: &TypeMeta.*`)
	fatalLine = regexp.MustCompile(`(?s)"command failed" err=(?:<\s*(.*?)\n\s*>|("(?:[^"\\]|\\.)*"))|` +
		`"msg":"command failed".*?"err":("(?:[^"\\]|\\.)*")|(?:\A|\n)(?:panic|Error): ([^\n]*)`)
)

// askHealth asks the kubelet that runs, as kubeadm does.
func (x *examination) askHealth() {
	if e := &x.facts.State; e.Running && !x.predicts() {
		port, _ := strconv.Atoi(x.facts.Settings.Get("healthzPort", "10248"))
		healthz := "http://127.0.0.1:" + strconv.Itoa(port) + "/healthz"
		resp, _, err := transport.Send(x.ctx, &http.Transport{DisableKeepAlives: true}, //nolint:bodyclose // Send does
			transport.Request{URL: healthz, Timeout: x.Timeout})
		e.Unhealthy = transport.Silent(err) || err == nil && resp.StatusCode == http.StatusInternalServerError
	}
}

// askKubelet has the installed kubelet validate the very words and the configuration that it would get.
func (x *examination) askKubelet(config []byte) {
	f, program := &x.facts, "kubelet"
	if unit := f.Unit.Value; unit.Program != "" && !unit.Wrapped {
		program = unit.Program
	}
	if f.Kubelet = x.version(program, "--version"); !f.Kubelet.OK() {
		return
	}
	if kubeadm.Minor(f.Kubelet.Value) > release.Newest {
		if help, _ := x.run("", program, "--help"); !strings.Contains(help.Stdout+help.Stderr, "--oom-score-adj int") {
			f.Refusal = fact.Without[string]("the kubelet %s has no flag that is known to stop it, so it was not run",
				f.Kubelet.Value)
			return
		}
	}
	// Ours come first too, in case the last word of the unit takes the next for its value.
	args := slices.Concat([]string{stopFlag}, f.Unit.Value.Words, []string{stopFlag})
	if config != nil {
		args = append(args, "--config=/dev/stdin")
	}
	if end := slices.Index(args, "--"); end >= 0 { // what follows is no flag
		args = slices.Concat(args[:end], args[len(f.Unit.Value.Words)+1:], args[end:len(f.Unit.Value.Words)+1])
	}
	out, err := x.run(string(config), program, args...)
	m := fatalLine.FindStringSubmatch(out.Stderr + "\n" + out.Stdout)
	if m == nil {
		f.Refusal = fact.Of("with these kubelet flags it only prints something, and ends", err)
		return
	}
	said := m[1] + m[4]
	if quoted := m[2] + m[3]; quoted != "" {
		said, _ = strconv.Unquote(quoted)
	}
	rest := stopComplaint.ReplaceAllString(said, "")
	if rest != said && !strings.Contains(rest, "invalid configuration") && strings.Contains(said, "9999") &&
		!strings.Contains(said, "error: [") {
		rest = ""
	}
	if strings.Contains(said, "unknown flag: --oom-score-adj") {
		f.Refusal = fact.Without[string]("the kubelet %s cannot be asked about its flags", f.Kubelet.Value)
		return
	}
	f.Refusal = fact.Known(strings.Join(strings.Fields(rest), " "))
	for i, source := range f.Unit.Value.Sources {
		word := f.Unit.Value.Words[i]
		_, file, isPath := strings.Cut(word, "=/")
		if rest == "unknown command "+word || isPath && strings.Contains(rest, " /"+file+": no such file") {
			f.RefusedWord = source
		}
	}
}
