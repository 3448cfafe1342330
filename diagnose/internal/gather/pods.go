package gather

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/conn/apiclient"
	"github.com/kubejoin/kubejoin/internal/host"
)

// A briefPod is as much of a Pod as tells whether it runs. A cluster has many.
type briefPod struct {
	Metadata struct {
		UID               string
		Namespace, Name   string
		CreationTimestamp time.Time
		DeletionTimestamp *time.Time
		OwnerReferences   []struct{ Kind string }
	}
	Spec   struct{ NodeName string }
	Status struct {
		Phase      corev1.PodPhase
		Conditions []struct {
			Type               corev1.PodConditionType
			Status             corev1.ConditionStatus
			LastTransitionTime time.Time
		}
		InitContainerStatuses, ContainerStatuses []struct {
			Name         string
			RestartCount int
			State        corev1.ContainerState
		}
	}
}

// troubledPods returns the Pods that should run and do not.
func troubledPods(ctx context.Context, c *apiclient.Client, path string, query url.Values) ([]snapshot.NodePod, error) {
	all, err := apiclient.List(ctx, c, path, query, nodePodOf)
	return slices.DeleteFunc(all, func(p snapshot.NodePod) bool { return p.Waiting == "" || p.Node == "" }), err
}

func nodePodOf(pod *briefPod) snapshot.NodePod {
	meta := pod.Metadata
	p := snapshot.NodePod{
		UID: meta.UID, Namespace: meta.Namespace, Name: meta.Name, Node: pod.Spec.NodeName, Created: meta.CreationTimestamp,
	}
	for _, owner := range meta.OwnerReferences {
		p.System = host.IsSystem(meta.Namespace) && (owner.Kind == "DaemonSet" || owner.Kind == "Node")
	}
	hasLostSandbox := false
	for _, condition := range pod.Status.Conditions {
		switch condition.Type {
		case corev1.PodReadyToStartContainers:
			p.HasSandbox, hasLostSandbox = condition.Status == corev1.ConditionTrue, condition.Status == corev1.ConditionFalse
		case corev1.PodReady:
			p.NotReadySince = condition.LastTransitionTime
		}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		p.HasSandbox = p.HasSandbox || status.State.Running != nil // before 1.29 no condition says so
		if reason, message := whyNotRunning(status.State, status.RestartCount); p.Waiting == "" && reason != "" {
			p.Container, p.Waiting, p.Message, p.Restarts = status.Name, reason, message, status.RestartCount
		}
	}
	switch phase := pod.Status.Phase; {
	case meta.DeletionTimestamp != nil, phase != corev1.PodPending && phase != corev1.PodRunning: // it is ending
		p.Waiting = ""
	case phase == corev1.PodPending, hasLostSandbox && !p.HasSandbox: // as after a reboot
		p.Waiting = cmp.Or(p.Waiting, "Pending")
	}
	return p
}

// whyNotRunning returns the kubelet's reason for a container that waits. Between two of its crashes a
// container is shown as terminated, and that is the same state.
func whyNotRunning(state corev1.ContainerState, restarts int) (reason, message string) {
	switch {
	case state.Waiting != nil:
		return state.Waiting.Reason, state.Waiting.Message
	case state.Terminated != nil && state.Terminated.ExitCode != 0 && restarts > 0:
		return "CrashLoopBackOff", fmt.Sprint("it exited with status ", state.Terminated.ExitCode)
	}
	return "", ""
}
