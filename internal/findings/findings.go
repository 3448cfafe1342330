// Package findings collects the findings and skips of one check.
package findings

import (
	"fmt"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// List grows into a report. The zero value is empty.
type List struct{ report kubejoin.Report }

// Add records findings.
func (l *List) Add(found ...cause.Finding) {
	for _, f := range found {
		l.report.Findings = append(l.report.Findings, f.Public())
	}
}

// Found records a finding of a cause.
func (l *List) Found(c cause.Cause, subject, message string) { l.Add(c.At(subject, "%s", message)) }

// Skip records what could not be looked at.
func (l *List) Skip(check, format string, args ...any) {
	l.report.Skipped = append(l.report.Skipped, kubejoin.Skip{Check: check, Reason: fmt.Sprintf(format, args...)})
}

// Saw records what was looked at.
func (l *List) Saw(check, format string, args ...any) {
	l.report.Checked = append(l.report.Checked, kubejoin.Observation{Check: check, Saw: fmt.Sprintf(format, args...)})
}

// Conclude records what a whole check looked at, which gives its report a verdict. A check
// that had to skip a part gets no verdict, so that no caller takes the skip for a pass.
func (l *List) Conclude(check, format string, args ...any) {
	if l.report.Complete() {
		l.Saw(check, format, args...)
	}
}

// Include records all of another report.
func (l *List) Include(r kubejoin.Report) {
	l.report.Findings = append(l.report.Findings, r.Findings...)
	l.report.Skipped = append(l.report.Skipped, r.Skipped...)
	l.report.Checked = append(l.report.Checked, r.Checked...)
}

// Report returns what was recorded, most severe first.
func (l *List) Report() kubejoin.Report { return kubejoin.Merge(l.report) }

// Masked masks, in every text of a report, the given secrets and all that has the shape of one.
// It changes the report's lists in place.
func Masked(r kubejoin.Report, secrets ...string) kubejoin.Report {
	mask := func(texts ...*string) {
		for _, text := range texts {
			*text = quote.Redact(*text, secrets...)
		}
	}
	for i := range r.Findings {
		mask(&r.Findings[i].Subject, &r.Findings[i].Message, &r.Findings[i].Fix)
	}
	for i := range r.Skipped {
		mask(&r.Skipped[i].Reason)
	}
	for i := range r.Checked {
		mask(&r.Checked[i].Saw)
	}
	return r
}

// Limits on the findings that a report lists.
const (
	mostOfACode = 20
	MostInAll   = 500
)

// Counted returns a report that lists the first findings of each code and severity,
// and the first skips of each check. The last of those counts the rest.
func Counted(r kubejoin.Report) kubejoin.Report {
	r.Findings = counted(r.Findings, func(f *kubejoin.Finding) (string, *string) {
		return f.Severity.String() + string(f.Code), &f.Message
	})
	r.Skipped = counted(r.Skipped, func(s *kubejoin.Skip) (string, *string) { return s.Check, &s.Reason })
	return r
}

func counted[T any](all []T, parts func(*T) (kind string, text *string)) []T {
	kept, counts, last := all[:0:0], map[string]int{}, map[string]int{}
	for i := range all {
		kind, _ := parts(&all[i])
		if counts[kind]++; counts[kind] <= mostOfACode {
			kept, last[kind] = append(kept, all[i]), len(kept)
		}
	}
	for kind, i := range last {
		if _, text := parts(&kept[i]); counts[kind] > mostOfACode {
			*text += fmt.Sprintf(" (and %d more of this kind)", counts[kind]-mostOfACode)
		}
	}
	return kept
}
