package machine

import (
	"errors"
	"os/exec"
	"regexp"
	"strings"

	"github.com/kubejoin/kubejoin/internal/fact"
)

var (
	preflightError = regexp.MustCompile(`(?m)^\s*\[ERROR ([^\]]+)\]: (.*(?:\n[^\s\[].*)*)`)
	lastWords      = regexp.MustCompile(
		`(?s)(?:\A|\n)error(?:: error)?(?: execution phase preflight)?: (.*?)(?:\nTo see the stack|\z)`)
	// ofDiscovery is how kubeadm ends when all its checks of the machine have passed, and it gets no configuration.
	ofDiscovery = regexp.MustCompile(`\Acouldn't validate the identity of the API Server`)
)

// askKubeadm runs the installed kubeadm's own preflight. The configuration goes through a pipe.
func (x *examination) askKubeadm() {
	f := &x.facts
	f.Kubeadm = x.version("kubeadm", "version", "-o", "short")
	if !f.Kubeadm.OK() || x.Preflight == nil || !x.predicts() {
		return
	}
	config, err := x.Preflight(f.Kubeadm.Value)
	if err != nil {
		f.Preflight = fact.Without[map[string]string]("kubeadm's preflight could not be given this join: %s", err)
		return
	}
	out, err := x.run(string(config), "kubeadm", "join", "phase", "preflight", "--config", "/dev/stdin")
	var exit *exec.ExitError
	if errors.As(err, &exit) && exit.Exited() {
		f.Preflight = fact.Known(preflightErrors(out.Stderr))
	} else {
		f.Preflight = fact.Of[map[string]string](nil, err)
	}
}

// preflightErrors reads the output of a kubeadm that failed.
func preflightErrors(stderr string) map[string]string {
	all := map[string]string{}
	for _, m := range preflightError.FindAllStringSubmatch(stderr, -1) {
		all[m[1]] = strings.TrimPrefix(all[m[1]]+"; "+strings.Join(strings.Fields(m[2]), " "), "; ")
	}
	said, _, _ := strings.Cut(stderr, "To see the stack")
	if m := lastWords.FindStringSubmatch(stderr); m != nil {
		said = m[1]
	}
	said = strings.Join(strings.Fields(said), " ")
	if len(all) == 0 && !ofDiscovery.MatchString(said) {
		all[""] = said
	}
	return all
}
