package checks

import (
	"slices"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/cause"
)

const offNetwork = "it needs the nodes' network"

// The codes that mean nothing where nodes are given a kubeconfig, and where this process is off their network.
var (
	ofDiscovery = cause.Codes{
		kubejoin.CodeAnonymousAuthDisabled, kubejoin.CodeClusterInfoForbidden, kubejoin.CodeClusterInfoMissing,
		kubejoin.CodeClusterInfoMalformed, kubejoin.CodeSignerDisabled, kubejoin.CodeSignerForbidden,
		kubejoin.CodeSignerNotSigning, kubejoin.CodeSignerBlockedByAdmission, kubejoin.CodeCAPinningSkipped,
	}
	ofNodesNetwork = cause.Codes{
		kubejoin.CodeEndpointUnreachable, kubejoin.CodeAdvertisedServerUnreachable, kubejoin.CodeProxyRefused,
	}
)

// coverFindings drops the findings about what the caller has said to be out of reach, or absent on purpose.
func (e *engine) coverFindings() {
	var kept []placed
	for _, f := range e.found {
		switch {
		case e.Given.OffNetwork && slices.Contains(ofNodesNetwork, f.Code):
			e.report.NotCovered = append(e.report.NotCovered, kubejoin.Skip{Check: f.check, Reason: offNetwork})
		case e.Given.WithoutDiscovery && slices.Contains(ofDiscovery, f.Code):
		default:
			kept = append(kept, f)
		}
	}
	e.found = kept
}

// coverSkips turns the skips for want of the nodes' network into checks that are not covered.
func (e *engine) coverSkips() {
	if !e.Given.OffNetwork {
		return
	}
	isCutOff := e.Endpoint.Value.Status == 0 || e.Advertised.Asked && e.Advertised.Value.Status == 0
	var kept []kubejoin.Skip
	for _, skip := range e.report.Skipped {
		step := stepName(skip.Check)
		needsEndpoint := slices.Contains(e.unasked, skip) ||
			step == "endpoint" || step == "server-identity" || step == "advertised-server"
		if isCutOff && needsEndpoint || step == "etcd" {
			e.report.NotCovered = append(e.report.NotCovered, kubejoin.Skip{Check: skip.Check, Reason: offNetwork})
		} else {
			kept = append(kept, skip)
		}
	}
	e.report.Skipped = kept
	if isCutOff && !e.Admin.Usable && e.Given.CoversJoin() && e.report.Err() == nil {
		e.skip(NoVerdict, "no API server can be reached from here")
	}
}
