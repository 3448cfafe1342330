package checks

import (
	"cmp"
	"slices"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/cause"
)

// A source says how a check came by a finding. See [outcome].
type source int

const (
	observed source = iota
	logged
	lastResort
)

// A placed is a finding with the check that made it.
type placed struct {
	finding
	check  string
	source source
	// fixFirst is the code of the error that explains this finding, if its fix is to refer to that.
	fixFirst kubejoin.Code
}

func place(check string, o outcome) (all []placed) {
	for from, findings := range [][]finding{observed: o.findings, logged: o.fromLogs, lastResort: o.fallbacks} {
		for _, f := range findings {
			all = append(all, placed{finding: f, check: check, source: source(from)})
		}
	}
	return all
}

func isFallback(f placed) bool { return f.source == lastResort }

func (f placed) worded(wording cause.Wording) kubejoin.Finding {
	public := f.Worded(wording)
	public.Check = f.check
	if f.fixFirst != "" && (!wording.ClusterAPI || f.OnMachine == "") {
		public.Fix = "Fix " + string(f.fixFirst) + " first."
	}
	return public
}

// order returns the findings in the order of their checks, without those that are needless. Findings that
// another error explains come last, and say which error to fix: of those that nothing explains, the nearest.
func order(found []placed) []placed {
	var causes, symptoms []placed
	for i, f := range found {
		switch {
		case isNeedless(found, i):
		case f.explainer(found) == "":
			causes = append(causes, f)
		case f.IfExplained == cause.Refer:
			symptoms = append(symptoms, f)
		}
	}
	for i, f := range symptoms {
		symptoms[i].fixFirst = cmp.Or(f.explainer(causes), f.explainer(found))
	}
	return append(causes, symptoms...)
}

// isNeedless reports whether another check says what found[i] says. Of two findings from logs, the first stays.
func isNeedless(found []placed, i int) bool {
	f := found[i]
	if f.source == observed {
		return false
	}
	for j, other := range found {
		outranks := other.IsError() && other.check != f.check && (j < i || other.source == observed)
		saysTheSame := other.Code == f.Code || f.source == lastResort && other.Role != cause.Aftermath
		if outranks && saysTheSame {
			return true
		}
	}
	return false
}

// explainer returns the code of the last error that explains the finding, or "".
func (f placed) explainer(among []placed) (code kubejoin.Code) {
	if f.IfExplained == cause.Keep {
		return ""
	}
	for _, other := range among {
		if other.IsError() && other.Family() != f.Family() && slices.Contains(other.Explains, f.Code) {
			code = other.Code
		}
	}
	return code
}
