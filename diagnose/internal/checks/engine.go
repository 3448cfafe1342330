// Package checks judges a snapshot. A check declares its step and the facts that it needs, and
// returns findings. The engine writes the skips, the passes and the order.
package checks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/findings"
)

type finding = cause.Finding

// A check is a pure function of a snapshot.
type check struct {
	// part follows the step's name and a slash in the check's name, if the step has several.
	part string
	// when, if set, says whether it applies. with is the option without which it is not covered.
	when func(*snapshot.Snapshot) bool
	with cause.Option
	// needs are the facts without which judge does not run. That something is absent is a fact.
	needs func(*snapshot.Snapshot) needs
	judge func(*snapshot.Snapshot) outcome
}

// needs has facts by their names in a skip.
type needs map[string]interface {
	Outcome() (asked bool, failure *fact.Failure)
}

// An outcome is what a check makes of what was seen. The zero value says nothing.
type outcome struct {
	findings []finding
	// echoes are what a program or a log says. One is dropped if another check has an error of its code.
	// last are symptoms that count only if there is no other error.
	fromLogs, fallbacks []finding
	// waits names what a node that is still starting waits for. That, like noVerdict, leaves no verdict unless there is an
	// error.
	waits, noVerdict string
	// saw is the evidence for a pass, and unsure says why there is none. lacks has further facts that it needed.
	saw, unsure string
	lacks       needs
	// without is an option that would settle it.
	without cause.Option
}

func found(findings ...finding) outcome { return outcome{findings: findings} }

func saw(format string, args ...any) outcome { return outcome{saw: fmt.Sprintf(format, args...)} }

func unsure(format string, args ...any) outcome { return outcome{unsure: fmt.Sprintf(format, args...)} }

func waiting(what string) outcome { return outcome{waits: what} }

func lacking(what string, failure *fact.Failure) outcome {
	return outcome{lacks: needs{what: fact.Fact[bool]{Asked: true, Failure: failure}}}
}

// reviewed is a check of nothing but access reviews.
func reviewed(part string, with cause.Option, review func(*snapshot.Snapshot) snapshot.Review) check {
	return check{part: part, with: with, needs: func(s *snapshot.Snapshot) needs { return needs{"permissions": review(s)} },
		judge: func(s *snapshot.Snapshot) outcome { return found(cause.From(review(s).Value...)...) }}
}

// NoVerdict is the Check of the skip that says why a diagnosis cannot be relied on.
const NoVerdict = "diagnosis"

type placed struct {
	finding
	check          string
	isEcho, isLast bool
}

// Waiting begins the reason why a node that is still starting has no verdict.
const Waiting = "waiting for "

// An engine runs the checks. It alone writes skips, passes and order.
type engine struct {
	*snapshot.Snapshot
	options *strings.Replacer
	found   []placed
	report  kubejoin.Report
	// open is the first reason for no verdict that an error would settle.
	open string
	// unasked are the skips for an earlier failure.
	unasked []kubejoin.Skip
}

// Judge returns the report of a snapshot. options is that of [cause.Options].
func Judge(s *snapshot.Snapshot, options *strings.Replacer) kubejoin.Report {
	e := run(s, options)
	e.cover()
	for _, f := range e.explained() {
		public := f.Public()
		if public.Check = f.check; s.Given.ClusterAPI && f.OnMachine != "" {
			public.Fix = f.OnMachine
		}
		public.Fix = options.Replace(public.Fix)
		e.report.Findings = append(e.report.Findings, public)
	}
	if s.Given.Bare && toJoin(s) {
		e.open = "this machine has not joined a cluster; to judge a join, give its arguments"
	}
	if e.open != "" && e.report.Err() == nil {
		e.skip(NoVerdict, e.open)
	}
	states := States(e.report)
	for _, name := range Steps(s.Given) {
		if states[name] == "" && s.Given.Cluster {
			e.skipUnasked(name)
		}
	}
	e.coverSkips()
	order := Steps(s.Given, slices.Collect(maps.Keys(states))...)
	slices.SortStableFunc(e.report.Skipped, func(a, b kubejoin.Skip) int {
		place := func(s kubejoin.Skip) int { return slices.Index(order, strings.Split(s.Check, "/")[0]) }
		return place(a) - place(b)
	})
	if s.CutShort {
		e.skip(NoVerdict, "its time ran out before all answers came")
	}
	if !s.Given.Machine && !s.Given.WithoutKubeadm && s.Given.Node == "" {
		e.leaveOut("machine", cause.WithMachine)
	}
	if s.Admin.Usable && s.Reviews.Cleaner.Failure.Is(fact.Forbidden) && (s.Given.AnyNode || !s.Session.Value.Accepted) ||
		s.Given.AnyNode && s.Live.Failure != nil && !managerIsAlive(s) {
		e.skip(NoVerdict, "the kubeconfig may not read or review what a verdict needs; use an admin's")
	}
	return findings.Counted(kubejoin.Merge(e.report))
}

// Lasts reports whether a snapshot shows an error that waiting cannot heal. A name that is taken is none,
// since that is how a join looks once it has worked.
func Lasts(s *snapshot.Snapshot) bool {
	e := run(s, strings.NewReplacer())
	e.cover()
	return slices.ContainsFunc(slices.Concat(e.explained(), slices.DeleteFunc(e.found,
		func(f placed) bool { return f.isLast })),
		func(f placed) bool { return isError(f.finding) && !f.Heals && f.Code != kubejoin.CodeNodeNameTaken })
}

