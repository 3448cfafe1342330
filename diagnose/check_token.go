package diagnose

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/kube/certkey"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/token"
)

func checkTokenSecrets(e *evidence, v *verdict) {
	discovery, bootstrap := e.Join.Token, e.Join.BootstrapToken()
	switch {
	case e.anyNode() && e.admin.tokens.err != nil:
		v.unread(stepToken+"/secret", "the list of token Secrets", e.admin.tokens.err)
	case e.TokenID != "" && discovery.IsZero(): // its Secret is absent or malformed
		e.checkSecret(v, e.TokenID, discovery, token.Signing, token.Authentication)
	case e.byFile() || discovery.IsZero():
		e.checkSecret(v, bootstrap.ID(), bootstrap, token.Authentication)
	case discovery.Equal(bootstrap):
		e.checkSecret(v, discovery.ID(), discovery, token.Signing, token.Authentication)
	default:
		e.checkSecret(v, discovery.ID(), discovery, token.Signing)
		e.checkSecret(v, bootstrap.ID(), bootstrap, token.Authentication)
	}
}

func (e *evidence) checkSecret(v *verdict, id string, t token.Token, needed ...token.Usage) {
	secret, subject := e.admin.secrets[id], "token "+id
	switch {
	case !secret.made:
	case secret.absent():
		var ids []string
		for _, spec := range e.admin.live(needed[0]) {
			ids = append(ids, spec.Token.ID())
		}
		message := "the cluster has no Secret for this token: it expired and was removed, was deleted, or was never made here"
		if e.admin.tokens.ok() {
			message += "; the live tokens are: " + quote.List(ids)
		}
		v.Error(kubejoin.CodeTokenNotFound, subject, message,
			"If a controller keeps another token alive for this node, the two have drifted apart. "+fixToken)
	case !secret.ok():
		v.unread(stepToken+"/secret", "the token's Secret", secret.err)
	default:
		spec, err := token.FromSecret(secret.value)
		if err == nil && !spec.Token.Equal(t) {
			v.Error(kubejoin.CodeTokenSecretWrong, subject,
				"the cluster has this token ID with another secret: it was mistyped, or the token was made again", fixToken)
			return
		}
		if err == nil && len(spec.Usages) == 0 && strings.Contains(spec.Description, certkey.SecretName) {
			v.Error(kubejoin.CodeTokenUsageMissing, subject,
				"it is the placeholder with which kubeadm times out the uploaded certificates, and is not meant for joining",
				"Use another token. On a control-plane node:\n"+newToken)
			return
		}
		v.Include(token.Check(secret.value, e.admin.now, needed...))
		if left := spec.Expires.Sub(e.admin.now); left > 0 && left < time.Minute {
			v.Warn(kubejoin.CodeTokenExpiresSoon, subject,
				fmt.Sprintf("it expires in %s, which may be too soon for a join", left.Round(time.Second)), fixToken)
		}
	}
}

func (v *verdict) blamesToken() bool {
	return v.failed(kubejoin.CodeTokenNotFound, kubejoin.CodeTokenExpired, kubejoin.CodeTokenMalformed,
		kubejoin.CodeTokenSecretWrong,
		kubejoin.CodeTokenUsageMissing, kubejoin.CodeTokenRejected)
}

const tokenAuthFlag = "enable-bootstrap-token-auth"

// tokenAuthOff says where the API server is seen to lack the flag, if anywhere.
func (e *evidence) tokenAuthOff() (where string, running bool) {
	isOff := func(value string, given bool) bool {
		on, err := strconv.ParseBool(value)
		return !given || err == nil && !on
	}
	pods := e.admin.podsOf(apiServerName)
	if i := slices.IndexFunc(pods, func(p componentPod) bool {
		return len(p.args) > 0 && isOff(p.args.Get(tokenAuthFlag))
	}); i >= 0 {
		return "the Pod " + quote.Value(pods[i].Name), true
	}
	if len(pods) == 0 {
		if value, given := e.objects.network.APIServerArgs.Get(tokenAuthFlag); given && isOff(value, true) {
			return "kubeadm-config", false
		}
	}
	return "", false
}

func checkTokenAuthentication(e *evidence, v *verdict) {
	const fix = "Set --" + tokenAuthFlag + "=true in " + manifests +
		"kube-apiserver.yaml on each control-plane node, and in kubeadm-config if it is off there."
	s := e.session
	sound, _ := e.admin.vouches(s.token, token.Authentication)
	where, running := e.tokenAuthOff()
	switch {
	case s.accepted && s.token.IsZero():
		v.Saw(stepToken, "the API server accepts the discovery file's credentials")
	case s.rejected && s.token.IsZero():
		v.Error(kubejoin.CodeKubeconfigRejected, "discovery file", "the API server rejects its credentials",
			fixFor(kubejoin.CodeKubeconfigRejected))
	case s.accepted:
		v.Saw(stepToken, "the API server accepts token %s", s.token.ID())
	case where != "" && (s.rejected && (sound || e.anyNode()) || running && !s.rejected):
		v.Error(kubejoin.CodeTokenAuthDisabled, apiServerName,
			"--"+tokenAuthFlag+" is off, as seen in "+where+", so every bootstrap token is rejected", fix)
	case s.err != nil:
		v.unread(stepToken, "the token's identity", s.err)
	case !s.rejected:
		v.Skip(stepToken, "%s", s.unknown)
	case sound || e.anyNode():
		v.Error(kubejoin.CodeTokenAuthDisabled, apiServerName, fmt.Sprintf(
			"the Secret of token %s is in order, yet the API server rejects it; that --%s is off is inferred, not seen",
			s.token.ID(), tokenAuthFlag), fix)
	case v.blamesToken():
	case len(e.stale) > 0 && s.token.Equal(e.Join.Token):
		v.Error(kubejoin.CodeTokenRejected, "token "+s.token.ID(), "the API server rejects the token",
			fixFirst(kubejoin.CodeSignatureInvalid))
	case e.signed > 0 && s.token.Equal(e.Join.Token):
		v.Error(kubejoin.CodeTokenRejected, "token "+s.token.ID(),
			"the API server rejects the token, though cluster-info is signed for it: it has expired, "+
				"lacks the authentication usage or has an invalid group, or the API server runs without --"+tokenAuthFlag,
			askAdmin+" Or try a new token:\n"+newToken)
	default:
		v.Error(kubejoin.CodeTokenRejected, "token "+s.token.ID(),
			"the API server rejects the token: it has expired, was deleted, is mistyped or is "+
				"another cluster's; less likely, it lacks the authentication usage, or token authentication is off", fixToken)
	}
}
