package checks

import (
	"strconv"
	"time"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/token"
)

var tokenChecks = []check{
	{
		part: "secret", with: cause.WithAdmin, when: func(s *snapshot.Snapshot) bool { return s.Given.AnyNode },
		needs: func(s *snapshot.Snapshot) needs { return needs{"the list of token Secrets": s.Live} },
		judge: func(*snapshot.Snapshot) outcome { return outcome{} },
	},
	{part: "secret", when: func(s *snapshot.Snapshot) bool { return s.Signing.Asked },
		needs: func(s *snapshot.Snapshot) needs { return needs{"the token's Secret": s.Signing} },
		judge: func(s *snapshot.Snapshot) outcome { return tokenSecret(s, s.Signing) }},
	{part: "secret", when: func(s *snapshot.Snapshot) bool { return s.Authenticating.Asked },
		needs: func(s *snapshot.Snapshot) needs { return needs{"the token's Secret": s.Authenticating} },
		judge: func(s *snapshot.Snapshot) outcome { return tokenSecret(s, s.Authenticating) }},
	{judge: authentication},
}

func tokenSecret(s *snapshot.Snapshot, f fact.Fact[snapshot.Secret]) outcome {
	secret, subject := f.Value, "token "+f.Value.ID
	switch left := secret.Expires.Sub(s.Now); {
	case f.Absent():
		message := "the cluster has no Secret for this token: it expired and was removed, was deleted, or was never made here"
		if s.Live.OK() {
			message += "; the live tokens are: " + quote.List(s.Live.Value[token.Signing])
		}
		return found(cause.TokenDriftedOrGone.At(subject, "%s", message))
	case secret.Differs:
		return found(cause.TokenSecretWrong.At(subject,
			"the cluster has this token ID with another secret: it was mistyped, or the token was made again"))
	case secret.IsPlaceholder:
		return found(cause.TokenUsageMissing.At(subject,
			"it is the placeholder with which kubeadm times out the uploaded certificates, and is not meant for joining"))
	case left > 0 && left < time.Minute:
		return found(append(cause.Adopt(secret.Flaws...), cause.TokenExpiresSoon.At(subject,
			"it expires at %s, which may be too soon for a join", stamp(secret.Expires)))...)
	}
	return found(cause.Adopt(secret.Flaws...)...)
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

const tokenAuthFlag = "enable-bootstrap-token-auth"

// isOff reports whether a boolean argument is false, or else absent and off by default.
func isOff(args dualstack.Args, name string, byDefault bool) bool {
	value, given := args.Get(name)
	on, err := strconv.ParseBool(value)
	return !given && byDefault || err == nil && !on
}

// authentication says whether the API server accepts the token, or the credentials of a discovery file.
func authentication(s *snapshot.Snapshot) outcome {
	session := s.Session.Value
	isRejected := !session.Accepted && session.Rejections > 0
	isSound := snapshot.Sound(s.Authenticating) || s.Given.AnyNode
	pod, isOffInPod := serverWithoutTokenAuth(s)
	switch {
	case session.Accepted && session.TokenID == "":
		return saw("the API server accepts the discovery file's credentials")
	case isRejected && session.TokenID == "":
		return found(cause.KubeconfigRejected.At("discovery file", "the API server rejects its credentials"))
	case session.Accepted:
		return saw("the API server accepts token %s", session.TokenID)
	case isOffInPod && (isSound || !isRejected):
		return tokenAuthDisabled("as seen in the Pod " + quote.Value(pod.Name))
	case !isRejected:
		return outcome{lacks: needs{"the token's identity": s.Session}}
	}
	return rejectedToken(s, isSound)
}

func serverWithoutTokenAuth(s *snapshot.Snapshot) (snapshot.Pod, bool) {
	for _, pod := range s.Admin.PodsOf(snapshot.APIServer) {
		if len(pod.Args) > 0 && isOff(pod.Args, tokenAuthFlag, true) {
			return pod, true
		}
	}
	return snapshot.Pod{}, false
}

func tokenAuthDisabled(evidence string) outcome {
	return found(cause.TokenAuthDisabled.At(snapshot.APIServer, "--%s is off, %s, so every bootstrap token is rejected",
		tokenAuthFlag, evidence))
}

// rejectedToken says why a token is rejected. isSound says that its Secret is in order.
func rejectedToken(s *snapshot.Snapshot, isSound bool) outcome {
	subject := "token " + s.Session.Value.TokenID
	seesPods := len(s.Admin.PodsOf(snapshot.APIServer)) > 0
	switch {
	case isSound && !seesPods && isOff(s.Cluster.Value.Network.APIServerArgs, tokenAuthFlag, false):
		return tokenAuthDisabled("as seen in kubeadm-config")
	case isSound:
		return tokenAuthDisabled("as is inferred and not seen, since the Secret of " + subject + " is in order")
	case s.Info.Value.Signed > 0 && s.Given.OneToken:
		return found(cause.SignedTokenRejected.At(subject,
			"the API server rejects the token, though cluster-info is signed for it: it has expired, lacks the "+
				"authentication usage or has an invalid group, or the API server runs without --%s", tokenAuthFlag))
	}
	return found(cause.TokenRejected.At(subject,
		"the API server rejects the token: it has expired, was deleted, is mistyped or is another cluster's; "+
			"less likely, it lacks the authentication usage, or token authentication is off"))
}
