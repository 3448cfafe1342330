package kubespray

import (
	"fmt"
	"math"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/check/internal/installer"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/document"
)

// releases is a run of kubespray's minor releases: 28 is 2.28.
type releases struct{ first, last int }

// The releases that are modelled. The newest was run, and its successor is known from the main branch.
const oldestKubespray, newestKubespray = 26, 31

func since(first int) releases { return releases{first, math.MaxInt} }
func until(last int) releases  { return releases{0, last} }

func (r releases) and(other releases) releases {
	return releases{max(r.first, other.first), min(r.last, other.last)}
}

func (r releases) empty() bool { return r.first > r.last }

func (r releases) within(other releases) bool { return r.and(other) == r }

func (r releases) String() string {
	switch {
	case r == since(0):
		return "kubespray"
	case r.first == 0:
		return fmt.Sprintf("kubespray up to 2.%d", r.last)
	case r.last == math.MaxInt:
		return fmt.Sprintf("kubespray from 2.%d", r.first)
	case r.first == r.last:
		return fmt.Sprintf("kubespray 2.%d", r.first)
	}
	return fmt.Sprintf("kubespray 2.%d to 2.%d", r.first, r.last)
}

// readReleases tells from kube_version which releases can be meant. Each installs three
// versions of Kubernetes, and writes them with a v up to 2.27.
func (k *kubespray) readReleases() {
	k.releases = since(0)
	v := k.get("kube_version")
	minor := kubeadm.Minor(installer.Literal(v))
	if minor == 0 {
		return
	}
	k.releases = releases{max(minor-4, 0), max(minor-2, 0)}
	writers, fix := since(28), "Put a v before it."
	if strings.HasPrefix(v.Text(), "v") {
		writers, fix = until(27), "Remove the v."
	}
	if both := k.releases.and(writers); both.empty() {
		k.Refuse(v, fmt.Sprintf("only %v installs Kubernetes 1.%d, and does not take this spelling", k.releases, minor), fix)
	} else {
		k.releases = both
	}
}

// stops reports an assertion that some releases make, once for each value. It is an error
// unless the inventory can be for another release.
func (k *kubespray) stops(those releases, v document.Value, why, fix string) {
	likely := k.releases.and(until(max(newestKubespray, k.releases.first)))
	severity := kubejoin.Warning
	if likely.within(those) && likely.last >= oldestKubespray {
		severity = kubejoin.Error
	}
	if message := those.String() + " stops, since " + why; !k.releases.and(those).empty() && !k.said[said{v, message}] {
		k.said[said{v, message}] = true
		k.Own.Found(cause.InstallerRule.As(severity).With(cause.Advice, fix), v.Subject(), message)
	}
}

type said struct {
	at      document.Value
	message string
}

// getIn returns a variable that only some releases have. For the others it is absent.
func (k *kubespray) getIn(those releases, name string) document.Value {
	v := k.get(name)
	if v.Exists() && k.releases.and(those).empty() {
		k.Own.Found(cause.VariableTooNew, v.Subject(),
			fmt.Sprintf("only %v has this variable, and kube_version is for an older one, which ignores it", those))
		return k.Root.Absent(name)
	}
	return v
}
