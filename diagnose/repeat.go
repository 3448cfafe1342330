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

// Repeat diagnoses until a report passes the gate, or the time is over, and returns the last.
// Since a rehearsal writes, it is made only when all else is clean, and in the last round.
func Repeat(ctx context.Context, config Config, r Repetition) (kubejoin.Report, error) {
	rehearse, end := config.Rehearse, time.Now().Add(r.For)
	for pause := 250 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		isLast := time.Until(end) <= 0 || config.given().IsMalformed()
		config.Rehearse = rehearse && isLast
		report, err := Run(ctx, config)
		if config.Rehearse = rehearse; err == nil && rehearse && !isLast &&
			(kubejoin.Gate{}).Outcome(report) == kubejoin.Clean {
			report, err = Run(ctx, config)
		}
		if err != nil || isLast || r.Gate.Outcome(report) == kubejoin.Clean {
			return report, err
		}
		if r.OnRetry != nil {
			r.OnRetry(report, time.Until(end))
		}
		if err := apicall.Sleep(ctx, min(pause, time.Until(end))); err != nil {
			return kubejoin.Report{}, err
		}
	}
}
