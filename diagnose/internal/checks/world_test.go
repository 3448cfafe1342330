package checks_test

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/checks"
	"github.com/kubejoin/kubejoin/diagnose/internal/replay"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/testing/golden"
	"github.com/kubejoin/kubejoin/internal/testing/rules"
	"github.com/kubejoin/kubejoin/token"
)

// A world is a snapshot of a real, healthy machine and its cluster, to be changed.
type world struct {
	*snapshot.Snapshot
	m       *host.Facts
	earlier *host.KubeletState
	info    *snapshot.Info
	subject *snapshot.Subject
	node    *snapshot.Node
}

func load(t *testing.T, name string) world {
	s := replay.Load(t, name).Snapshot
	return world{s, &s.Host.Value, &s.Host.Value.State, &s.Info.Value, &s.Subject.Value, &s.Subject.Value.Node.Value}
}

// A row is a change, and all that the report then has to say, as outline writes it. says is for golden.Says.
type row struct {
	name       string
	change     func(world)
	want, says string
}

// outline lists the findings and the skips.
func outline(report k.Report) string {
	parts := slices.DeleteFunc(golden.Outline(report), func(part string) bool { return part == "skip "+checks.NoVerdict })
	if !report.Conclusive() {
		parts = append(parts, "no verdict")
	}
	return strings.Join(parts, ", ")
}

func judge(t *testing.T, base func(*testing.T) world, rows []row) {
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			w := base(t)
			r.change(w)
			report := checks.Judge(w.Snapshot, cause.WordingOf(t.Context()))
			rules.Report(t, report)
			require.Equal(t, r.want, outline(report), golden.Report(report))
			golden.Says(t, golden.Whole(report)+fmt.Sprint(report.NotCovered), r.says, r.name)
		})
	}
}

// beforeJoin is the view from a machine that is about to join.
func beforeJoin(t *testing.T) world { return load(t, replay.BeforeJoin) }

// asNode is the view of a node that has worked for an hour, with no arguments.
func asNode(t *testing.T) world {
	w := load(t, replay.Node)
	w.earlier.Age, w.node.Created = time.Hour, w.ago(time.Hour)
	return w
}

// asToken is the view with a join's arguments alone.
func asToken(t *testing.T) world {
	w := beforeJoin(t)
	w.Host, w.Given.Machine = fact.Fact[host.Facts]{}, false
	return w
}

// asAdmin is that with an admin's kubeconfig too.
func asAdmin(t *testing.T) world { return asToken(t).withAdmin() }

func (w world) withAdmin() world {
	none, id := fact.Known[[]k.Finding](nil), w.Given.TokenID
	w.Given.Admin, w.Admin = true, snapshot.Admin{
		Address: w.Endpoint.Value.Address, Answer: snapshot.Answer{Status: 200}, Usable: true,
		Pods: fact.Known([]snapshot.Pod{
			{Name: "manager-a", Component: snapshot.Manager, Node: "a", Ready: true, Created: w.ago(time.Hour)},
			{Name: "server-a", Component: snapshot.APIServer, Args: args("--enable-bootstrap-token-auth")},
			{Name: "etcd-a", Component: snapshot.Etcd},
		}),
		Nodes: fact.Known[[]snapshot.Node](nil), Signer: fact.Known(snapshot.DryRun{}),
		Lease: fact.Known(snapshot.Lease{Holder: "a_1", Acquired: w.ago(time.Hour), Renewed: w.Now, Term: 15 * time.Second}),
	}
	w.managerWith()
	w.Signing, w.Authenticating = fact.Known(snapshot.Secret{ID: id}), fact.Known(snapshot.Secret{ID: id})
	w.Live = fact.Known(map[token.Usage][]string{token.Signing: {id}, token.Authentication: {id}})
	r := &w.Reviews
	r.Anonymous, r.AnonymousLimits, r.Signer, r.Approver, r.Cleaner, r.ClusterAdmins = none, none, none, none, none, none
	w.AsNode = fact.Known(snapshot.Registration{Name: "worker-1", Review: none})
	return w
}

// anyNode is the view with an admin's kubeconfig alone.
func anyNode(t *testing.T) world {
	w := asAdmin(t)
	g := &w.Given
	g.Question = snapshot.AboutCluster
	g.AnyNode, g.Join, g.Pinned, g.TokenID, g.NodeName, w.Implied = true, false, false, "", "", true
	w.Signing, w.Authenticating = fact.Fact[snapshot.Secret]{}, fact.Fact[snapshot.Secret]{}
	return w
}

func args(words ...string) dualstack.Args { return dualstack.ParseArgs(words) }

func (w world) ago(d time.Duration) time.Time { return w.Now.Add(-d) }

func (w world) manager() *snapshot.Pod { return &w.Admin.Pods.Value[0] }

// managerWith gives the controller manager kubeadm's arguments, or others in their place.
func (w world) managerWith(others ...string) world {
	w.manager().Args = args(others...)
	for _, arg := range args("--kubeconfig=c", "--controllers=*,bootstrapsigner,tokencleaner",
		"--use-service-account-credentials", "--cluster-signing-key-file=k") {
		if _, given := w.manager().Args.Get(arg.Name); !given {
			w.manager().Args = append(w.manager().Args, arg)
		}
	}
	return w
}

// hosted hides the control plane's Pods.
func (w world) hosted() world {
	w.Admin.Pods.Value = nil
	return w
}

func (w world) unsigned() world {
	w.info.Signed, w.info.Unsigned, w.info.SignedIDs = 0, []string{"abcdef"}, []string{"other1"}
	return w
}

func (w world) rejected() world {
	w.Session.Value.Accepted, w.Session.Value.Rejections = false, 16
	return w
}

func (w world) set(field, value string) world {
	flag, _ := strings.CutPrefix(field, "--")
	w.m.Settings[field] = kubelet.Setting{Value: value, Source: "/set/" + flag,
		Flag: map[bool]string{true: flag}[flag != field]}
	return w
}

func failure(kind fact.Kind, code ...k.Code) *fact.Failure {
	return &fact.Failure{Kind: kind, Code: cmp.Or(code...), Text: "the moon is full"}
}

func broken(code k.Code) *fact.Failure { return failure(fact.Broken, code) }

func gone[T any](f *fact.Fact[T]) { *f = fact.Of(*new(T), fs.ErrNotExist) }

func unmet(code k.Code, severity k.Severity) []k.Finding {
	return []k.Finding{{Code: code, Severity: severity, Subject: "who", Message: "may not",
		Fix: "Grant it:\nkubectl grant"}}
}
