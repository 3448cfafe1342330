package dualstack

import (
	"slices"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// unfilledTemplates returns an error for each field that the rules read, that holds a template, and
// that no rule has refused. A component may start with such a value, but nobody meant it.
func unfilledTemplates(n Network, found []Problem) (problems []Problem) {
	if n.AllowTemplates {
		return nil
	}
	n.AllowTemplates = true
	for _, unknown := range Analyze(n).Unknowns {
		isRefused := slices.ContainsFunc(found, func(p Problem) bool {
			return p.Subject == unknown.Check && p.Severity == kubejoin.Error
		})
		if unknown.Template == "" || isRefused || len(problems) == maxHits {
			continue
		}
		problem := Problem{Finding: kubejoin.Finding{
			Code: kubejoin.CodeArgumentInvalid, Severity: kubejoin.Error, Subject: unknown.Check,
			Message: quote.Value(unknown.Template) + " is a template that was not filled in",
			Fix:     "Replace the template by its value.",
		}}
		problems, found = append(problems, problem), append(found, problem)
	}
	return problems
}
