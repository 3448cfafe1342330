// Package cases is the one table of cluster states and the answers that each
// must get. It runs on discoverytest and on the real control plane.
package cases

import (
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/ptr"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
	"github.com/kubejoin/kubejoin/internal/testing/rules"
)

// Outcome is what one attempt at discovery leads to.
type Outcome string

// The outcomes. A row without one makes no attempt.
const (
	Pass  Outcome = "pass"
	Retry Outcome = "retry"
	Stop  Outcome = "stop"
)

// Join is what a real kubeadm join with a real kubelet comes to.
type Join string

// The ends of a join.
const (
	Fails     Join = ""
	Registers Join = "registers"
	// Useless is a Node that registers, and can run no Pod.
	Useless Join = "useless"
	// ByChance depends on the back end that each connection gets.
	ByChance Join = "by chance"
	// NotRun cannot be shown without the Pods of a second control plane, or another clock.
	NotRun Join = "not run"
)

// Want describes a report's first finding. The zero value wants no error and no warning.
type Want struct {
	Code    kubejoin.Code
	Warning bool
	// Says are phrases of its message or fix.
	Says []string
}

// Row is one state of a cluster and its node.
type Row struct {
	// Fault is applied first, and then Arrange. Either may be absent.
	Fault   string
	Variant string
	Arrange func(*fault.Stage)

	// Node is the answer with the join parameters only, and Admin with an admin's
	// kubeconfig too. Gate says that the kubeconfig alone gets Admin's code;
	// without it, the kubeconfig alone finds no error.
	Node, Admin Want
	Gate        bool

	// Rehearsal is the answer of a rehearsal from the node, if that is not Node.
	Rehearsal *Want
	// Join is the real join's end, to which the conformance test holds the answers.
	Join Join
	// Since is the oldest minor version that the row is for. Versioned marks a row
	// that CI runs on each version.
	Since     uint
	Versioned bool
	// Discovery is our outcome, and kubeadm's unless Kubeadm differs on purpose.
	Discovery, Kubeadm Outcome
	// OursOnly says that kubeadm's process cannot be given this clock or resolver.
	OursOnly bool
	// Fix says that the commands in the admin's first fix cure the fault.
	Fix bool
}

// Name names the row's subtest.
func (r Row) Name() string {
	if r.Fault == "" || r.Variant == "" {
		return r.Fault + r.Variant
	}
	return r.Fault + ", " + r.Variant
}

// Apply brings a healthy stage into the row's state.
func (r Row) Apply(t *testing.T, s *fault.Stage) {
	t.Helper()
	if r.Fault != "" {
		require.NoError(t, s.Break(r.Fault))
	}
	if r.Arrange != nil {
		require.NoError(t, s.Arrange(r.Arrange))
	}
}

// requestTimeout keeps silent servers from slowing the table down.
func (r Row) requestTimeout() time.Duration {
	if r.Fault == "endpoint-silent" {
		return time.Second
	}
	return 0
}

// Rehearse checks the fourth view. It comes last, since it leaves a request.
func (r Row) Rehearse(t *testing.T, s *fault.Stage) kubejoin.Report {
	t.Helper()
	config := s.Diagnose()
	config.Grace, config.RequestTimeout, config.Rehearse = -1, r.requestTimeout(), true
	report, err := diagnose.Run(t.Context(), config)
	require.NoError(t, err)
	ptr.Deref(r.Rehearsal, r.Node).Check(t, "rehearsal", report)
	return report
}

// Diagnose checks the three views, and returns the admin's report.
func (r Row) Diagnose(t *testing.T, s *fault.Stage, grace time.Duration) kubejoin.Report {
	t.Helper()
	run := func(view string, config diagnose.Config) kubejoin.Report {
		config.Grace, config.RequestTimeout = grace, r.requestTimeout()
		report, err := diagnose.Run(t.Context(), config)
		require.NoError(t, err, view)
		rules.Report(t, report, s.Join.BootstrapToken().RevealSecret(), s.Join.CertificateKey.Reveal())
		return report
	}
	config := s.Diagnose()
	r.Node.Check(t, "node", run("node", config))
	config.Admin = s.Admin
	report := run("admin", config)
	r.Admin.Check(t, "admin", report)

	config.Join, config.Now, config.Proxy = joinconfig.Params{}, s.Now, http.ProxyURL(nil)
	gate := run("gate", config)
	gate.Findings = slices.DeleteFunc(gate.Findings, func(f kubejoin.Finding) bool {
		return f.Check == "nodes" && f.Severity == kubejoin.Warning // a row's own Node or request may be stuck
	})
	if r.Gate {
		Want{Code: r.Admin.Code, Warning: r.Admin.Warning}.Check(t, "gate", gate)
	} else {
		assert.NoError(t, gate.Err(), "gate")
	}
	return report
}

// Check holds a report to the want.
func (w Want) Check(t *testing.T, view string, report kubejoin.Report) {
	t.Helper()
	var first kubejoin.Finding
	if len(report.Findings) > 0 && report.Findings[0].Severity > kubejoin.Info {
		first = report.Findings[0]
	}
	if assert.Equal(t, w.Code, first.Code, "%s: %+v", view, report) && w.Code != "" {
		assert.Equal(t, w.Warning, first.Severity == kubejoin.Warning, "%s: %s", view, first)
		for _, phrase := range w.Says {
			assert.Contains(t, first.Message+"\n"+first.Fix, phrase, view)
		}
	}
}

// Discover checks the outcome of our one attempt.
func (r Row) Discover(t *testing.T, s *fault.Stage) {
	t.Helper()
	if r.Discovery == "" {
		return
	}
	config := s.Discovery()
	config.RequestTimeout = r.requestTimeout()
	_, err := discovery.DiscoverOnce(t.Context(), config)
	outcome := Pass
	if failure := new(*discovery.Error); errors.As(err, failure) && (*failure).Retryable {
		outcome = Retry
	} else if err != nil {
		outcome = Stop
	}
	assert.Equal(t, r.Discovery, outcome, "discovery: %v", err)
}
