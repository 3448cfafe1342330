package dualstack

import (
	"cmp"
	"fmt"
	"strings"
	"sync"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/findings"
)

// A verdict opens a message: it names the component and what that does.
type verdict string

const (
	byKubeadm   verdict = "kubeadm refuses this"
	byManager   verdict = "kube-controller-manager exits at start"
	byAPIServer verdict = "kube-apiserver exits at start"
	byKubelet   verdict = "the kubelet exits at start"
	byProxy     verdict = "kube-proxy exits at start"
	// noted is for faults that no component checks.
	noted verdict = ""
)

// A rule is one row of the table below.
type rule struct {
	verdict  verdict
	severity kubejoin.Severity
	code     kubejoin.Code
	// mend is the part of Repair that cures it. Where there is none, each hit
	// brings its own fix.
	mend mend
	find func(*view) []hit
}

// A hit is one place where a rule is broken.
type hit struct {
	field, message, fix string
	// severity, if set, replaces the rule's.
	severity kubejoin.Severity
}

func at(field, format string, args ...any) hit {
	return hit{field: field, message: fmt.Sprintf(format, args...)}
}

func (h hit) fixedBy(fix string) hit {
	h.fix = fix
	return h
}

// rules lists every rule, causes before their symptoms. To add one, write its
// function beside those of its component, and add a row here.
func rules() []rule {
	const fatal, advice = kubejoin.Error, kubejoin.Warning
	return []rule{
		{byManager, fatal, kubejoin.CodeArgumentInvalid, mendArgs, managerFlagSyntax},
		{byAPIServer, fatal, kubejoin.CodeArgumentInvalid, mendArgs, apiServerFlagSyntax},
		{byManager, fatal, kubejoin.CodeArgumentInvalid, mendArgs, cloudAllocator},

		{byKubeadm, fatal, kubejoin.CodeRangeMalformed, mendServices, kubeadmSyntax(kubeadmServices)},
		{byKubeadm, fatal, kubejoin.CodeRangeMalformed, mendPods, kubeadmSyntax(kubeadmPods)},
		{byAPIServer, fatal, kubejoin.CodeRangeMalformed, mendServices, apiServiceSyntax},
		{byManager, fatal, kubejoin.CodeRangeMalformed, mendPods, managerPodSyntax},
		{byProxy, fatal, kubejoin.CodeRangeMalformed, mendProxy, proxySyntax},

		{byKubeadm, fatal, kubejoin.CodeRangeFamiliesInvalid, mendServices, kubeadmShape(kubeadmServices)},
		{byKubeadm, fatal, kubejoin.CodeRangeFamiliesInvalid, mendPods, kubeadmShape(kubeadmPods)},
		{byAPIServer, fatal, kubejoin.CodeRangeFamiliesInvalid, mendServices, apiServiceShape},
		{byManager, fatal, kubejoin.CodeRangeFamiliesInvalid, mendServices, managerServiceShape},
		{byManager, fatal, kubejoin.CodeRangeFamiliesInvalid, mendPods, managerPodShape},
		{byProxy, fatal, kubejoin.CodeRangeFamiliesInvalid, mendProxy, proxyShape},

		{byManager, fatal, kubejoin.CodeNodeMaskFlagConflict, mendPods, maskConflict},
		{byKubeadm, fatal, kubejoin.CodeNodeMaskOutOfRange, mendPods, kubeadmMasks},
		{byManager, fatal, kubejoin.CodeNodeMaskOutOfRange, mendPods, managerMasks},
		{noted, fatal, kubejoin.CodeNodeMaskOutOfRange, mendPods, impossibleMasks},
		{byKubeadm, fatal, kubejoin.CodePodRangeSize, mendPods, kubeadmPodSize},
		{byKubeadm, fatal, kubejoin.CodeServiceRangeSize, mendServices, kubeadmServiceSize},
		{byAPIServer, fatal, kubejoin.CodeServiceRangeSize, mendServices, apiServiceSize},

		{byKubeadm, fatal, kubejoin.CodeAdvertiseAddressInvalid, byHand, kubeadmAdvertise},
		{byAPIServer, fatal, kubejoin.CodeAdvertiseAddressInvalid, byHand, apiAdvertise},
		{byAPIServer, fatal, kubejoin.CodeAdvertiseFamilyMismatch, byHand, advertiseFamily},
		{byKubeadm, fatal, kubejoin.CodeEndpointMalformed, byHand, kubeadmEndpoint},
		{noted, fatal, kubejoin.CodeEndpointMalformed, byHand, unbracketedEndpoint},
		{noted, fatal, kubejoin.CodeSignerDisabled, mendArgs, signerOff},
		{byKubelet, fatal, kubejoin.CodeNodeIPInvalid, byHand, eachHost(refusedNodeIP)},
		{noted, fatal, kubejoin.CodePodRangeExhausted, mendPods, blocksExhausted},

		{noted, advice, kubejoin.CodeRangesOverlap, mendPods, rangesOverlap},
		{noted, advice, kubejoin.CodeHostInRange, mendPods, hostsIn("pod", (*view).pods)},
		{noted, advice, kubejoin.CodeHostInRange, mendServices, hostsIn("service", (*view).services)},
		{noted, advice, kubejoin.CodePodCapacityLow, mendPods, podCapacity},
		{noted, advice, kubejoin.CodeServiceRangeSize, mendServices, unallocatableServices},
		{noted, advice, kubejoin.CodeFamilyMismatch, byHand, familyOrder},
		{noted, advice, kubejoin.CodeFamilyMismatch, mendProxy, proxyFamilies},
		{noted, advice, kubejoin.CodeNodeIPInvalid, byHand, eachHost(ignoredNodeIP)},
	}
}

// maxHits bounds the findings of one rule, which may be broken by every host.
const maxHits = 20

// Check returns every finding about a network in one pass. Where a component
// would refuse it, the message begins with that component's name and ends with
// its own words.
func Check(n Network) kubejoin.Report {
	v := newView(n)
	repair := sync.OnceValue(func() string {
		_, changes := Repair(n)
		return describe(changes)
	})
	var list findings.List
	for _, r := range rules() {
		if r.verdict == byKubeadm && n.WithoutKubeadm {
			continue
		}
		hits := r.find(v)
		if len(hits) > maxHits {
			hits[maxHits-1].message += fmt.Sprintf("; %d more are alike", len(hits)-maxHits)
			hits = hits[:maxHits]
		}
		for _, h := range hits {
			if r.verdict != noted {
				h.message = string(r.verdict) + ": " + h.message
			}
			if r.mend != byHand {
				h.fix = repair()
			}
			list.Add(cmp.Or(h.severity, r.severity), r.code, h.field, h.message, h.fix)
		}
	}
	list.Include(kubejoin.Report{Skipped: v.skips})
	return list.Report()
}

func describe(changes []Change) string {
	if len(changes) == 0 {
		return "Choose a pod range and node mask that leave a block for every host, clear of the service range and of the hosts."
	}
	steps := make([]string, len(changes))
	for i, c := range changes {
		steps[i] = c.String()
	}
	text := strings.Join(steps, "; ")
	return strings.ToUpper(text[:1]) + text[1:] + "."
}
