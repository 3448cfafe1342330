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
	type placed struct {
		Finding
		distance int
	}
	var all []placed
	var merged Report
	best, lookedAt := bestSources(reports), map[string]bool{}
	for i, r := range reports {
		distances, skipped := map[Severity]int{}, map[string]bool{}
		for _, s := range r.Skipped {
			skipped[s.Check] = true
		}
		for _, f := range r.Findings {
			distances[f.Severity] = max(distances[f.Severity], f.Code.distance()) // a report's own order stays
			if lookedAt[f.Check] = lookedAt[f.Check] || f.Check != "" && !skipped[f.Check]; best[f.identity()] == i {
				all = append(all, placed{f, distances[f.Severity]})
			}
		}
		for _, seen := range r.Checked {
			if !skipped[seen.Check] {
				lookedAt[seen.Check], merged.Checked = true, append(merged.Checked, seen)
			}
		}
		merged.Skipped, merged.NotCovered = append(merged.Skipped, r.Skipped...), append(merged.NotCovered, r.NotCovered...)
	}
	slices.SortStableFunc(all, func(a, b placed) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(a.distance, b.distance))
	})
	merged.Findings = []Finding{}
	for _, f := range distinct(all) {
		merged.Findings = append(merged.Findings, f.Finding)
	}
	isLookedAt := func(s Skip) bool { return lookedAt[s.Check] }
	merged.Skipped = append([]Skip{}, distinct(slices.DeleteFunc(merged.Skipped, isLookedAt))...)
	merged.Checked = distinct(merged.Checked)
	merged.NotCovered = distinct(slices.DeleteFunc(merged.NotCovered, isLookedAt))
	return merged
}

// identity is what two reports' findings share when they are the same one. The
// evidence in their messages may differ.
func (f Finding) identity() Finding {
	if f.Severity, f.Message = 0, ""; f.Check != "" {
		f.Fix = ""
	}
	return f
}

// bestSources returns, for each identity, the first report that has it most severely and most often.
func bestSources(reports []Report) map[Finding]int {
	best, weights := map[Finding]int{}, map[Finding]int{}
	for i, r := range reports {
		own := map[Finding]int{}
		for _, f := range r.Findings {
			id := f.identity()
			if own[id] += 1 << (10 * max(f.Severity, 0)); own[id] > weights[id] {
				best[id], weights[id] = i, own[id]
			}
		}
	}
	return best
}

// distance is 0 for a cause, 1 for a symptom, and 2 for what a failure leaves behind.
func (c Code) distance() int {
	switch c {
	case CodeSignatureMissing, CodeKubeletNotRunning, CodeNodeCertificateMissing, CodeNodeNotRegistered, CodeJoinFailed,
		CodeControlPlaneNotRunning, CodeNodeNotReady:
		return 1
	case CodeLeftoverFiles:
		return 2
	}
	return 0
}

func distinct[T comparable](values []T) (kept []T) {
	seen := map[T]bool{}
	for _, v := range values {
		if !seen[v] {
			seen[v], kept = true, append(kept, v)
		}
	}
	return kept
}
