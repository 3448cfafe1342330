package diagnose

import (
	"context"
	"io/fs"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/checks"
	"github.com/kubejoin/kubejoin/diagnose/internal/replay"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
)

// A story gives the snapshot of a node at each time after a wait began.
type story func(s *snapshot.Snapshot, at time.Duration)

// fromAfar is an admin's view of a healthy node.
func fromAfar(t *testing.T) *snapshot.Snapshot {
	s := replay.Load(t, replay.Node).Snapshot
	s.Host = fact.Fact[host.Facts]{}
	s.Given = snapshot.Given{Question: snapshot.AboutNode, Admin: true, Node: s.Subject.Value.Name}
	return s
}

func onMachine(t *testing.T) *snapshot.Snapshot { return replay.Load(t, replay.Node).Snapshot }

func ofJoin(t *testing.T) *snapshot.Snapshot {
	s := replay.Load(t, replay.BeforeJoin).Snapshot
	s.Host, s.Given.Machine = fact.Fact[host.Facts]{}, false
	return s
}

func until(end time.Duration, change story) story {
	return func(s *snapshot.Snapshot, at time.Duration) {
		if at < end {
			change(s, at)
		}
	}
}

func noNode(s *snapshot.Snapshot, _ time.Duration) {
	s.Subject.Value.Node = fact.Of(snapshot.Node{}, fs.ErrNotExist)
}

func podIn(reason string, restarts int) story {
	return func(s *snapshot.Snapshot, at time.Duration) {
		s.Subject.Value.Pods = []snapshot.NodePod{{
			Namespace: "kube-system", Name: "kube-proxy-a", System: true, Waiting: reason, Restarts: restarts,
			Created: s.Now.Add(-time.Second - at),
		}}
	}
}

func forbidden(s *snapshot.Snapshot, _ time.Duration) {
	s.Endpoint.Value.Failure = &fact.Failure{Kind: fact.Broken, Code: kubejoin.CodeClusterInfoForbidden}
}

func managerDown(s *snapshot.Snapshot, _ time.Duration) {
	s.Given.Admin = true
	s.Admin.Lease = fact.Known(snapshot.Lease{Renewed: s.Now.Add(-time.Minute), Term: 15 * time.Second})
}

