package checks

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/logmatch"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// networkIsComing reports whether a Pod that may bring the network is starting.
func networkIsComing(s *snapshot.Snapshot) bool {
	podIsStarting := slices.ContainsFunc(s.Subject.Value.Pods, func(p snapshot.NodePod) bool {
		_, isFailing := troubleOf(p)
		return host.BringsNetwork(p.Name) && !isFailing && p.Waited(s.Now) < podsStartUp
	})
	return podIsStarting || slices.ContainsFunc(s.Host.Value.Runtime.Containers.Value, func(c host.Container) bool {
		return host.BringsNetwork(c.Pod) && c.Exit == 0 && c.Age < startUp
	})
}

// mustRunPods reports whether the question is about a node that should run Pods by now.
func mustRunPods(s *snapshot.Snapshot) bool {
	return (s.Given.Question == snapshot.AboutMachine || s.Given.Node != "") && !s.Given.UntilRegistered
}

// ofNetwork returns a finding of the Pods' network with the severity that the question gives it.
func ofNetwork(s *snapshot.Snapshot, f finding) outcome {
	if mustRunPods(s) && networkIsComing(s) {
		return waiting("the Pod of the network plugin")
	}
	mayComeLater := f.Is(cause.CNIConfigMissing) || networkIsComing(s)
	f.Cause = f.ErrorIf(mustRunPods(s) || !mayComeLater)
	return found(f)
}

// sandboxes finds why Pods do not start. What the machine shows now comes before the kubelet's lines, which may be old.
func sandboxes(s *snapshot.Snapshot) outcome {
	runtime := s.Host.Value.Runtime
	if f, isWrong := networkFlaw(runtime); isWrong {
		return ofNetwork(s, f)
	}
	for _, line := range runtime.Failures {
		f, isOfNode := podFailure(line)
		switch {
		case !isOfNode, isSeenNow(runtime, f, line):
		case f.Is(cause.NetworkOfNoPlugin) && runtime.NextCNIFile != "":
			f.Cause = hiding(cause.NetworkHides, runtime)
			return ofNetwork(s, f)
		case strings.Contains(line, "setup network"), strings.Contains(line, "destroy network"):
			return ofNetwork(s, f)
		default:
			return fromLog(f)
		}
	}
	return pauseImage(s)
}

func hiding(c cause.Cause, runtime host.Runtime) cause.Cause {
	return c.With(cause.File, quote.Text(runtime.CNIFile)).With(cause.Value, quote.Text(runtime.NextCNIFile))
}

// networkFlaw returns what a look at the network's programs, its bridge and its reserved addresses has found.
func networkFlaw(runtime host.Runtime) (f finding, isWrong bool) {
	bridge := runtime.Bridge
	isWanted := func(has netip.Prefix) bool { return slices.Contains(bridge.Wants, has.Masked()) }
	switch {
	case len(runtime.MissingPlugins) > 0:
		c := cause.CNIPluginMissing
		if runtime.NextCNIFile != "" {
			c = hiding(cause.CNIConfigHides, runtime)
		}
		return c.At(quote.Text(cmp.Or(runtime.CNIFile, "the network configuration")),
			"it needs %s, and %s has no such program, so no Pod starts",
			quote.Text(quote.List(runtime.MissingPlugins)), quote.Text(runtime.CNIFolder)), true
	case len(bridge.Has) > 0 && len(bridge.Wants) > 0 && !slices.ContainsFunc(bridge.Has, isWanted):
		name := quote.Text(bridge.Name)
		return cause.BridgeAddressStale.With(cause.Link, name).At(name,
			"this bridge has the address %s, and the Pods of this node now get theirs from %s, so no Pod starts",
			bridge.Has[0], bridge.Wants[0]), true
	case len(runtime.StaleLeases) > 0:
		folder := quote.Text(runtime.LeaseFolder)
		return cause.LeasesStale.With(cause.Folder, folder).
				With(cause.Advice, strings.Join(runtime.StaleLeases, " ")).
				At(folder,
					"no address is left for a new Pod, and %d are reserved for Pods that are gone", len(runtime.StaleLeases)),
			true
	}
	return finding{}, false
}

// podFailure returns the cause in a line of the kubelet's about a Pod, unless that is a workload's own.
func podFailure(line string) (f finding, isOfNode bool) {
	for _, f := range logmatch.Causes("its log", line) {
		f.Subject = kubeletJournal
		switch {
		case f.Is(cause.PodSandboxFailed):
			f.Message, f.IfExplained = f.Means+": "+quote.Text(runtimeError(line)), cause.Keep
			return f, true
		case f.IsError() && f.IfExplained == cause.Keep:
			return f, true
		}
	}
	return cause.ImageUnavailable.At(kubeletJournal, "%s", quote.Text(line)), strings.Contains(line, "Image")
}

// runtimeError returns the part of a kubelet's line that the container runtime has said.
func runtimeError(line string) string {
	_, said, _ := strings.Cut(line, "rpc error: ")
	said, _, _ = strings.Cut(strings.ReplaceAll(cmp.Or(said, line), `\`, ""), `"" pod=`)
	return said
}

// isSeenNow reports whether the runtime's present state says more than a line does, which may be old.
func isSeenNow(runtime host.Runtime, f finding, line string) bool {
	showsPause := strings.HasPrefix(runtime.Name.Value, "containerd 1")
	pauseHasCome := showsPause && runtime.MissingPause == "" && strings.Contains(line, "sandbox image")
	showsBridge := len(runtime.Bridge.Wants) > 0
	return f.Is(cause.CNIPluginMissing) || f.Is(cause.CgroupDriverMismatch) || pauseHasCome ||
		f.Is(cause.BridgeAddressStale) && showsBridge
}

func pauseImage(s *snapshot.Snapshot) outcome {
	image := quote.Text(s.Host.Value.Runtime.MissingPause)
	if image == "" {
		return outcome{}
	}
	o := found(
		cause.ImageUnavailable.As(kubejoin.Warning).At(image, "no Pod starts until the runtime has pulled this image"),
	)
	if s.Given.Question == snapshot.AboutMachine && !s.Given.UntilRegistered {
		o.waits = "the first Pod, which needs the image " + image
	}
	return o
}
