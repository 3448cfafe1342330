package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/kubejoin/kubejoin/ctrlclient"
	"github.com/kubejoin/kubejoin/ctrlclient/ctrltest"
	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/rbac"
)

type fixture struct {
	*reconciler
	t        *testing.T
	time     time.Time
	machine  *corev1.ConfigMap
	remote   client.Client
	recorded chan string
}

func newFixture(t *testing.T, kind string) *fixture {
	f := &fixture{t: t, time: time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC), recorded: make(chan string, 10)}
	now := func() time.Time { return f.time }
	f.machine = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: "default", Name: "m", UID: "uid-1", Labels: map[string]string{machineLabel: kind},
	}}
	f.remote = fake.NewClientBuilder().Build()
	f.reconciler = &reconciler{
		client: fake.NewClientBuilder().WithObjects(f.machine).Build(), events: &events.FakeRecorder{Events: f.recorded},
		now:    now,
		tokens: ctrlclient.Tokens(f.remote).WithClock(now), cluster: discoverytest.New(t).AdminConfig(),
	}
	f.view = diagnose.Config{Machine: discoverytest.Machine()}
	require.NoError(t, discovery.Publish(t.Context(), ctrlclient.ClusterInfo(f.remote), f.cluster.Host, f.cluster.CAData))
	require.NoError(t, ctrlclient.EnsureRBAC(t.Context(), f.remote, rbac.Objects(rbac.WorkerJoin()...)))
	return f
}

// runFor reconciles as often as the controller asks to.
func (f *fixture) runFor(d time.Duration) {
	for end := f.time.Add(d); ; {
		result, err := f.Reconcile(f.t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(f.machine)})
		require.NoError(f.t, err)
		if result.RequeueAfter == 0 || !f.time.Before(end) {
			return
		}
		f.time = f.time.Add(result.RequeueAfter)
	}
}

func (f *fixture) bootstrapData() joinconfig.Params {
	data := &corev1.Secret{}
	require.NoError(f.t, f.client.Get(f.t.Context(), client.ObjectKeyFromObject(f.machine), data))
	params, _, err := joinconfig.Parse(data.Data[dataKey])
	require.NoError(f.t, err)
	return params
}

func (f *fixture) assertJoinable(params joinconfig.Params) {
	ctrltest.AssertJoinable(f.t, f.remote, params, discoverytest.WithClock(f.now), discoverytest.WithKubeadmConfigMaps())
}

// stale writes to the API server, and reads from a cache that never catches up.
type stale struct {
	client.Client
	cache client.Reader
}

func (s stale) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	return s.cache.Get(ctx, key, object, options...)
}

func TestStaleCacheLeavesOneToken(t *testing.T) {
	f := newFixture(t, "single")
	live := f.client
	f.client = stale{live, fake.NewClientBuilder().WithObjects(f.machine.DeepCopy()).Build()}
	f.runFor(time.Hour) // four lifetimes of the token
	f.client = live

	entries, err := f.tokens.List(t.Context(), nil)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	assert.True(t, entries[0].Spec.Token.Equal(f.bootstrapData().Token))
	f.assertJoinable(f.bootstrapData())
}

func TestTokenExpiresOnceJoined(t *testing.T) {
	f := newFixture(t, "single")
	f.runFor(0)
	require.NoError(t, f.client.Get(t.Context(), client.ObjectKeyFromObject(f.machine), f.machine))
	f.machine.Data = map[string]string{"nodeName": "worker-1"}
	require.NoError(t, f.client.Update(t.Context(), f.machine))
	f.time = f.time.Add(ttl)
	f.runFor(0)
	pruned, err := f.tokens.Prune(t.Context())
	require.NoError(t, err)
	assert.Len(t, pruned, 1)
}

func TestPoolRotatesWithOverlap(t *testing.T) {
	f := newFixture(t, "pool")
	f.runFor(0)
	old := f.bootstrapData()
	f.runFor(rotation)
	assert.False(t, old.Token.Equal(f.bootstrapData().Token))
	f.assertJoinable(old)
	f.assertJoinable(f.bootstrapData())
	assert.Empty(t, f.recorded)
}

func TestDriftIsReported(t *testing.T) {
	f := newFixture(t, "single")
	f.runFor(0)
	require.NoError(t, f.tokens.Delete(t.Context(), f.bootstrapData().Token.ID()))
	f.runFor(0)
	require.Len(t, f.recorded, 1)
	assert.Contains(t, <-f.recorded, "JoinTokenDrift")
}

func TestEveryFaultShowsAndTheSecondReconcileWritesNothing(t *testing.T) {
	for _, fault := range append(discoverytest.Faults(), "") {
		t.Run(string(fault), func(t *testing.T) {
			f := newFixture(t, "single")
			cluster := discoverytest.New(t, discoverytest.WithClock(f.now))
			if fault != "" {
				require.NoError(t, cluster.Break(fault))
			}
			f.view = cluster.DiagnoseConfig()
			f.view.Admin, f.view.Rehearse = cluster.AdminConfig(), fault == discoverytest.SigningCAUntrusted
			stored := func() (all []corev1.Secret) {
				f.runFor(0)
				require.NoError(t, f.client.Get(t.Context(), client.ObjectKeyFromObject(f.machine), f.machine))
				for _, c := range []client.Client{f.client, f.remote} {
					var secrets corev1.SecretList
					require.NoError(t, c.List(t.Context(), &secrets))
					all = append(all, secrets.Items...)
				}
				return all
			}
			secrets := stored()
			first := f.machine.DeepCopy()
			assert.Equal(t, fault == "", strings.HasPrefix(first.Annotations[joinable], "True NoErrors"), first.Annotations)
			f.time = f.time.Add(3 * time.Second)
			assert.Equal(t, secrets, stored())
			assert.Equal(t, first, f.machine)
		})
	}
}
