package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/kubejoin/kubejoin/diagnose/internal/checks"
	"github.com/kubejoin/kubejoin/diagnose/internal/gather"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/conn/deadline"
)

// A look fills a snapshot. It returns its collector, which the caller closes, also beside an error.
type look func(context.Context) (*gather.Collector, error)

// decide makes a look and judges it. This is where text leaves a diagnosis, and so where it is masked.
func (c Config) decide(ctx context.Context, collect look) (checks.Verdict, error) {
	if err := c.validate(); err != nil {
		return checks.Verdict{}, cmp.Or(ctx.Err(), fmt.Errorf("diagnose: %w", err))
	}
	collector, err := collect(ctx)
	collector.Close()
	if ctx.Err() != nil {
		return checks.Verdict{}, ctx.Err()
	} else if err != nil {
		return checks.Verdict{}, fmt.Errorf("diagnose: %w", err)
	}
	return checks.Decide(collector.Snapshot(), cause.WordingOf(ctx), collector.Secrets()...), nil
}

// collect looks at the node in question, if there is one, and at the steps of a join unless it has a Node.
func (c Config) collect(ctx context.Context) (*gather.Collector, error) {
	config := c.forGathering()
	switch {
	case config.Given.IsMalformed():
		config.Given.Question = snapshot.AboutJoin
		return gather.New(config), nil
	case config.Given.CoversJoin():
		return c.collectJoin(ctx)
	}
	collector, err := c.collectNode(ctx, false)
	if err == nil && config.Given.Question == snapshot.AboutNode && collector.Snapshot().Subject.Value.Node.Absent() {
		collector.Close()
		return c.collectJoin(ctx)
	}
	return collector, err
}

// collectNode looks only at the machine and at the Node.
func (c Config) collectNode(ctx context.Context, brief bool) (*gather.Collector, error) {
	config := c.forGathering()
	config.Given.Question = snapshot.AboutNode
	if c.Machine != nil {
		config.Given.Question = snapshot.AboutMachine
	}
	ctx, cancel := deadline.After(ctx, 3*config.Timeout+time.Second)
	defer cancel()
	collector := gather.New(config)
	return collector, c.addNode(ctx, collector, brief)
}

// addNode adds the machine and the Node, as far as they are in question.
func (c Config) addNode(ctx context.Context, collector *gather.Collector, brief bool) error {
	if c.Machine != nil {
		collector.Glance(ctx)
		collector.Machine(ctx, checks.ScopeOf(collector.Snapshot(), brief))
	}
	if c.Node != "" {
		return collector.Node(ctx)
	}
	return nil
}

// collectJoin looks at the steps of a join. It does so again if a signature comes late, since that
// may open further steps.
func (c Config) collectJoin(ctx context.Context) (*gather.Collector, error) {
	config, grace := c.forGathering(), max(cmp.Or(c.Grace, defaultGrace), 0)
	if !config.Given.CoversJoin() {
		config.Given.Question = snapshot.AboutJoin
	}
	ctx, cancel := deadline.After(ctx, 2*config.Timeout+grace+time.Second)
	defer cancel()
	collector, err := gather.At(ctx, config, nil)
	if err == nil && grace > 0 && c.signatureComes(ctx, collector, grace) {
		collector.Close()
		collector, err = gather.At(ctx, config, collector.Snapshot())
	}
	if err == nil {
		err = c.addNode(ctx, collector, false)
	}
	if err == nil && c.Rehearse {
		collector.Rehearse(ctx)
	}
	collector.Snapshot().CutShort = ctx.Err() != nil
	return collector, err
}

// signatureComes waits for a signature that is missing, and reports whether it came.
func (c Config) signatureComes(ctx context.Context, collector *gather.Collector, grace time.Duration) bool {
	isMissing, isExplained, stall := checks.SignatureMayCome(collector.Snapshot())
	if !isMissing {
		return false
	}
	if isExplained { // only a token that was made a moment ago may still get it
		return collector.AwaitSignature(ctx, min(grace, gather.Poll))
	}
	limit := max(grace, stall)
	deadline.Extend(ctx, limit-grace)
	collector.Logger.InfoContext(ctx, "waiting for the signature", "atMost", limit)
	if c.OnWait != nil {
		c.OnWait(limit)
	}
	return collector.AwaitSignature(ctx, limit)
}
