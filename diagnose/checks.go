package diagnose

import (
	"slices"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/findings"
)

// A check judges gathered evidence. It makes no request.
type check func(*evidence, *verdict)

// checks lists every check, causes before their symptoms. To add a cause, write
// its check, add it here, and add its code to a stage in steps.go.
func checks() []check {
	return []check{
		checkEndpoint,
		checkKubeconfig,
		checkClusterInfo,
		checkServingCertificate,
		checkPins,
		checkTokenSecrets,
		checkTokenAuthentication,
		checkManagerArguments,
		checkManagerAlive,
		checkSignerRights,
		checkAdmission,
		checkSignature,
		checkTokenRejectedToo,
		checkAdvertisedServer,
		checkPermissions,
		checkConfiguration,
		checkNodeName,
		checkControlPlaneEndpoint,
		checkUploadedCertificates,
		checkIssuance,
		checkParameters,
	}
}

// A verdict is what the checks have found so far.
type verdict struct{ findings.List }

// broke reports whether an error with one of the codes has been found.
func (v *verdict) broke(codes ...kubejoin.Code) bool {
	return slices.ContainsFunc(v.Report().Findings, func(f kubejoin.Finding) bool {
		return f.Severity == kubejoin.Error && slices.Contains(codes, f.Code)
	})
}

// includeAs records a report of package rbac, with its skips under a step.
func (v *verdict) includeAs(step string, report kubejoin.Report) {
	v.Include(kubejoin.Report{Findings: report.Findings})
	if len(report.Skipped) > 0 { // they share one reason
		v.Skip(step+"/"+report.Skipped[0].Check, "%s", report.Skipped[0].Reason)
	}
}

func (e *evidence) judge() kubejoin.Report {
	v := &verdict{}
	for _, c := range checks() {
		c(e, v)
	}
	return v.Report()
}

func checkParameters(e *evidence, v *verdict) { v.Include(parameters(e.Join)) }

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
	fixAbove   = "Mend the cause above."
	republish  = "kubeadm init phase bootstrap-token"
	wakeSigner = "kubectl -n kube-public annotate configmap cluster-info --overwrite wake=1\n" +
		"kubectl -n kube-public annotate configmap cluster-info wake-"
	manifests = "/etc/kubernetes/manifests/"
)

// askAdmin is the command that gets the admin's view of this node's join.
const askAdmin = "Run the same command again on a control-plane node, with --kubeconfig /etc/kubernetes/admin.conf added."
