// Package rules holds any finding and any report to what all must keep.
package rules

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"

	"github.com/kubejoin/kubejoin"
)

// Finding checks that a finding is whole, and that its fix is a valid script which does no harm.
func Finding(t testing.TB, f kubejoin.Finding) {
	t.Helper()
	all := f.Subject + f.Message + f.Fix
	prose, commands, _ := strings.Cut(f.Fix, "\n")
	assert.False(t, f.Subject == "" || f.Message == "" || prose == "", "%s lacks a part", f)
	assert.NotRegexp(t, `%!|\{[a-z-]+\}`, all)
	assert.False(t, strings.ContainsFunc(all, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }), "%q", all)
	assert.NotRegexp(t, `\brm |\bmv .*etcd|kubeadm reset|unsafe-skip|insecure-skip|ignore-preflight-errors=all`, f.Fix,
		"the fix of %s destroys data or weakens trust", f.Code)
	if _, err := exec.LookPath("sh"); commands != "" && err == nil {
		out, err := exec.Command("sh", "-n", "-c", commands).CombinedOutput()
		assert.NoError(t, err, "%s: %s", commands, out)
	}
}

// Report checks a diagnosis: its findings, their order, what it says of each check, and that it shows no secret.
func Report(t testing.TB, r kubejoin.Report, secrets ...string) {
	t.Helper()
	for i, f := range r.Findings {
		Finding(t, f)
		assert.NotEmpty(t, f.Check, f.Code)
		assert.False(t, i > 0 && f.Severity > r.Findings[i-1].Severity, "%s is out of order", f.Code)
		var first kubejoin.Code
		if _, err := fmt.Sscanf(f.Fix, "Fix %s first.", &first); err == nil {
			assert.True(t, kubejoin.Report{Findings: r.Findings[:i]}.Has(first), "%s comes before its cause", f.Code)
		}
	}
	for _, seen := range r.Checked {
		isSame := func(s kubejoin.Skip) bool { return s.Check == seen.Check }
		assert.False(t, slices.ContainsFunc(slices.Concat(r.Skipped, r.NotCovered), isSame), "%s passed, and was not made",
			seen.Check)
	}
	for _, secret := range secrets {
		assert.True(t, secret == "" || !strings.Contains(fmt.Sprint(r), secret), "the report shows a secret")
	}
}
