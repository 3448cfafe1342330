package diagnose

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/checks"
)

// State is how far a step got.
type State string

// The states of a step.
const (
	Passed State = "passed"
	Warned State = "warned"
	// Broke is a step with an error. The command prints it as "failed".
	Broke   State = "broke"
	Skipped State = "skipped"
	// NotCovered is a step that needs an option which was not given.
	NotCovered State = "not-covered"
)

// Step is one stage of a join. Its name is stable, and is the Check of its
// skips, alone or before a slash.
type Step struct {
	Name  string
	State State
}

// Steps lays a report of [Run] out as the steps of the join that config
// describes, in order. A step passed only if the report's Checked says what was
// seen of it, and nothing about it was found or skipped.
func Steps(config Config, report kubejoin.Report) (steps []Step) {
	states := checks.States(report)
	notPassed := slices.DeleteFunc(slices.Collect(maps.Keys(states)),
		func(name string) bool { return states[name] == checks.Passed && !checks.IsOptional(name) })
	for _, name := range checks.Steps(config.given(), notPassed...) {
		steps = append(steps, Step{name, cmp.Or(State(states[name]), Skipped)})
	}
	return steps
}
