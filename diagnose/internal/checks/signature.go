package checks

import (
	"slices"
	"strings"
	"time"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/rbac"
)

var signatureChecks = []check{
	{
		part:  "rbac",
		with:  cause.WithAdmin,
		needs: func(s *snapshot.Snapshot) needs { return needs{"permissions": s.Reviews.Signer} },
		judge: signerPermissions,
	},
	{
		part:  "dry-run",
		with:  cause.WithAdmin,
		needs: func(s *snapshot.Snapshot) needs { return needs{"cluster-info": s.Admin.Signer} },
		judge: signerAdmission,
	},
	{judge: signature},
}

// signerIsSuspect reports whether a signature is missing or wrong, with nothing
// about the token to account for it.
func signerIsSuspect(s *snapshot.Snapshot) bool {
	switch info, session := s.Info.Value, s.Session.Value; {
	case len(info.Unsigned)+len(info.Stale) == 0:
		return false
	case s.Given.AnyNode:
		return true
	case s.Signing.OK() || s.Signing.Absent():
		return snapshot.Sound(s.Signing)
	case len(info.Stale) > 0: // only the right secret tells a stale signature from an invalid one
		return s.Given.OneToken && session.Accepted
	default:
		return !s.Given.OneToken || session.Accepted || session.Rejections == 0
	}
}

// SignatureMayCome reports whether a signature is missing that the signer should write. It then says whether
// a cause is on record that no wait would cure, and how long webhooks that fail open may hold the write.
func SignatureMayCome(s *snapshot.Snapshot) (isMissing, isExplained bool, stall time.Duration) {
	if !signerIsSuspect(s) {
		return false, false, 0
	}
	for _, w := range s.Admin.Signer.Value.Webhooks.Value {
		if w.FailsOpen {
			stall = min(stall+w.Timeout, 7*time.Second)
		}
	}
	isExplained = slices.ContainsFunc(runChecks(s, cause.Wording{}).found, func(f placed) bool {
		isOfSigner := f.IfExplained != cause.Drop && stepName(f.check) != "token"
		return f.IsError() && isOfSigner && slices.Contains(f.Explains, kubejoin.CodeSignatureMissing)
	})
	return true, isExplained, stall
}

func signerPermissions(s *snapshot.Snapshot) (o outcome) {
	// With shared credentials the identity is a guess, which signatures outrank.
	isGuessed := s.Credentials() == rbac.ControllerManager && s.Info.Value.Signed > 0
	for _, f := range s.Reviews.Signer.Value {
		c := cause.SignerToBeGranted.With(cause.Advice, grant(rbac.Signer(s.Credentials())))
		o.findings = append(o.findings, c.ErrorIf(signerIsSuspect(s) || s.Given.AnyNode && !isGuessed).
			At(f.Subject, "%s", f.Message))
	}
	return o
}

// grant returns the objects that meet expectations, in YAML.
func grant(expectations []rbac.Expectation) string {
	return string(rbac.Objects(expectations...).YAML())
}

// webhooksOf names those that match a dry run, and those of them that fail closed.
func webhooksOf(d snapshot.DryRun) (all, strict []string) {
	for _, w := range d.Webhooks.Value {
		all = append(all, w.Name)
		if !w.FailsOpen {
			strict = append(strict, w.Name)
		}
	}
	return all, strict
}

func signerAdmission(s *snapshot.Snapshot) outcome {
	const what = "a dry run of the signer's write"
	d, isBlocked := s.Admin.Signer.Value, s.Given.AnyNode || s.Info.Value.Signed == 0
	switch all, strict := webhooksOf(d); {
	case d.Failure != nil && d.Failure.By != "":
		return found(cause.SignerBlockedByAdmission.ErrorIf(isBlocked).At(clusterInfoSubject,
			"%s stops the signer's write; a dry run as the signer got: %s", d.Failure.By, d.Failure.Text))
	case d.Failure.Is(fact.TimedOut) && len(strict) > 0 && (signerIsSuspect(s) || s.Given.AnyNode):
		return found(cause.SignerBlockedByAdmission.At(clusterInfoSubject,
			"%s got no answer in time; these webhooks match it and fail closed: %s", what, quote.List(strict)))
	case len(all) > 0:
		return found(cause.AdmissionSlow.At(clusterInfoSubject,
			"%s was slow, so each new token is signed late; these webhooks match it: %s", what, quote.List(all)))
	case d.Webhooks.Failure != nil:
		return lacking(what+" was slow, and the webhooks", d.Webhooks.Failure)
	case d.Failure == nil, isFull(s), len(s.Reviews.Signer.Value) > 0:
		return outcome{}
	case d.Failure.Is(fact.Refused) && strings.Contains(d.Failure.Text, "immutable"):
		return found(
			cause.ClusterInfoImmutable.ErrorIf(isBlocked).Stated(clusterInfoSubject))
	}
	return lacking("the outcome of the signer's write", d.Failure)
}

func signature(s *snapshot.Snapshot) outcome {
	switch info := s.Info.Value; {
	case len(info.Stale) > 0 && signerIsSuspect(s):
		return found(cause.SignatureStale.At(clusterInfoSubject, "token %s is right, but its signature is of an older "+
			"kubeconfig: cluster-info changed, and the signer has not signed it again", quote.List(info.Stale)))
	case len(info.Stale) > 0:
		return found(cause.SignatureInvalid.At(clusterInfoSubject, "the signature for token %s does not verify: the token's "+
			"secret is most likely wrong; else cluster-info changed and was not signed again, or this is another cluster",
			quote.List(info.Stale)))
	case len(info.Unsigned) > 0:
		return missingSignature(s)
	case info.Signed > 0:
		return saw("cluster-info has a valid signature for %d token(s)", info.Signed)
	case info.CAs == 0:
		return outcome{}
	case s.Given.AnyNode && s.Live.Failure != nil:
		return unsure("the token Secrets could not be listed")
	}
	return unsure("there is no token whose signature could be checked")
}

func missingSignature(s *snapshot.Snapshot) (o outcome) {
	info, c := s.Info.Value, cause.SignatureMissing
	message := "cluster-info has no signature for token " + quote.List(info.Unsigned)
	if info.Waited {
		message += ", and none came while we waited"
	}
	message += "; the signed token IDs are: " + quote.List(info.SignedIDs)
	switch {
	case s.Given.AnyNode || snapshot.Sound(s.Signing):
		left := "a write failed earlier, and the signer never retries; the controller manager runs without " +
			"bootstrapsigner, " +
			"or with --use-service-account-credentials=false; or it is restarting over and over"
		if !managerIsAlive(s) {
			left = "the controller manager is not running; " + left
		}
		o = found(cause.SignerNotSigning.At(snapshot.Manager,
			"the token is in order and nothing was seen to stop the signer. The causes left: %s", left))
	case s.Signing.OK() || s.Signing.Absent():
	case s.Session.Value.Accepted && s.Given.OneToken:
		message += ". The token authenticates, so it lacks the signing usage, it expired in the last ten seconds, or the " +
			"signer is not working: the controller manager is down, or RBAC or a webhook stops its write"
	case len(info.SignedIDs) == 0:
		message += ". Either no token is alive, or the signer is not working"
	default:
		message += ". This token has expired or is unknown, or the signer stopped after it signed those"
	}
	if s.Trust.Verified == "" {
		c = cause.SignatureMissingUnverified
	}
	return found(append(o.findings, c.At(clusterInfoSubject, "%s", message))...)
}
