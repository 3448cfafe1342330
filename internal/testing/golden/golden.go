// Package golden holds text to a file, which go test -update writes. Read the diff before you commit it.
package golden

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin"
)

var update = flag.Bool("update", false, "write the files that hold what is expected")

// Equal checks that a file has the text.
func Equal(t testing.TB, file, text string) {
	t.Helper()
	if *update {
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	}
	want, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, strings.ReplaceAll(string(want), "\r\n", "\n"), text,
		"if this is meant, run this package's tests with -update")
}

// Report returns a report's findings, with their fixes, and its skips.
func Report(report kubejoin.Report) (text string) {
	for _, f := range report.Findings {
		text += strings.TrimSuffix(fmt.Sprintf("%s [%s]", f, f.Check), " []") + "\n  " +
			strings.ReplaceAll(f.Fix, "\n", "\n    ") + "\n"
	}
	for _, s := range report.Skipped {
		text += "skip " + s.Check + ": " + s.Reason + "\n"
	}
	return text
}

// Whole returns that, and what was checked.
func Whole(report kubejoin.Report) string {
	text := Report(report)
	for _, seen := range report.Checked {
		text += "saw " + seen.Saw + "\n"
	}
	return text
}

// Outline lists a report's codes, with each severity but error, and then its skips.
func Outline(report kubejoin.Report) (parts []string) {
	for _, f := range report.Findings {
		parts = append(parts, strings.TrimPrefix(f.Severity.String()+" "+string(f.Code), "error "))
	}
	for _, s := range report.Skipped {
		parts = append(parts, "skip "+s.Check)
	}
	return parts
}

// Says checks a text for parts, which stand between " | ". One that begins with ! must not be in it.
func Says(t testing.TB, text, parts, name string) {
	t.Helper()
	for part := range strings.SplitSeq(parts, " | ") {
		part, isAbsent := strings.CutPrefix(part, "!")
		assert.Equal(t, !isAbsent, strings.Contains(text, part), "%s: %q in\n%s", name, part, text)
	}
}
