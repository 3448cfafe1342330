package kubelet

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/internal/kube/release"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// gateTable has a line for each feature gate, with a letter for each of the
// releases: o for one that can be set, T or F for one that is locked, and - for
// none. It was read from the real kubelets, and a conformance test holds it to them.
//
//go:embed gates.txt
var gateTable string

// Releases are the minor versions of gateTable's columns.
func Releases() []int { return []int{29, 31, 34} }

// Gates returns each gate's letters.
func Gates() map[string]string {
	gates := map[string]string{}
	for line := range strings.Lines(gateTable) {
		if fields := strings.Fields(line); len(fields) == 2 {
			gates[fields[0]] = fields[1]
		}
	}
	return gates
}

// gateState returns a gate's letter in a release. Between or beyond the releases of
// the table it is '?', unless those around it settle the question.
func gateState(letters string, minor int) byte {
	releases := Releases()
	next, exact := slices.BinarySearch(releases, minor)
	switch {
	case letters == "": // of no release that was asked
		if exact {
			return '-'
		}
	case exact:
		return letters[next]
	case next == 0:
	case next == len(releases):
		if letters[next-1] != 'o' { // a gate that is locked is removed next, and one that is gone stays so
			return letters[next-1]
		}
	case letters[next-1] == letters[next]:
		return letters[next]
	}
	return '?'
}

func (r *rules) gates() {
	names := r.under("featureGates")
	if len(names) == 0 {
		return
	}
	table, lost := Gates(), release.LostKubeletGates()
	for _, name := range names {
		field := "featureGates." + name
		last, isLost := lost[name]
		switch state, on := gateState(table[name], r.minor), r.Bool(field, false); {
		case state == '-', isLost && r.minor > last:
			r.refuse(field, "the kubelet of 1.%d has no feature gate %s", r.minor, quote.Value(name))
		case state == 'T' && !on, state == 'F' && on:
			r.refuse(field, "in 1.%d the feature gate %s is locked to %t", r.minor, quote.Value(name), !on)
		case state == '?' && !strings.HasSuffix(table[name], "o"):
			r.unjudged = append(r.unjudged, field)
		}
	}
}
