package kubelet

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// A Signal is something of which too little makes the kubelet evict Pods.
type Signal string

// The signals of file systems: that of the kubelet's folder, and that of the container runtime's images.
const (
	NodeSpace   Signal = "nodefs.available"
	NodeInodes  Signal = "nodefs.inodesFree"
	ImageSpace  Signal = "imagefs.available"
	ImageInodes Signal = "imagefs.inodesFree"
)

// defaultThresholds are those of evictionHard on Linux.
var defaultThresholds = map[Signal]string{NodeSpace: "10%", NodeInodes: "5%", ImageSpace: "15%", ImageInodes: "5%"}

// EvictsBelow returns the hard threshold of a signal, for a file system with that many bytes or inodes in all.
func (s Settings) EvictsBelow(signal Signal, total uint64) uint64 {
	threshold := defaultThresholds[signal]
	if len(s.under("evictionHard")) > 0 && !s.Bool("mergeDefaultEvictionSettings", false) {
		threshold = "0" // any one threshold replaces all the defaults
	}
	threshold = s.Get("evictionHard."+string(signal), threshold)
	if digits, isShare := strings.CutSuffix(threshold, "%"); isShare {
		percent, err := strconv.ParseFloat(digits, 64)
		if err != nil || percent < 0 || percent >= 100 { // 100% turns it off
			return 0
		}
		return uint64(float64(total) * percent / 100)
	}
	amount, _ := resource.ParseQuantity(threshold) // of one that does not parse, the kubelet says so itself
	return uint64(max(amount.Value(), 0))
}