func run(s *snapshot.Snapshot, options *strings.Replacer) *engine {
	e := &engine{Snapshot: s, options: options}
	for _, step := range steps() {
		for _, c := range step.checks {
			if (step.applies == nil || step.applies(s.Given)) && (c.when == nil || c.when(s)) {
				e.run(strings.TrimSuffix(step.name+"/"+c.part, "/"), c)
			}
		}
	}
	return e
}

func (e *engine) run(name string, c check) {
	given := map[cause.Option]bool{"": true, cause.WithAdmin: e.Given.Admin, cause.WithRehearsal: e.Given.Rehearse}
	o := outcome{without: c.with}
	if given[c.with] {
		if c.needs != nil && !e.has(name, c.needs(e.Snapshot)) {
			return
		}
		o = c.judge(e.Snapshot)
	}
	all := slices.Concat(o.findings, o.fromLogs, o.fallbacks)
	for i, f := range all {
		e.found = append(e.found, placed{f, name, i >= len(o.findings), i >= len(all)-len(o.fallbacks)})
	}
	e.open = cmp.Or(e.open, o.noVerdict)
	switch e.has(name, o.lacks); {
	case o.waits != "":
		e.open = cmp.Or(e.open, Waiting+o.waits)
		e.skip(name, Waiting+o.waits)
	case o.without != "" && given[o.without]:
		e.skipUnasked(name)
	case o.without != "":
		e.leaveOut(name, o.without)
	case o.unsure != "":
		e.skip(name, o.unsure)
	case o.saw != "" && !slices.ContainsFunc(all, isError):
		e.report.Checked = append(e.report.Checked, kubejoin.Observation{Check: name, Saw: o.saw})
	}
}

// has reports whether all facts were had, and skips the check if not. A refusal is an answer.
// After a fault or a timeout, something may be broken in a way that was not seen.
func (e *engine) has(check string, all needs) bool {
	before := len(e.report.Skipped)
	for _, what := range slices.Sorted(maps.Keys(all)) {
		switch asked, failure := all[what].Outcome(); {
		case !asked:
			step, _, _ := strings.Cut(check, "/")
			e.skipUnasked(step)
		case failure == nil, failure.Is(fact.Absent):
		case failure.Is(fact.Unseen):
			e.skip(check, failure.Text)
		default:
			e.skip(check, what+" could not be read: "+failure.Text)
			if failure.Is(fact.Broken) || failure.Is(fact.TimedOut) {
				e.skip(NoVerdict,
					"a request failed or timed out; run it again, or raise "+e.options.Replace(string(cause.WithTimeout)))
			}
		}
	}
	return len(e.report.Skipped) == before
}

func (e *engine) skip(check, reason string) {
	e.report.Skipped = append(e.report.Skipped, kubejoin.Skip{Check: check, Reason: reason})
}

func (e *engine) skipUnasked(check string) {
	e.skip(check, e.whyUnasked())
	e.unasked = append(e.unasked, e.report.Skipped[len(e.report.Skipped)-1])
}

func (e *engine) leaveOut(check string, option cause.Option) {
	e.report.NotCovered = append(e.report.NotCovered,
		kubejoin.Skip{Check: check, Reason: "it needs " + e.options.Replace(string(option))})
}

func (e *engine) whyUnasked() string {
	switch {
	case (kubejoin.Report{Findings: e.Given.Flaws}).Err() != nil:
		return "the join parameters are malformed"
	case e.Endpoint.Value.Status == 0 && !e.Admin.Usable:
		return "no API server answered"
	case e.Session.Failure.Is(fact.Unseen):
		return e.Session.Failure.Text
	}
	return "an earlier step failed"
}

func isError(f finding) bool { return f.Severity == kubejoin.Error }

// isSaidBy reports whether another finding makes an echo or a last symptom needless.
func (f placed) isSaidBy(other placed) bool {
	return f.isEcho && isError(other.finding) && other.check != f.check && (other.Code == f.Code ||
		f.isLast && other.Code != kubejoin.CodeLeftoverFiles)
}

// explained returns the findings in the order of their checks, but for those that another error explains.
// They come last, and say which to fix: of the errors that nothing explains, the nearest.
func (e *engine) explained() (causes []placed) {
	explainer := func(f placed, among []placed) (code kubejoin.Code) {
		for _, other := range among {
			if isError(other.finding) && other.Means != f.Means && slices.Contains(other.Explains, f.Code) &&
				(f.Symptom || f.Residual) {
				code = other.Code
			}
		}
		return code
	}
	var symptoms []placed
	for i, f := range e.found {
		if slices.ContainsFunc(e.found[:i], f.isSaidBy) ||
			slices.ContainsFunc(e.found[i+1:], func(o placed) bool { return !o.isEcho && f.isSaidBy(o) }) {
			continue
		} else if explainer(f, e.found) == "" {
			causes = append(causes, f)
		} else if !f.Residual {
			symptoms = append(symptoms, f)
		}
	}
	for i, f := range symptoms {
		symptoms[i].Fix = "Fix " + string(cmp.Or(explainer(f, causes), explainer(f, e.found))) + " first."
	}
	return append(causes, symptoms...)
}
