package diagnose

import (
	"context"
	"time"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/conn/apicall"
)

// Repetition says for how long [Repeat] goes on.
type Repetition struct {
	// For is how long to keep trying. Zero is one diagnosis.
	For time.Duration
	// Gate is what a report must pass.
	Gate kubejoin.Gate
	// OnRetry, if set, gets each report after which there is another try.
	OnRetry func(report kubejoin.Report, left time.Duration)
}

// Repeat diagnoses until a report passes the gate, or the time is over, and returns the last report.
// When the context ends, it returns that beside the context's error.
//
// Since a rehearsal writes, there are at most two: one as soon as all else passes the gate, and one
// in the last round.
func Repeat(ctx context.Context, config Config, r Repetition) (kubejoin.Report, error) {
	if config.given().IsMalformed() { // no wait cures that
		r.For = 0
	}
	return r.repeat(ctx, config.Rehearse, func(rehearse bool) (kubejoin.Report, error) {
		config.Rehearse = rehearse
		return Run(ctx, config)
	})
}

func (r Repetition) repeat(ctx context.Context, rehearse bool,
	run func(rehearse bool) (kubejoin.Report, error)) (last kubejoin.Report, err error) {
	end := time.Now().Add(r.For)
	for pause := 250 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		isLast := time.Until(end) <= 0
		report, err := run(rehearse && isLast)
		if err == nil && rehearse && !isLast && r.passes(report) {
			report, err = run(true)
			pause = r.For // only another rehearsal could tell more
		}
		if err != nil {
			return last, err
		}
		last = report
		if isLast || r.passes(report) {
			return report, nil
		}
		if r.OnRetry != nil {
			r.OnRetry(report, time.Until(end))
		}
		if err := apicall.Sleep(ctx, min(pause, time.Until(end))); err != nil {
			return last, err
		}
	}
}

func (r Repetition) passes(report kubejoin.Report) bool {
	return r.Gate.Outcome(report) == kubejoin.Clean
}
