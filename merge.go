package kubejoin

import (
	"cmp"
	"slices"
)

// Merge joins reports of one subject into one: the most severe findings first, and
// causes before what follows from them. Otherwise the order of the arguments holds.
//
// What several reports found stands once, from the report that says most of it. What
// one report skipped or did not cover is dropped if another looked at it.
func Merge(reports ...Report) Report {
	merged := Report{Findings: mergeFindings(reports)}
	lookedAt := map[string]bool{}
	for _, r := range reports {
		skipped := map[string]bool{}
		for _, s := range r.Skipped {
			skipped[s.Check] = true
		}
		for _, f := range r.Findings {
			if f.Check != "" && !skipped[f.Check] {
				lookedAt[f.Check] = true
			}
		}
		for _, observation := range r.Checked {
			if !skipped[observation.Check] {
				lookedAt[observation.Check] = true
				merged.Checked = append(merged.Checked, observation)
			}
		}
		merged.Skipped = append(merged.Skipped, r.Skipped...)
		merged.NotCovered = append(merged.NotCovered, r.NotCovered...)
	}
	isLookedAt := func(s Skip) bool { return lookedAt[s.Check] }
	merged.Skipped = append([]Skip{}, distinct(slices.DeleteFunc(merged.Skipped, isLookedAt))...)
	merged.Checked = distinct(merged.Checked)
	merged.NotCovered = distinct(slices.DeleteFunc(merged.NotCovered, isLookedAt))
	return merged
}

func mergeFindings(reports []Report) []Finding {
	type ranked struct {
		Finding
		distance int
	}
	var all []ranked
	best := bestSources(reports)
	for i, r := range reports {
		// A finding is no nearer to the root than those before it, so that a report's own order stays.
		distances := map[Severity]int{}
		for _, f := range r.Findings {
			distances[f.Severity] = max(distances[f.Severity], f.Code.distance())
			if best[f.identity()] == i {
				all = append(all, ranked{f, distances[f.Severity]})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(a.distance, b.distance))
	})
	findings := []Finding{}
	for _, f := range distinct(all) {
		findings = append(findings, f.Finding)
	}
	return findings
}

// identity is what two reports' findings share when they are the same one. The
// evidence in their messages may differ.
func (f Finding) identity() Finding {
	f.Severity, f.Message = 0, ""
	if f.Check != "" { // two views of a diagnosis may word the fix differently
		f.Fix = ""
	}
	return f
}

// A tally says how much one report says of one identity.
type tally struct{ errors, warnings, others int }

func (t tally) plus(severity Severity) tally {
	switch severity {
	case Error:
		t.errors++
	case Warning:
		t.warnings++
	default:
		t.others++
	}
	return t
}

func (t tally) exceeds(other tally) bool {
	return cmp.Or(t.errors-other.errors, t.warnings-other.warnings, t.others-other.others) > 0
}

// bestSources returns, for each identity, the first report that has it most severely and most often.
func bestSources(reports []Report) map[Finding]int {
	best, most := map[Finding]int{}, map[Finding]tally{}
	for i, r := range reports {
		own := map[Finding]tally{}
		for _, f := range r.Findings {
			id := f.identity()
			own[id] = own[id].plus(f.Severity)
			if own[id].exceeds(most[id]) {
				best[id], most[id] = i, own[id]
			}
		}
	}
	return best
}

func distinct[T comparable](values []T) (kept []T) {
	seen := map[T]bool{}
	for _, v := range values {
		if !seen[v] {
			seen[v] = true
			kept = append(kept, v)
		}
	}
	return kept
}
