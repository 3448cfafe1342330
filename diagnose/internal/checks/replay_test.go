package checks_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin/diagnose/internal/checks"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/testing/golden"
)

// Whoever changes a check sees what each fault of the emulated machine is told from then on.
func TestWhatRealMachinesAreTold(t *testing.T) {
	names, err := filepath.Glob("../../testdata/*.json")
	require.NoError(t, err)
	var all string
	for _, name := range names {
		if text := golden.Report(checks.Judge(load(t, name).Snapshot, cause.Options(t.Context()))); text != "" {
			all += "== " + filepath.Base(name) + "\n" + text
		}
	}
	golden.Equal(t, "testdata/reports.golden", all)
}
