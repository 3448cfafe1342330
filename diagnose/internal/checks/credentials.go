package checks

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// The checks of the kubelet's own client certificate.

func hasExpired(s *snapshot.Snapshot) bool {
	own := s.Host.Value.State.Certificate
	return own.OK() && !s.Now.Before(own.Value.Expires) && !s.Subject.Value.Failure.Has(kubejoin.CodeClockSkew)
}

// nodeCertificate judges the certificate of a machine that has joined.
func nodeCertificate(s *snapshot.Snapshot) outcome {
	kubelet := s.Host.Value.State
	own := kubelet.Certificate
	switch {
	case hasExpired(s) && !kubelet.Joining:
		return found(cause.NodeCertificateExpired.With(cause.NodeName, quote.Text(own.Value.Node)).At(fileOfCertificate(s),
			"the kubelet's client certificate expired at %s, by this machine's clock", stamp(own.Value.Expires)))
	case own.OK() && s.Subject.Value.Node.Failure.Is(fact.Rejected):
		return found(rejectedCertificate(kubelet))
	case isMisnamed(s):
		hasRestartedSince := !isReady(s) || isSilent(s) // a kubelet keeps its name until it starts again
		c := cause.NodeRenamed.With(cause.NodeName, quote.Text(own.Value.Node)).ErrorIf(hasRestartedSince)
		return found(misnamed(s.Host.Value, c))
	}
	return outcome{}
}

// fileOfCertificate returns the file that holds the certificate which the kubelet uses.
func fileOfCertificate(s *snapshot.Snapshot) string {
	machine := s.Host.Value
	if machine.State.UsesFixed {
		return quote.Text(machine.Kubeconfig())
	}
	return quote.Text(machine.State.CertificateFile)
}

// renewal finds what will stop a node when a certificate expires, or has stopped it beside a valid one.
func renewal(s *snapshot.Snapshot) outcome {
	machine := s.Host.Value
	kubelet := machine.State
	own, fixed := kubelet.Certificate.Value, kubelet.Fixed.Value
	settingsAreKnown := machine.Unit.OK() && !machine.Unit.Value.Wrapped && machine.Settings["kind"].Value != ""
	lastRenewal := own.Expires.Add(-own.Expires.Sub(own.Issued) / 20) // the kubelet renews by nine tenths of the lifetime
	switch {
	case !kubelet.Certificate.OK() || hasExpired(s) || kubelet.Joining:
	case kubelet.Fixed.OK() && !kubelet.UsesFixed:
		hasStopped := s.Now.After(fixed.Expires) && !isRunning(kubelet)
		return found(cause.KubeconfigHoldsCertificate.ErrorIf(hasStopped).At(quote.Text(machine.Kubeconfig()),
			"it holds a certificate with which the kubelet does not start after %s, though the one in %s is valid until %s",
			stamp(fixed.Expires), quote.Text(kubelet.CertificateFile), stamp(own.Expires)))
	case settingsAreKnown && !machine.Settings.Bool("rotateCertificates", false):
		return found(cause.RotationOff.At(fileOfCertificate(s), "rotateCertificates is off, so the node stops working at %s",
			stamp(own.Expires)))
	case !own.Issued.IsZero() && s.Now.After(lastRenewal) && kubelet.Age > startUp:
		return found(cause.RenewalOverdue.At(fileOfCertificate(s), "%s, and the node stops working at %s",
			cause.RenewalOverdue.Means, stamp(own.Expires)))
	}
	return outcome{}
}

// leftCertificate judges a certificate of an earlier join, which the kubelet would use in place of a new one.
func leftCertificate(s *snapshot.Snapshot) outcome {
	kubelet := s.Host.Value.State
	isOfOtherCA := !s.Own.Asked && s.OwnIssued.OK() && !s.OwnIssued.Value
	switch {
	case !s.Now.Before(kubelet.Certificate.Value.Expires): // the kubelet asks for a new one
		return outcome{}
	case s.Own.Value.Failure.Is(fact.Rejected) || isOfOtherCA:
		return found(rejectedCertificate(kubelet))
	case isMisnamed(s):
		return found(misnamed(s.Host.Value, cause.CertificateOfOtherName.With(cause.File, path.Dir(kubelet.CertificateFile))))
	case s.Own.Asked && notIssued(s):
		return registers(s.Own.Value, "a dry run with the kubelet's certificate")
	}
	return outcome{}
}

// isMisnamed reports whether the kubelet's certificate is for another name than the one that it takes.
// That name is not known if a cloud provider gives it, or a script starts the kubelet.
func isMisnamed(s *snapshot.Snapshot) bool {
	machine := s.Host.Value
	own := machine.State.Certificate
	flagsAreKnown := toJoin(s) || machine.Unit.OK() && !machine.Unit.Value.Wrapped
	nameIsKnown := flagsAreKnown && machine.Settings.Get("--cloud-provider", "external") == "external"
	return own.OK() && nameIsKnown && own.Value.Node != machine.NodeName()
}

func misnamed(machine host.Facts, c cause.Cause) finding {
	subject := cmp.Or(machine.Settings["--hostname-override"].Source, quote.Text(machine.State.CertificateFile))
	return c.At(
		subject,
		"the kubelet's certificate is for %s, and it registers as %s, which that certificate does not allow",
		quote.Value(machine.State.Certificate.Value.Node),
		quote.Value(machine.NodeName()),
	)
}

func rejectedCertificate(kubelet host.KubeletState) finding {
	file := kubelet.CertificateFile
	if kubelet.UsesFixed {
		return cause.NodeCertificateExpired.With(cause.NodeName, quote.Text(kubelet.Certificate.Value.Node)).At(
			"the kubelet's kubeconfig", "the API server does not accept the certificate in it, whose issuer is %s",
			quote.Value(kubelet.Certificate.Value.Issuer))
	}
	return cause.CertificateOfOtherCluster.With(cause.File, path.Dir(file)).At(quote.Text(file),
		"the API server does not accept this certificate, which the kubelet goes on using. kubeadm says that the node "+
			"has joined, and no Node appears. Its issuer is %s: that of an earlier cluster, or a signing CA that is not "+
			"in the API server's --client-ca-file", quote.Value(kubelet.Certificate.Value.Issuer))
}

// controlPlaneCertificates finds the certificates of a control plane that has not been upgraded for
// a year. Its components then say only that they time out.
func controlPlaneCertificates(s *snapshot.Snapshot) outcome {
	ends := s.Host.Value.State.Expiries
	for _, file := range slices.Sorted(maps.Keys(ends)) {
		if s.Now.After(ends[file]) {
			return found(cause.ServingCertExpired.ErrorIf(!isReady(s)).At(quote.Text(file),
				"this certificate of the control plane expired at %s, by this machine's clock", stamp(ends[file])))
		}
	}
	return outcome{}
}
