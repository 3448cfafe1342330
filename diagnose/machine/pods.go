package machine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
)

// recent is for how long a line of the kubelet's shows that a Pod still fails. It tries more often than that.
const recent = 90 * time.Second

// readPods keeps the latest containers of system Pods, and the kubelet's lines of Pods that do not start.
func (x *examination) readPods(ctx context.Context, client runtimeapi.RuntimeServiceClient) {
	r, quiet := &x.facts.Runtime, min(recent, x.facts.State.Age)
	sandboxes, err := client.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{})
	containers, err2 := client.ListContainers(ctx, &runtimeapi.ListContainersRequest{})
	r.Containers = fact.Of[[]host.Container](nil, errors.Join(err, err2))
	ready := map[string]*runtimeapi.PodSandbox{}
	for _, sandbox := range sandboxes.GetItems() {
		if sandbox.GetState() == runtimeapi.PodSandboxState_SANDBOX_READY {
			ready[sandbox.GetId()], quiet = sandbox, min(quiet, time.Since(time.Unix(0, sandbox.GetCreatedAt())))
		}
	}
	newestFirst := slices.SortedFunc(slices.Values(containers.GetContainers()), func(a, b *runtimeapi.Container) int {
		return cmp.Compare(b.GetCreatedAt(), a.GetCreatedAt())
	})
	seen := map[[2]string]bool{}
	for _, c := range newestFirst {
		sandbox, key := ready[c.GetPodSandboxId()], [2]string{c.GetPodSandboxId(), c.GetMetadata().GetName()}
		one := host.Container{
			Namespace: sandbox.GetMetadata().GetNamespace(), Pod: sandbox.GetMetadata().GetName(), Name: key[1],
			Static:  sandbox.GetAnnotations()["kubernetes.io/config.source"] == "file",
			Running: c.GetState() == runtimeapi.ContainerState_CONTAINER_RUNNING,
			Attempt: int(c.GetMetadata().GetAttempt()), Age: time.Since(time.Unix(0, c.GetCreatedAt())),
		}
		ofDaemonSet := sandbox.GetLabels()["pod-template-generation"] != ""
		if seen[key] || !host.IsSystem(one.Namespace) || !one.Static && !ofDaemonSet && !host.BringsNetwork(one.Pod) {
			continue
		}
		if seen[key] = true; one.Running {
			quiet = min(quiet, one.Age)
		} else if state, err := client.ContainerStatus(ctx,
			&runtimeapi.ContainerStatusRequest{ContainerId: c.GetId()}); err == nil {
			if one.Exit, one.LogFile = int(state.GetStatus().GetExitCode()), state.GetStatus().GetLogPath(); one.Exit != 0 {
				one.Log = cmp.Or(x.tail(one.LogFile), state.GetStatus().GetMessage())
			}
		}
		r.Containers.Value = append(r.Containers.Value, one)
	}
	text, _ := x.journal("kubelet", quiet)
	byPod := map[string]string{}
	for _, m := range podFailed.FindAllStringSubmatch(text, -1) {
		if namespace, _, _ := strings.Cut(m[2], "/"); host.IsSystem(namespace) || m[1] == "CreatePodSandboxError" {
			byPod[m[2]] = m[0]
		}
	}
	r.Failures = slices.Sorted(maps.Values(byPod))
	r.Failures = r.Failures[:min(len(r.Failures), 20)]
}

var (
	podFailed = regexp.MustCompile(
		`(?m)"(?:Error syncing pod, skipping" err=".*?(Create\w+Error|ErrImage\w+|ImagePullBackOff).* pod|Could ` +
			`not process manifest file".* path)="(.*?)"`)
	logPrefix = regexp.MustCompile(`(?m)^\S+ std(?:out|err) [FP] `)
)

// tail returns the last whole lines of a container's log.
func (x *examination) tail(name string) string {
	const most = 8 << 10
	info, err := x.stat(name)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	data, _ := io.ReadAll(io.NewSectionReader(file, max(0, info.Size()-most), most))
	if info.Size() > most {
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	return logPrefix.ReplaceAllString(string(data), "")
}
