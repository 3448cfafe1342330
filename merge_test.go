package kubejoin_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	k "github.com/kubejoin/kubejoin"
)

func TestMerge(t *testing.T) {
	finding := func(code k.Code, severity k.Severity, message string) k.Finding {
		return k.Finding{Code: code, Severity: severity, Subject: "it", Message: message, Fix: "a fix"}
	}
	of := func(findings ...k.Finding) k.Report { return k.Report{Findings: findings} }
	swap, left := finding(k.CodeSwapEnabled, k.Error, "on"), finding(k.CodeLeftoverFiles, k.Error, "left")
	later, mild := finding(k.CodeSwapEnabled, k.Error, "still on"), finding(k.CodeSwapEnabled, k.Warning, "on")
	symptom, otherFix := finding(k.CodeKubeletNotRunning, k.Error, "down"), swap
	otherFix.Fix = "another"
	ofCheck := func(f k.Finding) k.Finding { f.Check = "host"; return f }
	for name, c := range map[string]struct{ first, second, want k.Report }{
		"a repeat":                {of(swap, swap), of(swap), of(swap)},
		"one with other evidence": {of(swap), of(later), of(swap)},
		"one of the same check":   {of(ofCheck(swap)), of(ofCheck(otherFix)), of(ofCheck(swap))},
		"the more severe":         {of(mild), of(swap), of(swap)},
		"the report that has two": {of(swap), of(swap, later), of(swap, later)},
		"another fix":             {of(swap), of(otherFix), of(swap, otherFix)},
		"the cause comes first":   {of(left), of(swap, symptom), of(swap, symptom, left)},
		"a report's own order":    {of(left, symptom), of(mild), of(left, symptom, mild)},
	} {
		assert.Equal(t, c.want.Findings, k.Merge(c.first, c.second).Findings, name)
	}
}

func TestMergeListsNoCheckAsSkippedAndChecked(t *testing.T) {
	skips, seen := []k.Skip{{Check: "etcd"}}, []k.Observation{{Check: "etcd"}}
	merged := k.Merge(k.Report{Skipped: skips, NotCovered: skips}, k.Report{Checked: seen})
	assert.Equal(t, k.Report{Findings: []k.Finding{}, Skipped: []k.Skip{}, Checked: seen}, merged)
	assert.Equal(t, k.Report{Findings: []k.Finding{}, Skipped: skips}, k.Merge(k.Report{Skipped: skips, Checked: seen}),
		"what a report skipped in part has not passed")
}

func TestGate(t *testing.T) {
	seen, skips := []k.Observation{{Check: "endpoint"}}, []k.Skip{{Check: "etcd"}}
	warning := []k.Finding{{Severity: k.Warning}}
	for i, c := range []struct {
		gate   k.Gate
		report k.Report
		want   k.Outcome
	}{
		{k.Gate{}, k.Report{}, k.Inconclusive},
		{k.Gate{}, k.Report{Findings: []k.Finding{{Severity: k.Error}}}, k.Failed},
		{k.Gate{}, k.Report{Findings: warning, Checked: seen, Skipped: skips}, k.Clean},
		{k.Gate{}, k.Report{Checked: seen, Skipped: []k.Skip{{Check: "diagnosis"}}}, k.Inconclusive},
		{k.Gate{FailOn: k.Warning}, k.Report{Findings: warning}, k.Failed},
		{k.Gate{Strict: true}, k.Report{Checked: seen, Skipped: skips}, k.Inconclusive},
		{k.Gate{Strict: true}, k.Report{Checked: seen, NotCovered: skips}, k.Clean},
	} {
		assert.Equal(t, c.want, c.gate.Outcome(c.report), i)
	}
}

func ExampleGate_Outcome() {
	report := k.Report{
		Checked: []k.Observation{{Check: "endpoint", Saw: "it answers"}},
		Skipped: []k.Skip{{Check: "etcd", Reason: "no member answers from here"}},
	}
	fmt.Println(k.Gate{}.Outcome(report) == k.Clean, k.Gate{Strict: true}.Outcome(report) == k.Inconclusive)
	// Output: true true
}
