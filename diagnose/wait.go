package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/checks"
	"github.com/kubejoin/kubejoin/diagnose/internal/gather"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/conn/apicall"
)

const (
	pollInterval = time.Second
	// stall is how long a node may be without its Node before the steps of its join are looked at, and again.
	stall = 3 * time.Second
)

// Wait follows a node until it is Ready, or with UntilRegistered until its kubelet has registered its
// Node. The node is Config.Node, or else Join.NodeName, seen through Admin; or this machine, seen
// through Machine. Wait looks once a second, and survives an API server that restarts.
//
// It returns a clean report when the node is there. It returns early, with a nil error, when the report
// has a cause that lasts. That is one which cannot pass by itself, such as a wrong pin, or one which has
// outlasted the time in which it might have, such as an image that the kubelet has failed to pull three
// times. When the context ends, Wait returns the context's error, and a report of what the node was
// waiting for.
func Wait(ctx context.Context, config Config) (kubejoin.Report, error) {
	if config.Admin != nil {
		config.Node = cmp.Or(config.Node, config.Join.NodeName)
	}
	if config.Node == "" && config.Machine == nil {
		return kubejoin.Report{}, errors.New(
			"diagnose: there is no machine, and no node's name with an admin configuration, to wait for")
	}
	config.isWaiting = true
	w := waiter{
		lookAtNode: config.lookAtNode, lookAtJoin: config.lookAtJoin,
		onProgress: config.OnProgress, onCause: config.OnCause,
	}
	return w.wait(ctx)
}

func (c Config) lookAtNode(ctx context.Context) (checks.Verdict, error) {
	return c.decide(ctx, func(ctx context.Context) (*gather.Collector, error) { return c.collectNode(ctx, true) })
}

// lookAtJoin returns only the errors on the cluster's side of a join that is under way. A name that is
// taken is none, since that is how a join looks once it has worked.
func (c Config) lookAtJoin(ctx context.Context) checks.Verdict {
	c.Machine, c.Node, c.Rehearse, c.OnWait = nil, "", false, nil
	v, _ := c.decide(ctx, c.collect) // without a join or an admin, there is nothing to ask
	v.Errors = slices.DeleteFunc(v.Errors, func(e checks.Error) bool { return e.Is(cause.NodeNameTaken) })
	v.Report = kubejoin.Report{Findings: slices.DeleteFunc(v.Report.Findings, func(f kubejoin.Finding) bool {
		return f.Severity < kubejoin.Error || f.Code == kubejoin.CodeNodeNameTaken
	})}
	return v
}

// A waiter is one call of Wait.
type waiter struct {
	lookAtNode func(context.Context) (checks.Verdict, error)
	lookAtJoin func(context.Context) checks.Verdict
	onProgress func(string)
	onCause    func(kubejoin.Report)

	// ofNode and ofJoin follow the errors of the two looks, and join is the last verdict of the second.
	ofNode, ofJoin timeline
	join           checks.Verdict
	// The join is looked at next at nextJoin. joinPause is the time between two of those looks.
	nextJoin  time.Time
	joinPause time.Duration
}

func (w *waiter) wait(ctx context.Context) (last kubejoin.Report, err error) {
	w.nextJoin, w.joinPause = time.Now().Add(stall), stall
	for {
		began := time.Now()
		node, err := w.lookAtNode(ctx)
		if err != nil {
			return last, err
		}
		if (kubejoin.Gate{}).Outcome(node.Report) == kubejoin.Clean {
			return node.Report, nil
		}
		lasts := w.ofNode.add(node)
		if node.HasNode || lasts || node.ServerStarting {
			w.join, w.ofJoin = checks.Verdict{}, nil
		} else if began.After(w.nextJoin) {
			lasts = w.followJoin(ctx)
		}
		last = kubejoin.Merge(w.join.Report, node.Report)
		if lasts {
			return last, nil
		}
		w.tell(last, node)
		if err := apicall.Sleep(ctx, pollInterval-time.Since(began)); err != nil {
			return last, err
		}
	}
}

// followJoin looks at the join, and reports whether it has a cause that lasts.
func (w *waiter) followJoin(ctx context.Context) bool {
	w.join = w.lookAtJoin(ctx)
	w.joinPause = min(2*w.joinPause, time.Minute)
	w.nextJoin = time.Now().Add(w.joinPause)
	return w.ofJoin.add(w.join)
}

// tell lets the caller know why the wait goes on.
func (w *waiter) tell(report kubejoin.Report, node checks.Verdict) {
	if w.onCause != nil && len(w.ofNode)+len(w.ofJoin) > 0 {
		w.onCause(report)
	}
	if w.onProgress == nil {
		return
	}
	if report.Err() != nil {
		first := report.Findings[0]
		w.onProgress(fmt.Sprintf("an end of %s (%s)", first.Code, first.Message))
	} else {
		w.onProgress(cmp.Or(node.WaitingFor, "a verdict"))
	}
}

// A timeline knows since when each error that can end a wait has been there, in every look.
type timeline map[occurrence]time.Time

type occurrence struct {
	cause   cause.ID
	subject string
}

// add takes the next look, and reports whether one of its errors has outlasted the time in which it
// might have healed. What an API server says while it starts does not count.
func (t *timeline) add(v checks.Verdict) (lasts bool) {
	now, next := time.Now(), timeline{}
	for _, e := range v.Errors {
		if e.HealsWithin == cause.AnyTime || v.ServerStarting && !e.OfMachine {
			continue
		}
		key := occurrence{e.Family(), e.Subject}
		next[key] = cmp.Or((*t)[key], now)
		lasts = lasts || max(e.Age, now.Sub(next[key])) >= e.HealsWithin
	}
	*t = next
	return lasts
}
