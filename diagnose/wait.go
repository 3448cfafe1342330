package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/checks"
	"github.com/kubejoin/kubejoin/diagnose/internal/gather"
	"github.com/kubejoin/kubejoin/internal/conn/apicall"
)

const (
	pollInterval = time.Second
	// stall is how long a node may be without its Node before the steps of its join are looked at, and again.
	stall = 3 * time.Second
)

// Wait follows a node until it is Ready, or with UntilRegistered has its Node. That is Config.Node, or
// else Join.NodeName, through Admin; or this machine, through Machine. It looks once a second, and
// survives an API server that restarts.
//
// It returns a clean report when the node is there, and returns early, with a nil error, when the
// report has a cause that waiting cannot heal. When the context ends, it returns the context's
// error and a report of what the node was waiting for.
func Wait(ctx context.Context, config Config) (kubejoin.Report, error) {
	if config.Admin != nil {
		config.Node = cmp.Or(config.Node, config.Join.NodeName)
	}
	if config.Node == "" && config.Machine == nil {
		return kubejoin.Report{}, errors.New(
			"diagnose: there is no machine, and no node's name with an admin configuration, to wait for")
	} else if err := config.validate(); err != nil {
		return kubejoin.Report{}, fmt.Errorf("diagnose: %w", err)
	}
	var last, ofJoin kubejoin.Report
	for next, pause := time.Now().Add(stall), stall; ; {
		began := time.Now()
		verdict, err := config.decide(ctx, config.collectBriefly)
		report := verdict.Report
		if err != nil {
			return last, err
		} else if (kubejoin.Gate{}).Outcome(report) == kubejoin.Clean {
			return report, nil
		}
		lasts := verdict.Lasts()
		switch {
		case verdict.HasNode || lasts:
			ofJoin = kubejoin.Report{}
		case began.After(next):
			ofJoin, lasts = config.causesOfJoin(ctx)
			pause = min(2*pause, time.Minute)
			next = time.Now().Add(pause)
		}
		if last = kubejoin.Merge(ofJoin, report); lasts {
			return last, nil
		} else if config.OnProgress != nil {
			config.OnProgress(waitingFor(last))
		}
		if err := apicall.Sleep(ctx, pollInterval-time.Since(began)); err != nil {
			return last, err
		}
	}
}

// causesOfJoin returns the errors of the cluster's side of a join that is under way, and whether they last.
func (c Config) causesOfJoin(ctx context.Context) (kubejoin.Report, bool) {
	c.Machine, c.Node, c.Rehearse, c.OnWait = nil, "", false, nil
	verdict, _ := c.decide(ctx, c.collect) // without a join or an admin, there is nothing to ask
	return kubejoin.Report{Findings: slices.DeleteFunc(verdict.Report.Findings, func(f kubejoin.Finding) bool {
		return f.Severity < kubejoin.Error || f.Code == kubejoin.CodeNodeNameTaken
	})}, verdict.Lasts()
}

func waitingFor(report kubejoin.Report) string {
	if report.Err() != nil {
		return "an end of " + string(report.Findings[0].Code) + " (" + report.Findings[0].Message + ")"
	}
	for _, skip := range report.Skipped {
		if skip.Check == checks.NoVerdict {
			return strings.TrimPrefix(skip.Reason, "waiting for ")
		}
	}
	return "a verdict"
}

func (c Config) collectBriefly(ctx context.Context) (*gather.Collector, error) {
	return c.collectNode(ctx, true)
}
