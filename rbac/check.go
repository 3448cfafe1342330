package rbac

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Check gives one finding for each expectation that is not met. One that the
// authorizer could not decide is a Skip, and the report then has no verdict. The error is for an invalid
// expectation or an ended context.
func Check(ctx context.Context, authorizer Authorizer, expectations ...Expectation) (kubejoin.Report, error) {
	var list findings.List
	for _, e := range expectations {
		result, err := judge(ctx, authorizer, e)
		if err != nil {
			return kubejoin.Report{}, err
		}
		if result.undecided != nil {
			list.Skip("rbac/"+e.Name, "%s", quote.Text(result.undecided.Error()))
		}
		if len(result.unmet.Actions) > 0 {
			result.report(&list)
		}
	}
	if len(expectations) > 0 {
		list.Conclude("rbac", "%d expectation(s)", len(expectations))
	}
	return list.Report(), nil
}

// Unmet returns the expectations that are not met, each narrowed to the actions
// at fault, so that Objects(unmet...) closes the gaps and no more. It fails
// where [Check] would skip.
func Unmet(ctx context.Context, authorizer Authorizer, expectations ...Expectation) ([]Expectation, error) {
	var unmet []Expectation
	for _, e := range expectations {
		result, err := judge(ctx, authorizer, e)
		if err = cmp.Or(err, quote.Error(result.undecided)); err != nil {
			return nil, err
		}
		if len(result.unmet.Actions) > 0 {
			unmet = append(unmet, result.unmet)
		}
	}
	return unmet, nil
}

type judgement struct {
	unmet     Expectation
	reason    string
	undecided error
}

func judge(ctx context.Context, authorizer Authorizer, e Expectation) (judgement, error) {
	if err := e.validate(); err != nil {
		return judgement{}, fmt.Errorf("expectation %s: %w", quote.Value(e.Name), err)
	}
	if authorizer == nil {
		return judgement{}, errors.New("no authorizer was given")
	}
	j := judgement{unmet: e}
	j.unmet.Actions, j.unmet.narrowed = nil, true
	for _, action := range e.Actions {
		decision, err := authorizer.Allowed(ctx, Request{e.Identity, action})
		if ctx.Err() != nil {
			return judgement{}, ctx.Err()
		}
		if err != nil {
			j.undecided = fmt.Errorf("could not ask whether %s may %s: %w", e.Identity, action, err)
			break
		}
		if decision.Allowed == e.Forbidden {
			j.unmet.Actions = append(j.unmet.Actions, action)
			j.reason = cmp.Or(j.reason, decision.Reason)
		}
	}

	return j, nil
}

func (e Expectation) validate() error {
	switch {
	case e.Name == "":
		return errors.New("it has no name")
	case e.Identity.User == "" && len(e.Identity.Groups) == 0:
		return errors.New("its identity has neither a user nor a group")
	case slices.ContainsFunc(e.Identity.Groups, func(group string) bool {
		return quote.Redact(group) != group && strings.Count(group, ".") < 2
	}):
		return errors.New("one of its groups has the shape of a token or a key")
	case len(e.Actions) == 0:
		return errors.New("it has no action")
	}
	for _, a := range e.Actions {
		if a.Verb == "" || (a.Resource == "") == (a.Path == "") {
			return errors.New("each action needs a verb, and either a resource or a path")
		}
	}
	return nil
}

func (j judgement) report(list *findings.List) {
	e := j.unmet
	actions := make([]string, len(e.Actions))
	for i, action := range e.Actions {
		actions[i] = action.String()
	}
	verb, c := "may", cause.PermissionTooBroad
	if !e.Forbidden {
		verb, c = "may not", cause.PermissionToBeGranted.With(cause.Advice, string(Objects(e).YAML()))
	}
	c.Code, c.Severity = cmp.Or(e.Code, c.Code), cmp.Or(e.Severity, c.Severity)
	message := fmt.Sprintf("%s %s %s", e.Identity, verb, quote.List(actions))
	if e.Breaks != "" {
		message += ", so " + e.Breaks
	}
	if j.reason != "" {
		message += " (" + quote.Text(j.reason) + ")"
	}
	list.Found(c, e.Identity.String(), message)
}
