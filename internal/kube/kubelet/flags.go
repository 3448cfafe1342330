package kubelet

import (
	_ "embed"
	"maps"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/internal/kube/release"
)

// flagList was read from the newest kubelet that is run, and a conformance test holds it to that.
//
//go:embed flags.txt
var flagList string

// Flags returns the names of that kubelet's flags.
func Flags() []string { return strings.Fields(flagList) }

func (r *rules) flags() {
	known, lost := Flags(), release.LostKubeletFlags()
	for _, field := range slices.Sorted(maps.Keys(r.Settings)) {
		name := strings.ReplaceAll(strings.TrimLeft(r.Settings[field].Flag, "-"), "_", "-")
		switch last, isLost := lost[name]; {
		case isLost && r.minor > last:
			r.refuse(field, "the kubelet has had no such flag since 1.%d", last+1)
		case name == "", slices.Contains(known, name), isLost && r.minor > 0, strings.HasPrefix(name, "windows-"):
		case r.minor >= Releases()[0] && r.minor <= release.Ran:
			r.refuse(field, "the kubelet of 1.%d has no such flag", r.minor)
		default:
			r.unjudged = append(r.unjudged, field)
		}
	}
}
