package checks

import (
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
)

// layoutOf returns the paths and the names that fixes use on this machine.
func layoutOf(s *snapshot.Snapshot) map[cause.Blank]string {
	return map[cause.Blank]string{cause.RuntimeUnit: s.Host.Value.Runtime.Service}
}
