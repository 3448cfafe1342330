// Package checks judges a snapshot. A check declares its step and the facts that it needs, and
// returns findings. The engine writes the skips, the passes and the order.
package checks

import (
	"fmt"
	"time"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/fact"
)

type finding = cause.Finding

// A check is a pure function of a snapshot.
type check struct {
	// part follows the step's name and a slash in the check's name, if the step has several checks.
	part string
	// when, if set, says whether the check applies.
	when func(*snapshot.Snapshot) bool
	// with is the option without which the check is not covered.
	with cause.Blank
	// needs are the facts without which judge does not run. That something is absent is a fact.
	needs func(*snapshot.Snapshot) needs
	judge func(*snapshot.Snapshot) outcome
}

// needs has facts by the names that a skip gives them.
type needs map[string]interface {
	Outcome() (asked bool, failure *fact.Failure)
}

// An outcome is what a check makes of a snapshot. The zero value says nothing.
type outcome struct {
	// findings are what the check has seen itself.
	findings []finding
	// fromLogs are what a program or its log says. One is dropped if another check has an error of its code.
	fromLogs []finding
	// fallbacks are symptoms that count only if no other check has an error.
	fallbacks []finding

	// waits names what a node that is still starting waits for, and noVerdict is any other reason
	// why the diagnosis cannot be relied on. An error of any check outranks both.
	waits, noVerdict string
	// saw is the evidence for a pass, and unsure says why there is none.
	saw, unsure string
	// lacks has further facts that the check needed.
	lacks needs
	// without is an option that would settle the check.
	without cause.Blank
}

func found(findings ...finding) outcome { return outcome{findings: findings} }

func fromLog(f finding) outcome { return outcome{fromLogs: []finding{f}} }

func fallback(f finding) outcome { return outcome{fallbacks: []finding{f}} }

func saw(format string, args ...any) outcome { return outcome{saw: fmt.Sprintf(format, args...)} }

func unsure(format string, args ...any) outcome { return outcome{unsure: fmt.Sprintf(format, args...)} }

func waiting(what string) outcome { return outcome{waits: what} }

func lacking(what string, failure *fact.Failure) outcome {
	return outcome{lacks: needs{what: fact.Fact[bool]{Asked: true, Failure: failure}}}
}

// overdue waits for something until its time is over. Then f is a finding, unless another error says more.
func overdue(age, limit time.Duration, what string, f finding) outcome {
	if age < limit {
		return waiting(what)
	}
	return fallback(f)
}

// reviewed is a check of nothing but access reviews.
func reviewed(part string, with cause.Blank, review func(*snapshot.Snapshot) snapshot.Review) check {
	return check{
		part: part, with: with,
		needs: func(s *snapshot.Snapshot) needs { return needs{"permissions": review(s)} },
		judge: func(s *snapshot.Snapshot) outcome { return found(cause.Adopt(review(s).Value...)...) },
	}
}

// only adds a condition to checks.
func only(condition func(*snapshot.Snapshot) bool, checks ...check) (all []check) {
	for _, c := range checks {
		when := c.when
		c.when = func(s *snapshot.Snapshot) bool { return condition(s) && (when == nil || when(s)) }
		all = append(all, c)
	}
	return all
}
