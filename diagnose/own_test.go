package diagnose_test

import (
	"cmp"
	"context"
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/diagnose/internal/replay"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
	"github.com/kubejoin/kubejoin/internal/host"
)

// replayed is a real node's facts, in whatever scope is asked for.
type replayed struct{ host.Examination }

func (r *replayed) Hostname() string { return r.Facts.Hostname }

func (r *replayed) Examine(_ context.Context, q host.Query) *host.Examination {
	facts := r.Examination
	facts.Scope = q.Scope
	return &facts
}

// TestWhatTheClusterSaysOfANode asks with no arguments, and as an admin about that node.
func TestWhatTheClusterSaysOfANode(t *testing.T) {
	const noVerdict = "no verdict"
	type pod struct {
		name, owner string
		phase       corev1.PodPhase
		state       corev1.ContainerState
	}
	creating := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}
	ended := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}
	for name, c := range map[string]struct {
		idle, ahead    time.Duration
		pod            pod
		event          string
		noKubeconfig   bool
		bare, fromAfar k.Code
	}{
		"healthy":               {},
		"no heartbeat":          {idle: time.Hour, bare: k.CodeKubeletNotRunning, fromAfar: k.CodeKubeletNotRunning},
		"a clock that is ahead": {ahead: 3 * 365 * 24 * time.Hour, bare: k.CodeClockSkew, fromAfar: k.CodeClockSkew},
		"no kubeconfig":         {noKubeconfig: true, bare: noVerdict},
		"kube-proxy exits": {pod: pod{"kube-proxy-a", "DaemonSet", corev1.PodRunning, ended},
			fromAfar: k.CodeSystemPodFailed},
		"a workload does":    {pod: pod{"kube-proxy-a", "ReplicaSet", corev1.PodRunning, ended}},
		"one that has ended": {pod: pod{"kube-proxy-a", "DaemonSet", corev1.PodFailed, ended}},
		"a workload that waits": {pod: pod{"web", "ReplicaSet", corev1.PodPending, creating},
			bare: k.CodePodSandboxFailed, fromAfar: k.CodePodSandboxFailed},
		"for its sandbox": {pod: pod{"web", "ReplicaSet", corev1.PodPending, creating}, event: "the moon is full",
			bare: k.CodePodSandboxFailed, fromAfar: k.CodePodSandboxFailed},
		"kube-proxy never starts": {pod: pod{"kube-proxy-a", "DaemonSet", corev1.PodPending, creating},
			bare: k.CodePodSandboxFailed, fromAfar: k.CodePodSandboxFailed},
	} {
		cluster, ctx := discoverytest.New(t), t.Context()
		require.NoError(t, cluster.SetNodeReady("worker-1"))
		client, create := cluster.Clientset(), metav1.CreateOptions{}
		_, err := client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Create(ctx, &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: "worker-1"}, Spec: coordinationv1.LeaseSpec{
				LeaseDurationSeconds: ptr.To[int32](600), RenewTime: &metav1.MicroTime{Time: time.Now().Add(-c.idle)}},
		}, create)
		require.NoError(t, err)
		_, err = client.CoreV1().Pods("kube-system").Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(c.pod.name, "none"), UID: "1",
				OwnerReferences: []metav1.OwnerReference{{Kind: c.pod.owner}}},
			Spec: corev1.PodSpec{NodeName: "worker-1"},
			Status: corev1.PodStatus{Phase: c.pod.phase,
				ContainerStatuses: []corev1.ContainerStatus{{Name: "a", State: c.pod.state, RestartCount: 1}}},
		}, create)
		require.NoError(t, err)
		if c.event != "" {
			_, err = client.CoreV1().Events("kube-system").Create(ctx, &corev1.Event{ObjectMeta: metav1.ObjectMeta{Name: "a"},
				Reason: "FailedCreatePodSandBox", InvolvedObject: corev1.ObjectReference{UID: "1"}, Message: c.event}, create)
			require.NoError(t, err)
		}
		m := &replayed{host.Examination{Facts: replay.Load(t, replay.Node).Snapshot.Host.Value}}
		m.State.Age, m.State.Certificate.Value.Expires = 2*time.Hour, time.Now().Add(time.Hour)
		m.Access.Kubeconfig = func() (*rest.Config, error) {
			if c.noKubeconfig {
				return nil, fs.ErrNotExist
			}
			return cluster.AdminConfig(), nil
		}
		for want, config := range map[*k.Code]diagnose.Config{
			&c.bare: {Machine: host.Seal(m)}, &c.fromAfar: {Admin: cluster.AdminConfig(), Node: "worker-1"},
		} {
			config.Dial, config.Now = cluster.AdminConfig().Dial, func() time.Time { return time.Now().Add(c.ahead) }
			report := run(t, config)
			got := firstError(report)
			if !report.Conclusive() {
				got = noVerdict
			}
			assert.Equal(t, *want, got, "%s, from afar %t: %v", name, config.Node != "", report)
		}
	}
}
