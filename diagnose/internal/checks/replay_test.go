package checks_test

import (
	"testing"

	"github.com/kubejoin/kubejoin/diagnose/internal/checks"
	"github.com/kubejoin/kubejoin/diagnose/internal/replay"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/testing/golden"
)

// Whoever changes a check sees what each fault of the emulated machine is told from then on.
func TestWhatRealMachinesAreTold(t *testing.T) {
	var all string
	for _, name := range replay.Names(t) {
		if text := golden.Report(checks.Judge(load(t, name).Snapshot, cause.WordingOf(t.Context()))); text != "" {
			all += "== " + name + ".json" + "\n" + text
		}
	}
	golden.Equal(t, "testdata/reports.golden", all)
}
