package diagnose

import (
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/jws"
	"github.com/kubejoin/kubejoin/rbac"
)

func checkSignerPermissions(e *evidence, v *verdict) {
	// With shared credentials the identity is a guess, which signatures outrank.
	guessed := e.credentials() == rbac.ControllerManager && e.signed > 0
	r := e.reviews.signer
	for _, f := range r.value {
		_, commands, _ := strings.Cut(f.Fix, "\n")
		v.Add(severity(e.signerSuspect() || e.anyNode() && !guessed), f.Code, f.Subject, f.Message,
			"Grant the permission. "+thenWakeSigner+commands+"\n"+wakeSigner)
	}
	if r.err != nil {
		v.unread(stepSignature+"/rbac", "permissions", r.err)
	}
}

// signerIsKnownToFail reports whether a report has a cause that no wait would cure.
func (e *evidence) signerIsKnownToFail(report kubejoin.Report) bool {
	_, known := explanation(report, kubejoin.CodeSignatureMissing, func(c cause) bool {
		return c.step != stepToken && c.code != kubejoin.CodeSignerNotSigning // that one is only what is left
	})
	return known
}

func checkSignature(e *evidence, v *verdict) {
	// A fault of one token does not explain why another, sound one is unsigned.
	first, _ := explanation(v.Report(), kubejoin.CodeSignatureMissing, func(c cause) bool {
		return c.step != stepToken || !e.signerSuspect()
	})
	switch {
	case len(e.stale) > 0:
		e.wrongSignature(v, first)
	case len(e.unsigned) > 0:
		e.missingSignature(v, first)
	case e.signed > 0:
		v.Saw(stepSignature, "cluster-info has a valid signature for %d token(s)", e.signed)
	case e.anyNode() && e.admin.tokens.err != nil:
		v.Skip(stepSignature, "the token Secrets could not be listed")
	case e.content == nil:
		v.Skip(stepSignature, "cluster-info could not be read")
	default:
		v.Skip(stepSignature, "there is no token whose signature could be checked")
	}
}

func (e *evidence) wrongSignature(v *verdict, first kubejoin.Code) {
	code, fix := kubejoin.CodeSignatureInvalid, "Compare the token with the one that the cluster has. "+fixToken
	message := "the signature for token " + quote.List(e.stale) +
		" does not verify: the token's secret is most likely wrong; " +
		"else cluster-info changed and was not signed again, or this is another cluster"
	if e.signerSuspect() {
		code, fix = kubejoin.CodeSignatureStale, "Check that the controller manager runs. "+thenWakeSigner+wakeSigner
		message = "token " + quote.List(e.stale) + " is right, but its signature is of an older kubeconfig: " +
			"cluster-info changed, and the signer has not signed it again"
	}
	if first != "" && first != kubejoin.CodeTokenRejected {
		fix = fixFirst(first)
	}
	v.Error(code, clusterInfoSubject, message, fix)
}

func (e *evidence) missingSignature(v *verdict, first kubejoin.Code) {
	message := "cluster-info has no signature for token " + quote.List(e.unsigned)
	if e.waited >= time.Second {
		message += fmt.Sprintf(", and none came in %s", e.waited.Round(100*time.Millisecond))
	}
	signedIDs := jws.SignedIDs(e.clusterInfo())
	message += "; the signed token IDs are: " + quote.List(signedIDs)
	_, seen := e.admin.vouches(e.Join.Token, "")
	fix := askAdmin
	switch {
	case first != "":
		fix = fixFirst(first)
	case seen || e.anyNode():
		causes := "a write failed earlier, and the signer never retries; the controller manager runs without " +
			"bootstrapsigner, or with " +
			"--use-service-account-credentials=false; or it is restarting over and over"
		if _, alive := e.managerDown(); !alive {
			causes = "the controller manager is not running; " + causes
		}
		v.Error(kubejoin.CodeSignerNotSigning, managerName,
			"the token is in order and nothing was seen to stop the signer. The causes left: "+causes,
			"Change cluster-info, so that the bootstrap signer tries again. If no signature comes, read the controller "+
				"manager's log.\n"+wakeSigner)
		fix = fixFirst(kubejoin.CodeSignerNotSigning)
	case e.session.accepted && e.session.token.Equal(e.Join.Token):
		message += ". The token authenticates, so it lacks the signing usage, it expired in the last ten seconds, or the " +
			"signer is not working: " +
			"the controller manager is down, or RBAC or a webhook stops its write"
	default:
		if len(signedIDs) == 0 {
			message += ". Either no token is alive, or the signer is not working"
		} else {
			message += ". This token has expired or is unknown, or the signer stopped after it signed those"
		}
		if e.node.target == nil {
			fix = "The token was not sent, since nothing verifies this server. To find the cause from here, copy " +
				"/etc/kubernetes/pki/ca.crt from a " +
				"control-plane node and run the same command with --ca-file ca.crt added. Or, on a control-plane node:\n" +
				"kubejoin diagnose --kubeconfig /etc/kubernetes/admin.conf"
		}
	}
	v.Error(kubejoin.CodeSignatureMissing, clusterInfoSubject, message, fix)
}

func checkSignerAdmission(e *evidence, v *verdict) {
	const fix = "Bring the webhook back, or make it or the policy leave out the namespace kube-public. " +
		thenWakeSigner + wakeSigner
	const check = stepSignature + "/dry-run"
	d := e.admin.dryRun
	blocked := severity(e.anyNode() || e.signed == 0)
	names, strict := d.matching()
	switch {
	case !d.made:
	case d.refuser() != "":
		v.Add(blocked, kubejoin.CodeSignerBlockedByAdmission, clusterInfoSubject,
			fmt.Sprintf("%s stops the signer's write; a dry run as the signer got: %s", d.refuser(), why(d.err)), fix)
	case d.timedOut() && len(strict) > 0 && (e.signerSuspect() || e.anyNode()):
		v.Error(kubejoin.CodeSignerBlockedByAdmission, clusterInfoSubject, fmt.Sprintf(
			"a dry run of the signer's write got no answer in %s; these webhooks match it and fail closed: %s",
			d.took.Round(time.Second), quote.List(strict)), fix)
	case d.slow && len(names) > 0:
		v.Warn(kubejoin.CodeAdmissionSlow, clusterInfoSubject, fmt.Sprintf(
			"a dry run of the signer's write took at least %s, so each new token is signed late; these webhooks match it: %s",
			d.took.Round(100*time.Millisecond), quote.List(names)),
			"Bring the webhook back, or make it leave out the namespace kube-public.")
	case d.webhooks.err != nil:
		v.unread(check, "a dry run of the signer's write was slow, and the webhooks", d.webhooks.err)
	case d.err == nil, v.Report().Has(kubejoin.CodeClusterInfoFull):
	case apierrors.IsInvalid(d.err) && strings.Contains(d.err.Error(), "immutable"):
		v.Add(blocked, kubejoin.CodeSignerBlockedByAdmission, clusterInfoSubject,
			"cluster-info is marked immutable, so the signer cannot write to it",
			"Create cluster-info again with the same kubeconfig and without the immutable field.")
	case !v.Report().Has(kubejoin.CodeSignerForbidden):
		v.unread(check, "the outcome of the signer's write", d.err)
	}
}
