package checks

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/rbac"
	"github.com/kubejoin/kubejoin/token"
)

const clusterInfoSubject = "ConfigMap kube-public/cluster-info"

func byToken(s *snapshot.Snapshot) bool { return !s.Given.ByFile }

var clusterInfoChecks = []check{{judge: clusterInfo}, {part: "content", when: byToken, judge: clusterInfoContent}}

func clusterInfo(s *snapshot.Snapshot) outcome {
	failure := s.Endpoint.Value.Failure
	switch isRead := s.Endpoint.Value.Status != 0 && failure == nil; {
	case failure.Has(kubejoin.CodeAnonymousAuthDisabled, kubejoin.CodeClusterInfoMissing):
		return found(failed(clusterInfoSubject, failure))
	case snapshot.Denied(s.Reviews.Anonymous) && !isRead:
		return found(cause.Adopt(s.Reviews.Anonymous.Value...)...)
	case failure.Has(kubejoin.CodeClusterInfoForbidden):
		c := cause.ClusterInfoToBeGranted.With(cause.Advice, grant(rbac.Discovery()))
		return found(c.At(clusterInfoSubject, "%s", failure.Text))
	case !isRead:
		return outcome{}
	case s.Changed.Value:
		return found(cause.ClusterInfoChanged.At(clusterInfoSubject,
			"the verified server returned another kubeconfig than the first read did"))
	case s.Changed.Failure != nil:
		return lacking("cluster-info, from the verified server,", s.Changed.Failure)
	case s.Given.ByFile:
		return saw("the server answers a request for it, which is all that file discovery needs")
	}
	return saw("an anonymous client can read it")
}

// isFull reports whether cluster-info cannot take another signature. The signer writes
// all at once, so none is added when they do not all fit.
func isFull(s *snapshot.Snapshot) bool {
	const signature = 85 // bytes
	info := s.Info.Value
	wanted := max(info.Size+2*signature, info.KubeconfigSize+signature*len(s.Live.Value[token.Signing]))
	return wanted > corev1.MaxSecretSize || info.Size > corev1.MaxSecretSize/100*95 && signerIsSuspect(s)
}

func clusterInfoContent(s *snapshot.Snapshot) outcome {
	switch info := s.Info.Value; {
	case s.Admin.Answer.Failure.Has(kubejoin.CodeClusterInfoMissing) &&
		!s.Endpoint.Value.Failure.Has(kubejoin.CodeClusterInfoMissing):
		return found(failed(clusterInfoSubject, s.Admin.Answer.Failure))
	case info.Flaw != "":
		return found(cause.ClusterInfoMalformed.At(clusterInfoSubject, "%s", info.Flaw))
	case isFull(s):
		return found(cause.ClusterInfoFull.ErrorIf(info.Signed == 0 || s.Given.AnyNode).At(clusterInfoSubject,
			"it holds %d signatures in %d bytes, and the signer needs more than the 1 MiB that a ConfigMap can hold. "+
				"No new token is signed", len(info.SignedIDs), info.Size))
	}
	return outcome{}
}

var identityChecks = []check{
	{judge: servingCertificate},
	{part: "pins", when: func(s *snapshot.Snapshot) bool { return s.Endpoint.Value.Certificate.Asked }, judge: pins},
}

// isNotVerified reports whether kubeadm, with CA verification off, verifies only the advertised address.
func isNotVerified(s *snapshot.Snapshot) bool {
	return s.Endpoint.Value.Certificate.Failure.Has(kubejoin.CodeServingCertNameMismatch) && !s.Given.Pinned &&
		s.Advertised.Asked && s.Advertised.Value.Address != s.Endpoint.Value.Address
}

func servingCertificate(s *snapshot.Snapshot) outcome {
	p := s.Endpoint.Value
	switch failure := p.Certificate.Failure; {
	case s.Given.ByFile && p.Failure != nil && !unreached(p.Failure) &&
		!p.Failure.Has(kubejoin.CodeClusterInfoMissing, kubejoin.CodeAnonymousAuthDisabled):
		return found(failed(p.Address, p.Failure))
	case !p.Certificate.Asked:
		return outcome{}
	case s.Given.ByFile:
		return saw("the CA of the discovery file verifies the server")
	case failure.Is(fact.Unseen):
		return unsure("%s", failure.Text)
	case failure != nil && !isNotVerified(s):
		return found(failed(p.Address, failure))
	case s.Trust.Verified == "":
		return outcome{}
	}
	return saw("a trusted CA issued the serving certificate of %s", s.Trust.Verified)
}

func pins(s *snapshot.Snapshot) outcome {
	switch trust, address := s.Trust, s.Endpoint.Value.Address; {
	case s.Given.CA && !trust.ByGiven:
		return found(cause.CAPinMismatch.At(address, "the CA that was given did not issue the serving certificate"))
	case s.Given.ByFile || s.Info.Value.CAs == 0:
	case !s.Given.Pinned && trust.Verified == "":
		return unsure("there is no CA hash, CA file or valid signature to verify the server with")
	case s.Given.Pinned && trust.Pinned == 0:
		return found(cause.CAPinMismatch.At(address,
			"--discovery-token-ca-cert-hash matches none of the %d CA certificate(s) in cluster-info", s.Info.Value.CAs))
	case s.Given.Pinned && !trust.ByPinned && trust.ByBundle:
		return found(
			cause.CAPinNotIssuer.At(address, "the CA of --discovery-token-ca-cert-hash is in cluster-info, but another "+
				"CA there issued the serving certificate; kubeadm goes on, and kubejoin's discovery stops"))
	}
	return outcome{}
}
