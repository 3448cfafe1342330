package checks

import (
	"context"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/cause"
)

// Combine makes one report of a machine's own and of the admin's about the same join, which may be empty.
// Where both have a code, the admin's knows more. What one left out and the other saw is left out no more.
func Combine(there, here kubejoin.Report, options *strings.Replacer) kubejoin.Report {
	hasAdmin, isThere := len(here.Checked)+len(here.Findings) > 0, States(there)
	command := cause.Options(cause.InCommand(context.Background()))
	var names []string
	for _, option := range []cause.Option{cause.WithAdmin, cause.WithRehearsal, cause.WithTimeout} {
		names = append(names, command.Replace(string(option)), options.Replace(string(option)))
	}
	reword := strings.NewReplacer(names...)
	here.Findings = slices.DeleteFunc(here.Findings, func(f kubejoin.Finding) bool {
		return f.Code == kubejoin.CodeNodeNameTaken && there.Has(kubejoin.CodeNodeAlreadyJoined)
	})
	there.Findings = slices.DeleteFunc(there.Findings, func(f kubejoin.Finding) bool {
		return slices.ContainsFunc(here.Findings, func(o kubejoin.Finding) bool {
			return o.Severity >= f.Severity && (o.Code == f.Code && o.Check == f.Check ||
				cause.Of(f.Code).Residual && slices.Contains(cause.Of(o.Code).Explains, f.Code))
		})
	})
	there.NotCovered = slices.DeleteFunc(there.NotCovered, func(s kubejoin.Skip) bool {
		return hasAdmin && !slices.ContainsFunc(here.NotCovered, func(o kubejoin.Skip) bool { return o.Check == s.Check })
	})
	for i, left := range there.NotCovered {
		there.NotCovered[i].Reason = reword.Replace(left.Reason)
	}
	here.NotCovered = nil
	here.Skipped = slices.DeleteFunc(here.Skipped, func(s kubejoin.Skip) bool {
		return isThere[s.Check] != "" && isThere[s.Check] != NotCovered && s.Check != NoVerdict
	})
	all, order := slices.Concat(there.Findings, here.Findings), steps()
	slices.SortStableFunc(all, func(a, b kubejoin.Finding) int {
		place := func(f kubejoin.Finding) int {
			return slices.IndexFunc(order, func(s step) bool { return s.name == strings.Split(f.Check, "/")[0] })
		}
		return place(a) - place(b)
	})
	there.Findings, here.Findings = all, nil
	return kubejoin.Merge(there, here)
}

// cover moves what the caller has said to be out of reach, or absent on purpose, from the findings and the skips.
func (e *engine) cover() {
	ofDiscovery := cause.Codes{
		kubejoin.CodeAnonymousAuthDisabled, kubejoin.CodeClusterInfoForbidden, kubejoin.CodeClusterInfoMissing,
		kubejoin.CodeClusterInfoMalformed, kubejoin.CodeSignerDisabled, kubejoin.CodeSignerForbidden,
		kubejoin.CodeSignerNotSigning, kubejoin.CodeSignerBlockedByAdmission, kubejoin.CodeCAPinningSkipped,
	}
	unreachable := cause.Codes{
		kubejoin.CodeEndpointUnreachable,
		kubejoin.CodeAdvertisedServerUnreachable,
		kubejoin.CodeProxyRefused,
	}
	e.found = slices.DeleteFunc(e.found, func(f placed) bool {
		if e.Given.OffNetwork && slices.Contains(unreachable, f.Code) {
			e.report.NotCovered = append(e.report.NotCovered, kubejoin.Skip{Check: f.check, Reason: offNetwork})
			return true
		}
		return e.Given.WithoutDiscovery && slices.Contains(ofDiscovery, f.Code)
	})
}

const offNetwork = "it needs the nodes' network"

// coverSkips does the same for the checks that could then not run.
func (e *engine) coverSkips() {
	isOut := e.Given.OffNetwork && (e.Endpoint.Value.Status == 0 || e.Advertised.Asked && e.Advertised.Value.Status == 0)
	e.report.Skipped = slices.DeleteFunc(e.report.Skipped, func(s kubejoin.Skip) bool {
		step, _, _ := strings.Cut(s.Check, "/")
		if isOut &&
			(slices.Contains(e.unasked, s) || step == "endpoint" || step == "server-identity" || step == "advertised-server") ||
			e.Given.OffNetwork && step == "etcd" {
			e.report.NotCovered = append(e.report.NotCovered, kubejoin.Skip{Check: s.Check, Reason: offNetwork})
			return true
		}
		return false
	})
	if isOut && !e.Admin.Usable && e.Given.Cluster && e.report.Err() == nil {
		e.skip(NoVerdict, "no API server can be reached from here")
	}
}
