package diagnose_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/checks"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
)

// A replay is a snapshot of the emulated machine, with the fault that was seen to stop it there. make machine writes
// them.
type replay struct {
	Cause    kubejoin.Code
	Snapshot *snapshot.Snapshot
}

func firstError(report kubejoin.Report) kubejoin.Code {
	if report.Err() == nil {
		return ""
	}
	return report.Findings[0].Code
}

func load(t *testing.T, name string) (r replay) {
	data, err := os.ReadFile(name)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &r))
	return r
}

func TestReplays(t *testing.T) {
	names, err := filepath.Glob("testdata/*.json")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		r := load(t, name)
		report := checks.Judge(r.Snapshot, cause.Options(t.Context()))
		assert.Equal(t, r.Cause, firstError(report), "%s: %v", name, report.Findings)
		assert.True(t, report.Conclusive(), "%s: %v", name, report.Skipped)
	}
}
