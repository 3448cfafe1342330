package diagnose

import (
	"fmt"
	"strings"
	"time"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/quote"
	"github.com/kubejoin/kubejoin/jws"
	"github.com/kubejoin/kubejoin/rbac"
)

func checkSignerRights(e *evidence, v *verdict) {
	if e.rights.signer == nil {
		return
	}
	// With shared credentials the identity is a guess, which signatures outrank.
	guessed := e.credentials() == rbac.ControllerManager && e.signed > 0
	for _, f := range e.rights.signer.Findings {
		v.Add(severity(e.signerSuspect() || e.gate() && !guessed), f.Code, f.Subject, f.Message,
			strings.Replace(f.Fix, "Grant it:", "Grant it, then wake the signer, which never retries:", 1)+"\n"+wakeSigner)
	}
	v.includeAs(stepSignature, kubejoin.Report{Skipped: e.rights.signer.Skipped})
}

func checkSignature(e *evidence, v *verdict) {
	if e.byFile() {
		return
	}
	explained := v.explainsSignature() || !e.signerSuspect() && v.blamesToken()
	switch {
	case len(e.stale) > 0:
		e.wrongSignature(v, explained)
	case len(e.unsigned) > 0:
		e.missingSignature(v, explained)
	case e.signed > 0:
	case e.content() == nil:
		v.Skip(stepSignature, "cluster-info could not be read")
	default:
		v.Skip(stepSignature, "there is no token whose signature could be checked")
	}
}

func (e *evidence) wrongSignature(v *verdict, explained bool) {
	code, fix := kubejoin.CodeSignatureInvalid, "Compare the token with the one that the cluster has. "+fixToken
	message := "the signature for token " + quote.List(e.stale) + " does not verify: the token's secret is most likely wrong; " +
		"else cluster-info changed and was not signed again, or this is another cluster"
	if e.signerSuspect() {
		code, fix = kubejoin.CodeSignatureStale, "Check that the controller manager runs, then wake the signer:\n"+wakeSigner
		message = "token " + quote.List(e.stale) + " is right, but its signature is of an older kubeconfig: cluster-info changed, and the signer has not signed it again"
	}
	if explained {
		fix = fixAbove
	}
	v.Error(code, clusterInfoSubject, message, fix)
}

func (e *evidence) missingSignature(v *verdict, explained bool) {
	message := "cluster-info has no signature for token " + quote.List(e.unsigned)
	if e.waited >= time.Second {
		message += fmt.Sprintf(", and none came in %s", e.waited.Round(100*time.Millisecond))
	}
	signedIDs := jws.SignedIDs(e.clusterInfo())
	message += "; the signed token IDs are: " + quote.List(signedIDs)
	_, seen := e.admin.vouches(e.Join.Token, "")
	fix := askAdmin
	switch {
	case explained:
		fix = fixAbove
	case seen || e.gate():
		causes := "a write failed earlier, and the signer never retries; the controller manager runs without bootstrapsigner, or with " +
			"--use-service-account-credentials=false; or it is restarting over and over"
		if _, alive := e.managerDown(); !alive {
			causes = "the controller manager is not running; " + causes
		}
		v.Error(kubejoin.CodeSignerNotSigning, managerName, "the token is in order and nothing was seen to stop the signer. The causes left: "+causes,
			"Wake the signer. If no signature comes, read the controller manager's log.\n"+wakeSigner)
		fix = fixAbove
	case e.session.accepted && e.session.token.Equal(e.Join.Token):
		message += ". The token authenticates, so it lacks the signing usage, it expired in the last ten seconds, or the signer is not working: " +
			"the controller manager is down, or RBAC or a webhook stops its write"
	default:
		if len(signedIDs) == 0 {
			message += ". Either no token is alive, or the signer is not working"
		} else {
			message += ". This token has expired or is unknown, or the signer stopped after it signed those"
		}
		if e.node.target == nil {
			fix = "The token was not sent, since nothing verifies this server. To find the cause from here, copy /etc/kubernetes/pki/ca.crt from a " +
				"control-plane node and run the same command with --ca-file ca.crt added. Or, on a control-plane node:\nkubejoin diagnose --kubeconfig /etc/kubernetes/admin.conf"
		}
	}
	v.Error(kubejoin.CodeSignatureMissing, clusterInfoSubject, message, fix)
}
