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
// It returns the IDs of all sandboxes.
func (x *examination) readPods(ctx context.Context, client runtimeapi.RuntimeServiceClient) (sandboxIDs []string) {
	r := &x.facts.Runtime
	sandboxes, errOfSandboxes := client.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{})
	containers, errOfContainers := client.ListContainers(ctx, &runtimeapi.ListContainersRequest{})
	r.Containers = fact.Of[[]host.Container](nil, errors.Join(errOfSandboxes, errOfContainers))

	// A failure counts only if nothing has started since.
	quiet := min(recent, x.facts.State.Age+time.Second)
	ready := map[string]*runtimeapi.PodSandbox{}
	for _, sandbox := range sandboxes.GetItems() {
		sandboxIDs = append(sandboxIDs, sandbox.GetId())
		if sandbox.GetState() == runtimeapi.PodSandboxState_SANDBOX_READY {
			ready[sandbox.GetId()], quiet = sandbox, min(quiet, time.Since(time.Unix(0, sandbox.GetCreatedAt())))
			r.Sandboxes = append(r.Sandboxes, sandbox.GetMetadata().GetNamespace()+"/"+sandbox.GetMetadata().GetName())
		}
	}
	for _, c := range latestOfEach(containers.GetContainers()) {
		if sandbox := ready[c.GetPodSandboxId()]; isOfNode(sandbox) {
			container := x.containerOf(ctx, client, sandbox, c)
			r.Containers.Value = append(r.Containers.Value, container)
			if container.Running {
				quiet = min(quiet, container.Age)
			}
		}
	}
	r.Failures = podFailures(x.kubeletLog.within(quiet))
	return sandboxIDs
}

// latestOfEach returns the newest container of each name in each sandbox, newest first.
func latestOfEach(containers []*runtimeapi.Container) (latest []*runtimeapi.Container) {
	seen := map[[2]string]bool{}
	for _, c := range slices.SortedFunc(slices.Values(containers), func(a, b *runtimeapi.Container) int {
		return cmp.Compare(b.GetCreatedAt(), a.GetCreatedAt())
	}) {
		key := [2]string{c.GetPodSandboxId(), c.GetMetadata().GetName()}
		if !seen[key] {
			seen[key], latest = true, append(latest, c)
		}
	}
	return latest
}

func isStatic(sandbox *runtimeapi.PodSandbox) bool {
	return sandbox.GetAnnotations()["kubernetes.io/config.source"] == "file"
}

// isOfNode reports whether a sandbox is of a system Pod that belongs to this node.
func isOfNode(sandbox *runtimeapi.PodSandbox) bool {
	pod, ofDaemonSet := sandbox.GetMetadata(), sandbox.GetLabels()["pod-template-generation"] != ""
	return host.IsSystem(pod.GetNamespace()) && (isStatic(sandbox) || ofDaemonSet || host.BringsNetwork(pod.GetName()))
}

func (x *examination) containerOf(ctx context.Context, client runtimeapi.RuntimeServiceClient,
	sandbox *runtimeapi.PodSandbox, c *runtimeapi.Container) host.Container {
	container := host.Container{
		Namespace: sandbox.GetMetadata().
			GetNamespace(),
		Pod:     sandbox.GetMetadata().GetName(),
		Name:    c.GetMetadata().GetName(),
		Static:  isStatic(sandbox),
		Running: c.GetState() == runtimeapi.ContainerState_CONTAINER_RUNNING,
		Attempt: int(c.GetMetadata().GetAttempt()),
		Age:     time.Since(time.Unix(0, c.GetCreatedAt())),
	}
	if container.Running {
		return container
	}
	answer, _ := client.ContainerStatus(ctx, &runtimeapi.ContainerStatusRequest{ContainerId: c.GetId()})
	container.Exit, container.LogFile = int(answer.GetStatus().GetExitCode()), answer.GetStatus().GetLogPath()
	if container.Exit != 0 {
		container.Log = cmp.Or(x.tail(container.LogFile), answer.GetStatus().GetMessage())
	}
	return container
}

var (
	podFailed = regexp.MustCompile(`"(?:Error syncing pod, skipping" err=".*?` +
		`(Create\w+Error|KillPodSandboxError|ErrImage\w+|ImagePullBackOff).* pod|Could not process manifest file".* ` +
		`path)="(.*?)"`)
	logPrefix = regexp.MustCompile(`(?m)^\S+ std(?:out|err) [FP] `)
)

// podFailures returns the kubelet's last line for each Pod that gets no sandbox, and for each system Pod that fails.
func podFailures(log string) []string {
	const most = 20
	byPod := map[string]string{}
	for _, m := range podFailed.FindAllStringSubmatch(log, -1) {
		line, reason, pod := m[0], m[1], m[2]
		namespace, _, _ := strings.Cut(pod, "/")
		switch {
		case strings.Contains(line, "error killing pod"): // it is being deleted
		case reason == "KillPodSandboxError" && byPod[pod] != "": // why it was not made says more
		case host.IsSystem(namespace), strings.HasSuffix(reason, "PodSandboxError"):
			byPod[pod] = line
		}
	}
	lines := slices.Sorted(maps.Values(byPod))
	return lines[:min(len(lines), most)]
}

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
