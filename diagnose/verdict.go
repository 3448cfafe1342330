package diagnose

import (
	"cmp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/findings"
)

// A verdict is what the checks have said so far.
type verdict struct{ findings.List }

// judge runs the checks. It turns silence about a step into a skip.
func (e *evidence) judge() kubejoin.Report {
	v := &verdict{}
	for _, s := range stages(e.Config) {
		for _, c := range s.checks {
			if s.applies {
				c(e, v)
			}
		}
	}
	report := v.Report()
	if e.cutShort {
		report.Skipped = append(report.Skipped,
			kubejoin.Skip{Check: noVerdict, Reason: "its time ran out before all answers came"})
	}
	report = withSkips(e.Config, report, "an earlier step failed")
	if !e.node.reached() && !e.admin.usable() && report.Err() != nil {
		for i := range report.Skipped {
			if onCluster(report.Skipped[i].Check) {
				report.Skipped[i].Reason = "no API server answered"
			}
		}
	}
	for i, f := range when(e.ClusterAPI, report.Findings) {
		report.Findings[i].Fix = cmp.Or(machineFix(f.Code), f.Fix)
	}
	slices.SortStableFunc(report.Findings, func(a, b kubejoin.Finding) int {
		_, i := causeOf(a.Code)
		_, j := causeOf(b.Code)
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(i, j))
	})
	return kubejoin.Merge(report)
}

// onCluster reports whether a check needs an API server.
func onCluster(check string) bool {
	return !slices.Contains([]string{stepParameters, stepPrograms, stepRuntime, stepHost, stepKubelet, stepEarlierJoin},
		stepOf(check))
}

// withSkips adds a skip for each step of which the report says nothing.
func withSkips(config Config, report kubejoin.Report, reasonAfterError string) kubejoin.Report {
	states, reason := statesOf(report), "nothing could be seen of it"
	if report.Err() != nil {
		reason = reasonAfterError
	}
	for _, s := range stages(config) {
		if s.applies && states[s.name] == "" {
			report.Skipped = append(report.Skipped, kubejoin.Skip{Check: s.name, Reason: reason})
		}
	}
	return report
}

// failed reports whether an error with one of the codes has been found.
func (v *verdict) failed(codes ...kubejoin.Code) bool {
	return slices.ContainsFunc(v.Report().Findings, func(f kubejoin.Finding) bool {
		return f.Severity == kubejoin.Error && slices.Contains(codes, f.Code)
	})
}

// explanation returns the first error of a report that explains a symptom, among
// the causes that count accepts.
func explanation(report kubejoin.Report, symptom kubejoin.Code, counts func(cause) bool) (kubejoin.Code, bool) {
	for _, row := range causes() {
		isFound := func(f kubejoin.Finding) bool { return f.Code == row.code && f.Severity == kubejoin.Error }
		if slices.Contains(row.explains, symptom) && counts(row) && slices.ContainsFunc(report.Findings, isFound) {
			return row.code, true
		}
	}
	return "", false
}

func fixFirst(code kubejoin.Code) string { return "Fix " + string(code) + " first." }

// unread records a read that failed. A refusal is an answer. After any other
// failure, the cluster may be broken in a way that was not seen.
func (v *verdict) unread(check, what string, err error) {
	v.Skip(check, "%s could not be read: %s", what, why(err))
	if !apierrors.IsForbidden(err) && !apierrors.IsUnauthorized(err) && !apierrors.IsNotFound(err) {
		v.Skip(noVerdict, "a request failed or timed out; run it again, or raise --request-timeout")
	}
}

// reviewed records the outcome of access reviews under a step, and reports
// whether every one was answered and met.
func (v *verdict) reviewed(step string, r review) bool {
	v.Include(kubejoin.Report{Findings: r.value})
	if r.err != nil {
		v.unread(step+"/rbac", "permissions", r.err)
	}
	return r.ok() && len(r.value) == 0
}

func severity(isError bool) kubejoin.Severity {
	if isError {
		return kubejoin.Error
	}
	return kubejoin.Warning
}

// Fixes that several checks share.
const (
	newToken   = "kubeadm token create --print-join-command"
	fixToken   = "Join with a new token. On a control-plane node:\n" + newToken
	republish  = "kubeadm init phase bootstrap-token"
	wakeSigner = "kubectl -n kube-public annotate configmap cluster-info --overwrite wake=1\n" +
		"kubectl -n kube-public annotate configmap cluster-info wake-"
	thenWakeSigner = "Then change cluster-info, so that the bootstrap signer tries again; it never retries by itself:\n"
	manifests      = "/etc/kubernetes/manifests/"
	// askAdmin gets the admin's view of this node's join.
	askAdmin = "Run the same command again on a control-plane node, with --kubeconfig /etc/kubernetes/admin.conf added."
)

// machineFix returns the fix of a code where Cluster API needs another than kubeadm, or "".
func machineFix(code kubejoin.Code) string {
	switch code {
	case kubejoin.CodeTokenNotFound, kubejoin.CodeTokenExpired, kubejoin.CodeTokenRejected, kubejoin.CodeTokenSecretWrong,
		kubejoin.CodeSignatureInvalid, kubejoin.CodeTokenExpiresSoon:
		return "A Machine cannot be given a new token. Delete the Machine that never joined, so that its owner creates " +
			"another with new bootstrap data. " +
			"If machines boot slowly, raise --bootstrap-token-ttl of the kubeadm bootstrap controller."
	case kubejoin.CodeCAPinMismatch:
		return "Check that the cluster's CA Secret in the management cluster is of this cluster. " +
			"Then delete the Machine that never joined, so that its owner creates another."
	case kubejoin.CodeKubeletFlagInvalid, kubejoin.CodeNodeIPInvalid:
		return "Correct kubeletExtraArgs in the KubeadmConfigTemplate or the KubeadmControlPlane, so that new " +
			"Machines get it."
	}
	return ""
}

func (v *verdict) Add(severity kubejoin.Severity, code kubejoin.Code, subject, message, fix string) {
	v.Include(kubejoin.Report{Findings: []kubejoin.Finding{
		{Code: code, Severity: severity, Subject: subject, Message: message, Fix: fix},
	}})
}

func (v *verdict) Error(code kubejoin.Code, subject, message, fix string) {
	v.Add(kubejoin.Error, code, subject, message, fix)
}

func (v *verdict) Warn(code kubejoin.Code, subject, message, fix string) {
	v.Add(kubejoin.Warning, code, subject, message, fix)
}
