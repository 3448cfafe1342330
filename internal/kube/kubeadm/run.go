package kubeadm

import (
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/internal/text/placeholder"
)

// The phases of all releases. Parts are listed only for addon, whose parts people skip.
const (
	InitPhases = `preflight certs/ kubeconfig/ etcd/ control-plane/ kubelet-start wait-control-plane upload-config/
		upload-certs mark-control-plane bootstrap-token kubelet-finalize/ addon addon/all addon/coredns addon/kube-proxy
		show-join-command`
	JoinPhases = `preflight control-plane-prepare/ check-etcd kubelet-start etcd-join kubelet-wait-bootstrap
		control-plane-join/ wait-control-plane`
)

// A Run has the settings that kubeadm init and kubeadm join share, in a file or a command.
type Run struct {
	// Phases is InitPhases or JoinPhases.
	Phases                       string
	IgnoredChecks, SkippedPhases []string
	PullPolicy                   string
}

// A Refusal is a setting that kubeadm refuses.
type Refusal struct{ Message, Fix string }

// Refusals passes over templates.
func (r Run) Refusals() (refusals []Refusal) {
	refuse := func(message, fix string) { refusals = append(refusals, Refusal{message, fix}) }
	ignored := strings.Split(strings.ToLower(strings.Join(r.IgnoredChecks, ",")), ",")
	if slices.Contains(ignored, "all") && !slices.ContainsFunc(ignored, placeholder.In) &&
		slices.ContainsFunc(ignored, func(name string) bool { return name != "all" }) {
		refuse(`the preflight errors to ignore are "all" and others too`, `Keep only "all", or only the others.`)
	}
	phases := strings.Fields(r.Phases)
	if !slices.ContainsFunc(r.SkippedPhases, placeholder.In) &&
		slices.ContainsFunc(r.SkippedPhases, func(name string) bool {
			whole, _, _ := strings.Cut(name, "/")
			return name != "" && !slices.Contains(phases, name) && !slices.Contains(phases, whole+"/")
		}) {
		refuse("a phase to skip is none of this command's", "Take its name from the command's --help.")
	}
	if !slices.Contains([]string{"", "Always", "Never", "IfNotPresent"}, r.PullPolicy) && !placeholder.In(r.PullPolicy) {
		refuse("imagePullPolicy is no pull policy", "Write Always, Never or IfNotPresent.")
	}

	return refusals
}

// IsAbsolute reports whether a path is absolute, on Linux or on Windows.
func IsAbsolute(path string) bool {
	return strings.HasPrefix(path, "/") || strings.HasPrefix(path, `\`) || strings.Index(path, ":") == 1
}

// What is wrong with a loopback address as the API server's, and the fix.
const (
	LoopbackRule = "kubeadm takes this to mean a global address of the interface lo, and stops where that has none"
)
