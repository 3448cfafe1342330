package checks

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// NoVerdict is the Check of the skip that says why a diagnosis cannot be relied on.
const NoVerdict = "diagnosis"

// An engine runs the checks. It alone writes skips, passes and order.
type engine struct {
	*snapshot.Snapshot
	wording cause.Wording
	found   []placed
	report  kubejoin.Report
	// waitingFor is the first thing that a check waits for. open is the first reason for no verdict
	// that an error would settle.
	waitingFor, open string
	// unasked are the skips for an earlier failure.
	unasked []kubejoin.Skip
}

// A Verdict is the report of a snapshot, with what a wait needs to know beyond it.
type Verdict struct {
	Report kubejoin.Report
	// Errors are the report's errors with their causes, and those that it drops as explained.
	Errors []Error
	// ServerStarting says that the API server was not ready, so that what it answered proves nothing.
	ServerStarting bool
	// WaitingFor names what a node that is still starting waits for.
	WaitingFor string
	// HasNode says that the Node in question is there.
	HasNode bool
}

// An Error is a finding that stops the node.
type Error struct {
	cause.Finding
	// OfMachine says that it was seen without asking the cluster.
	OfMachine bool
}

// Judge returns the report of a snapshot.
func Judge(s *snapshot.Snapshot, wording cause.Wording) kubejoin.Report {
	return Decide(s, wording).Report
}

// Decide judges a snapshot. The checks see its true values. In the report, the given secrets and all
// that has the shape of one are masked.
func Decide(s *snapshot.Snapshot, wording cause.Wording, secrets ...string) Verdict {
	e := runChecks(s, wording)
	e.coverFindings()
	verdict := Verdict{WaitingFor: quote.Redact(e.waitingFor, secrets...), HasNode: s.Subject.Value.Node.OK()}
	verdict.ServerStarting = s.ServerStarting
	ordered := order(e.found)
	for _, f := range ordered {
		e.report.Findings = append(e.report.Findings, f.worded(e.wording))
	}
	for _, f := range slices.Concat(ordered, slices.DeleteFunc(e.found, isFallback)) {
		if f.IsError() {
			verdict.Errors = append(verdict.Errors, Error{f.finding, isOfMachine(f.check)})
		}
	}

	e.noteOpenQuestion()
	e.skipSilentSteps()
	e.coverSkips()
	e.sortSkips()
	e.noteLimits()
	verdict.Report = findings.Masked(findings.Counted(kubejoin.Merge(e.report)), secrets...)
	return verdict
}

func runChecks(s *snapshot.Snapshot, wording cause.Wording) *engine {
	wording.ClusterAPI, wording.Layout = s.Given.ClusterAPI, layoutOf(s)
	wording.NoSystemctl = s.Host.Value.NoSystemctl
	e := &engine{Snapshot: s, wording: wording}
	for _, step := range steps() {
		if step.applies != nil && !step.applies(s.Given) {
			continue
		}
		for _, c := range step.checks {
			if c.when == nil || c.when(s) {
				e.run(strings.TrimSuffix(step.name+"/"+c.part, "/"), c)
			}
		}
	}
	return e
}

func (e *engine) isGiven(option cause.Blank) bool {
	return option == cause.WithAdmin && e.Given.Admin || option == cause.WithRehearsal && e.Given.Rehearse
}

func (e *engine) run(name string, c check) {
	if c.with != "" && !e.isGiven(c.with) {
		e.leaveOut(name, c.with)
		return
	}
	if c.needs == nil || e.has(name, c.needs(e.Snapshot)) {
		e.record(name, c.judge(e.Snapshot))
	}
}

func (e *engine) record(name string, o outcome) {
	own := place(name, o)
	e.found = append(e.found, own...)
	e.open = cmp.Or(e.open, o.noVerdict)
	e.has(name, o.lacks)
	switch {
	case o.waits != "":
		reason := "waiting for " + o.waits
		e.waitingFor, e.open = cmp.Or(e.waitingFor, o.waits), cmp.Or(e.open, reason)
		e.skip(name, reason)
	case e.isGiven(o.without):
		e.skipUnasked(name)
	case o.without != "":
		e.leaveOut(name, o.without)
	case o.unsure != "":
		e.skip(name, o.unsure)
	case o.saw != "" && !slices.ContainsFunc(own, placed.IsError):
		e.report.Checked = append(e.report.Checked, kubejoin.Observation{Check: name, Saw: o.saw})
	}
}