func TestWhenAWaitEnds(t *testing.T) {
	const second, never = time.Second, time.Hour
	for name, row := range map[string]struct {
		view       func(*testing.T) *snapshot.Snapshot
		node, join story
		// The wait ends with the code after that long. With told, the caller has heard of a cause before.
		code  kubejoin.Code
		after time.Duration
		told  bool
	}{
		"a wrong pin": {
			node: noNode, join: func(s *snapshot.Snapshot, _ time.Duration) { s.Trust.Pinned = 0 },
			code: kubejoin.CodeCAPinMismatch, after: 4 * second,
		},
		"a refused kubelet flag, whatever the API server does": {
			view: onMachine, code: kubejoin.CodeKubeletFlagInvalid,
			node: func(s *snapshot.Snapshot, _ time.Duration) {
				s.ServerStarting, s.Host.Value.Refusal.Value = true, "failed to parse kubelet flag: unknown flag: --moon"
			},
		},
		"an API server that restarts": {
			node: until(30*second, noNode), after: 30 * second,
			join: func(s *snapshot.Snapshot, at time.Duration) {
				s.ServerStarting = true
				forbidden(s, at)
			},
		},
		"one that is ready and refuses": {
			node: noNode, join: forbidden, code: kubejoin.CodeClusterInfoForbidden, after: 11 * second, told: true,
		},
		"a controller manager that is down for ten seconds": {
			node: until(20*second, noNode), join: until(10*second, managerDown), after: 20 * second, told: true,
		},
		"or stays down": {
			node: noNode, join: managerDown, code: kubejoin.CodeControllerManagerDown, after: 98 * second, told: true,
		},
		"an image that comes at the second try": {
			node: until(12*second, podIn("ErrImagePull", 0)), after: 12 * second, told: true,
		},
		"or never": {
			node: podIn("ErrImagePull", 0), code: kubejoin.CodeImageUnavailable, after: 45 * second, told: true,
		},
		"a ConfigMap that comes late": {
			node: until(15*second, podIn("CreateContainerConfigError", 0)), after: 15 * second, told: true,
		},
		"a first back-off": {node: until(10*second, podIn("CrashLoopBackOff", 1)), after: 10 * second, told: true},
		"a fifth":          {node: podIn("CrashLoopBackOff", 5), code: kubejoin.CodeSystemPodFailed},
		"the Node of a dead machine, until the new one registers": {
			after: 70 * second,
			node: until(70*second, func(s *snapshot.Snapshot, at time.Duration) {
				s.Given.UntilRegistered, s.Subject.Value.Lease.Value.Idle = true, 25*second+at
			}),
		},
		"a network plugin that is never installed": {
			code: kubejoin.CodeCNIConfigMissing, after: never,
			node: func(s *snapshot.Snapshot, _ time.Duration) {
				node := &s.Subject.Value.Node.Value
				node.Ready, node.Why = corev1.ConditionFalse, "NetworkPluginNotReady"
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if row.view == nil {
				row.view = fromAfar
			}
			node, join := row.view(t), ofJoin(t)
			synctest.Test(t, func(t *testing.T) {
				start, told := time.Now(), false
				look := func(base *snapshot.Snapshot, change story) checks.Verdict {
					s := *base
					if change != nil {
						change(&s, time.Since(start))
					}
					return checks.Decide(&s, cause.Wording{})
				}
				w := waiter{
					lookAtNode: func(context.Context) (checks.Verdict, error) { return look(node, row.node), nil },
					lookAtJoin: func(context.Context) checks.Verdict { return look(join, row.join) },
					onCause:    func(kubejoin.Report) { told = true },
				}
				ctx, cancel := context.WithTimeout(t.Context(), min(row.after+time.Second/2, 5*time.Minute))
				defer cancel()
				report, err := w.wait(ctx)
				if row.after == never {
					require.ErrorIs(t, err, context.DeadlineExceeded)
				} else {
					require.NoError(t, err)
					assert.Equal(t, row.after, time.Since(start))
				}
				assert.Equal(t, row.code != "", report.Err() != nil, report.Findings)
				assert.True(t, row.code == "" || report.Findings[0].Code == row.code, report.Findings)
				assert.Equal(t, row.told, told)
			})
		})
	}
}

func TestHowOftenRepeatRehearses(t *testing.T) {
	clean := kubejoin.Report{Checked: []kubejoin.Observation{{Check: "token"}}}
	with := func(severity kubejoin.Severity) kubejoin.Report {
		return kubejoin.Report{Findings: []kubejoin.Finding{{Severity: severity}}, Checked: clean.Checked}
	}
	for name, row := range map[string]struct {
		plain, rehearsed kubejoin.Report
		rehearsals       int
	}{
		"all is clean":             {clean, clean, 1},
		"only the rehearsal fails": {clean, with(kubejoin.Error), 2},
		"a warning fails the gate": {with(kubejoin.Warning), with(kubejoin.Warning), 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				rehearsals, r := 0, Repetition{For: time.Minute, Gate: kubejoin.Gate{FailOn: kubejoin.Warning}}
				report, err := r.repeat(t.Context(), true, func(rehearse bool) (kubejoin.Report, error) {
					if !rehearse {
						return row.plain, nil
					}
					rehearsals++
					return row.rehearsed, nil
				})
				require.NoError(t, err)
				assert.Equal(t, row.rehearsed, report)
				assert.Equal(t, row.rehearsals, rehearsals)
			})
		})
	}
}

func TestRepeatReturnsItsLastReportWhenTheContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		report, err := Repetition{For: time.Minute}.repeat(ctx, false, func(bool) (kubejoin.Report, error) {
			return kubejoin.Report{Findings: []kubejoin.Finding{{Severity: kubejoin.Error}}}, nil
		})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Len(t, report.Findings, 1)
	})
}
