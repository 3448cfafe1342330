package dualstack

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/kubejoin/kubejoin"
)

// Component is a program that refuses a network.
type Component string

// The components whose rules are checked.
const (
	Kubeadm           Component = "kubeadm"
	ControllerManager Component = "kube-controller-manager"
	APIServer         Component = "kube-apiserver"
	Kubelet           Component = "kubelet"
	Proxy             Component = "kube-proxy"

	// noted is for faults that no component checks.
	noted Component = ""
)

// verdict opens a message with the component and what it does.
func (c Component) verdict() string {
	switch c {
	case noted:
		return ""
	case Kubeadm:
		return "kubeadm refuses this: "
	}
	return string(c) + " exits at start: "
}

// Problem is a finding, with what a program needs in order to act on it. Its
// Subject is the path of the field at fault.
type Problem struct {
	kubejoin.Finding
	// Component is the one that refuses the network. It is empty where all of
	// them start, and the cluster still does not work well.
	Component Component
	// Range is the CIDR at fault, where the field may hold several.
	Range netip.Prefix
	// Changes are those of [Repair], and fix all problems that have them. There are
	// none where the fix takes a decision.
	Changes []Change
}

// Unknown is a field that could not be checked. Its Check is the field's path.
type Unknown struct {
	kubejoin.Skip
	// Template is the field's value, where that is still a template.
	Template string
}

// Result is the outcome of [Analyze].
type Result struct {
	// Problems are ordered by severity, then causes before their symptoms. A value that
	// several components refuse has one Problem for each of them.
	Problems []Problem
	Unknowns []Unknown
}

// Report returns the result as findings and skips. A value that several components refuse
// for the same reason is one finding, whose message names each of them.
func (r Result) Report() kubejoin.Report {
	type fault struct {
		code     kubejoin.Code
		severity kubejoin.Severity
		field    string
		cidr     netip.Prefix
	}
	report := kubejoin.Report{Checked: []kubejoin.Observation{
		{Check: "network", Saw: "the CIDRs, the addresses and the network arguments of each component"},
	}}
	refused := map[fault]int{} // the index of each fault's finding
	for _, p := range r.Problems {
		key := fault{p.Code, p.Severity, p.Subject, p.Range}
		if i, isKnown := refused[key]; isKnown && p.Component != noted {
			report.Findings[i].Message += "; also, " + p.Message
			continue
		}
		refused[key] = len(report.Findings)
		report.Findings = append(report.Findings, p.Finding)
	}
	for _, u := range r.Unknowns {
		report.Skipped = append(report.Skipped, u.Skip)
	}
	return kubejoin.Merge(report)
}

// A rule is one row of the table below.
type rule struct {
	component Component
	severity  kubejoin.Severity
	code      kubejoin.Code
	// stage is the part of Repair that cures it. Where there is none, each hit
	// brings its own fix.
	stage stage
	find  func(*view) []hit
}

// A hit is one place where a rule is broken.
type hit struct {
	field, message, fix string
	cidr                netip.Prefix
	// severity, if set, replaces the rule's.
	severity kubejoin.Severity
}

func at(field, format string, args ...any) hit {
	return hit{field: field, message: fmt.Sprintf(format, args...)}
}