// has reports whether all facts were had, and skips the check if not. A refusal is an answer.
// After a fault or a timeout, something may be broken in a way that was not seen.
func (e *engine) has(check string, all needs) bool {
	before := len(e.report.Skipped)
	for _, what := range slices.Sorted(maps.Keys(all)) {
		asked, failure := all[what].Outcome()
		switch {
		case !asked:
			e.skipUnasked(stepName(check))
		case failure == nil, failure.Is(fact.Absent):
		case failure.Is(fact.Unseen):
			e.skip(check, failure.Text)
		default:
			e.skip(check, what+" could not be read: "+failure.Text)
			if failure.Is(fact.Broken) || failure.Is(fact.TimedOut) {
				e.skip(NoVerdict, "a request failed or timed out; run it again, or raise "+e.wording.Name(cause.WithTimeout))
			}
		}
	}
	return len(e.report.Skipped) == before
}

// noteOpenQuestion takes the verdict from a report that has no error, if a check left a question open.
func (e *engine) noteOpenQuestion() {
	if e.Given.Question == snapshot.AboutMachine && toJoin(e.Snapshot) {
		e.open = "this machine has not joined a cluster; to judge a join, give its arguments"
	}
	if e.open != "" && e.report.Err() == nil {
		e.skip(NoVerdict, e.open)
	}
}

// skipSilentSteps makes sure that no step of a join passes for want of anything said about it.
func (e *engine) skipSilentSteps() {
	states := States(e.report)
	for _, name := range Steps(e.Given) {
		if states[name] == "" && e.Given.CoversJoin() {
			e.skipUnasked(name)
		}
	}
}

// sortSkips puts the skips in the order of their steps. One of no step, such as [NoVerdict], comes first.
func (e *engine) sortSkips() {
	slices.SortStableFunc(e.report.Skipped, func(a, b kubejoin.Skip) int {
		return stepIndex(a.Check) - stepIndex(b.Check)
	})
}

// noteLimits says what the diagnosis as a whole could not do.
func (e *engine) noteLimits() {
	given := e.Given
	if e.CutShort {
		e.skip(NoVerdict, "its time ran out before all answers came")
	}
	if !given.Machine && !given.WithoutKubeadm && given.Node == "" {
		e.leaveOut("machine", cause.WithMachine)
	}
	mayNotReview := e.Admin.Usable && e.Reviews.Cleaner.Failure.Is(fact.Forbidden)
	tokenStandsIn := !given.AnyNode && e.Session.Value.Accepted
	seesNoSigning := given.AnyNode && e.Live.Failure != nil && !managerIsAlive(e.Snapshot)
	if mayNotReview && !tokenStandsIn || seesNoSigning {
		e.skip(NoVerdict, "the kubeconfig may not read or review what a verdict needs; use an admin's")
	}
}

func (e *engine) skip(check, reason string) {
	e.report.Skipped = append(e.report.Skipped, kubejoin.Skip{Check: check, Reason: reason})
}

func (e *engine) skipUnasked(check string) {
	skip := kubejoin.Skip{Check: check, Reason: e.whyUnasked()}
	e.report.Skipped, e.unasked = append(e.report.Skipped, skip), append(e.unasked, skip)
}

func (e *engine) leaveOut(check string, option cause.Blank) {
	e.report.NotCovered = append(e.report.NotCovered, notCovered(check, e.wording, option))
}

func notCovered(check string, wording cause.Wording, option cause.Blank) kubejoin.Skip {
	return kubejoin.Skip{Check: check, Reason: "it needs " + wording.Name(option)}
}

func (e *engine) whyUnasked() string {
	switch {
	case e.Given.IsMalformed():
		return "the join parameters are malformed"
	case e.Endpoint.Value.Status == 0 && !e.Admin.Usable:
		return "no API server answered"
	case e.Session.Failure.Is(fact.Unseen):
		return e.Session.Failure.Text
	}
	return "an earlier step failed"
}
