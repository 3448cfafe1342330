package checks_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin/diagnose/internal/checks"
	"github.com/kubejoin/kubejoin/internal/cause"
)

var update = flag.Bool("update", false, "write testdata/reports.txt")

// Whoever changes a check sees what each fault of the emulated machine is told from then on.
func TestWhatRealMachinesAreTold(t *testing.T) {
	const file = "testdata/reports.txt"
	names, err := filepath.Glob("../../testdata/*.json")
	require.NoError(t, err)
	var all string
	for _, name := range names {
		if text := inFull(checks.Judge(load(t, name).Snapshot, cause.Options(t.Context()))); text != "" {
			all += "== " + filepath.Base(name) + "\n" + text
		}
	}
	if *update {
		require.NoError(t, os.WriteFile(file, []byte(all), 0o600))
	}
	want, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, string(want), all, "if this is meant: go test ./diagnose/internal/checks -update")
}