func (h hit) in(c cidr) hit {
	h.cidr = c.Prefix
	return h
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
		{ControllerManager, fatal, kubejoin.CodeArgumentInvalid, stageArgs, managerFlagSyntax},
		{APIServer, fatal, kubejoin.CodeArgumentInvalid, stageArgs, apiServerFlagSyntax},
		{ControllerManager, fatal, kubejoin.CodeArgumentInvalid, stageArgs, cloudAllocator},

		{Kubeadm, fatal, kubejoin.CodeRangeMalformed, stageServices, kubeadmSyntax(kubeadmServices)},
		{Kubeadm, fatal, kubejoin.CodeRangeMalformed, stagePods, kubeadmSyntax(kubeadmPods)},
		{APIServer, fatal, kubejoin.CodeRangeMalformed, stageServices, apiServiceSyntax},
		{ControllerManager, fatal, kubejoin.CodeRangeMalformed, stagePods, managerPodSyntax},
		{Proxy, fatal, kubejoin.CodeRangeMalformed, stageProxy, proxySyntax},

		{Kubeadm, fatal, kubejoin.CodeRangeFamiliesInvalid, stageServices, kubeadmShape(kubeadmServices)},
		{Kubeadm, fatal, kubejoin.CodeRangeFamiliesInvalid, stagePods, kubeadmShape(kubeadmPods)},
		{APIServer, fatal, kubejoin.CodeRangeFamiliesInvalid, stageServices, apiServiceShape},
		{ControllerManager, fatal, kubejoin.CodeRangeFamiliesInvalid, stageServices, managerServiceShape},
		{ControllerManager, fatal, kubejoin.CodeRangeFamiliesInvalid, stagePods, managerPodShape},
		{Proxy, fatal, kubejoin.CodeRangeFamiliesInvalid, stageProxy, proxyShape},

		{ControllerManager, fatal, kubejoin.CodeNodeMaskFlagConflict, stagePods, maskConflict},
		{Kubeadm, fatal, kubejoin.CodeNodeMaskOutOfRange, stagePods, kubeadmMasks},
		{ControllerManager, fatal, kubejoin.CodeNodeMaskOutOfRange, stagePods, managerMasks},
		{noted, fatal, kubejoin.CodeNodeMaskOutOfRange, stagePods, impossibleMasks},
		{Kubeadm, fatal, kubejoin.CodePodRangeSize, stagePods, kubeadmPodSize},
		{Kubeadm, fatal, kubejoin.CodeServiceRangeSize, stageServices, kubeadmServiceSize},
		{APIServer, fatal, kubejoin.CodeServiceRangeSize, stageServices, apiServiceSize},
		{noted, fatal, kubejoin.CodeRangeReserved, stagePods, reservedRanges((*view).pods)},
		{noted, fatal, kubejoin.CodeRangeReserved, stageServices, reservedRanges((*view).services)},

		{Kubeadm, fatal, kubejoin.CodeAdvertiseAddressInvalid, byHand, kubeadmAdvertise},
		{APIServer, fatal, kubejoin.CodeAdvertiseAddressInvalid, byHand, apiAdvertise},
		{APIServer, fatal, kubejoin.CodeAdvertiseFamilyMismatch, byHand, advertiseFamily},
		{Kubeadm, fatal, kubejoin.CodeEndpointMalformed, byHand, kubeadmEndpoint},
		{noted, fatal, kubejoin.CodeEndpointMalformed, byHand, unbracketedEndpoint},
		{noted, fatal, kubejoin.CodeSignerDisabled, stageArgs, signerOff},
		{Kubelet, fatal, kubejoin.CodeNodeIPInvalid, byHand, eachHost(refusedNodeIP)},
		{noted, fatal, kubejoin.CodePodRangeExhausted, stagePods, blocksExhausted},

		{noted, advice, kubejoin.CodeRangesOverlap, stagePods, rangesOverlap},
		{noted, advice, kubejoin.CodeHostInRange, stagePods, hostsIn("pod", (*view).pods)},
		{noted, advice, kubejoin.CodeHostInRange, stageServices, hostsIn("service", (*view).services)},
		{noted, advice, kubejoin.CodePodCapacityLow, stagePods, podCapacity},
		{noted, advice, kubejoin.CodeServiceRangeSize, stageServices, unallocatableServices},
		{noted, advice, kubejoin.CodeFamilyMismatch, byHand, familyOrder},
		{noted, advice, kubejoin.CodeFamilyMismatch, stageProxy, proxyFamilies},
		{noted, advice, kubejoin.CodeNodeIPInvalid, byHand, eachHost(ignoredNodeIP)},
	}
}

// maxHits bounds the findings of one rule, which may be broken by every host.
const maxHits = 20

// Check returns every finding about a network in one pass. Where a component
// would refuse it, the message begins with that component's name and ends with
// its own words.
func Check(n Network) kubejoin.Report { return Analyze(n).Report() }

// Analyze is [Check] for a program that words or applies the fixes by itself.
func Analyze(n Network) (result Result) {
	v := newView(n)
	repair := sync.OnceValue(func() []Change {
		_, changes := Repair(n)
		return changes
	})
	for _, r := range rules() {
		if !r.appliesTo(n) {
			continue
		}
		hits := r.find(v)
		if len(hits) > maxHits {
			hits[maxHits-1].message += fmt.Sprintf("; %d more are the same", len(hits)-maxHits)
			hits = hits[:maxHits]
		}
		for _, h := range hits {
			p := Problem{Component: r.component, Range: h.cidr}
			p.Finding = kubejoin.Finding{
				Code: r.code, Severity: cmp.Or(h.severity, r.severity),
				Subject: h.field, Message: r.component.verdict() + h.message, Fix: h.fix,
			}
			if r.stage != byHand {
				p.Changes, p.Fix = repair(), describe(repair())
			}
			result.Problems = append(result.Problems, p)
		}
	}
	result.Problems = append(result.Problems, unfilledTemplates(n, result.Problems)...)
	slices.SortStableFunc(result.Problems, func(a, b Problem) int { return cmp.Compare(b.Severity, a.Severity) })
	result.Unknowns = v.unknowns
	return result
}

func (r rule) appliesTo(n Network) bool { return r.component != Kubeadm || !n.WithoutKubeadm }

func describe(changes []Change) string {
	if len(changes) == 0 {
		return "Choose a pod CIDR and node mask that leave a block for every host, clear of the service CIDR and of " +
			"the hosts."
	}
	steps := make([]string, len(changes))
	for i, c := range changes {
		steps[i] = c.String()
	}
	text := strings.Join(steps, "; ")
	return strings.ToUpper(text[:1]) + text[1:] + "."
}

// StopsSigner reports whether the problem keeps cluster-info from being signed:
// the controller manager exits, or runs without the bootstrap signer.
func (p Problem) StopsSigner() bool {
	return p.Component == ControllerManager || p.Code == kubejoin.CodeSignerDisabled
}
