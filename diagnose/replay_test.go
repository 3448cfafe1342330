package diagnose_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/checks"
	"github.com/kubejoin/kubejoin/diagnose/internal/replay"
	"github.com/kubejoin/kubejoin/internal/cause"
)

func firstError(report kubejoin.Report) kubejoin.Code {
	if report.Err() == nil {
		return ""
	}
	return report.Findings[0].Code
}

func TestReplays(t *testing.T) {
	for _, name := range replay.Names(t) {
		t.Run(name, func(t *testing.T) {
			r := replay.Load(t, name)
			report := checks.Judge(r.Snapshot, cause.WordingOf(t.Context()))
			assert.Equal(t, r.Cause, firstError(report), report.Findings)
			assert.True(t, report.Conclusive(), report.Skipped)
		})
	}
}
