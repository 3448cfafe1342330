package checks

import (
	"cmp"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/joinlog"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

var earlierChecks = []check{
	{part: "certificate", needs: func(s *seen) needs { return needs{"the kubelet's certificate": s.Host.Value.Earlier.Certificate} },
		judge: ownCertificate},
	{part: "journal", when: func(s *seen) bool { return s.Host.Value.Earlier.Journal.Asked },
		needs: func(s *seen) needs { return needs{"the kubelet's journal": s.Host.Value.Earlier.Journal} }, judge: journal},
	{judge: leftovers},
}

// alreadyJoined reports whether the machine is a working node of this cluster.
func alreadyJoined(s *seen) bool {
	earlier, node := s.Host.Value.Earlier, s.OwnNode.Or(s.Node).Value
	switch {
	case !earlier.Running || !slices.Contains(earlier.Files.Value, host.KubeletConf):
		return false
	case earlier.Certificate.Failure.Is(fact.Forbidden): // without root, the Node's addresses must do
		return node.Ready == corev1.ConditionTrue && slices.ContainsFunc(node.Addresses, func(a string) bool { return isOwnAddress(s, a) })
	}
	return s.OwnNode.OK() && node.Ready != corev1.ConditionUnknown
}

func joined(*seen) outcome {
	return found(cause.NodeAlreadyJoined.At("this machine", "it is already a working node of this cluster, so kubeadm would refuse to join it again"))
}

func isOfControlPlane(name string) bool {
	return name == host.EtcdData || path.Dir(name) == host.Manifests
}

// inTheWay returns the files at which kubeadm's preflight stops.
func inTheWay(s *seen) []string {
	return slices.DeleteFunc(slices.Clone(s.Host.Value.Earlier.Files.Value), func(name string) bool {
		dashed := strings.ReplaceAll(name, "/", "-")
		return isOfControlPlane(name) && !s.Given.ControlPlane || name == host.CACert && s.Given.ControlPlane ||
			ignores(s, "FileAvailable-"+dashed) || ignores(s, "DirAvailable-"+dashed)
	})
}

// moveAside returns the commands that clear the way for a new join, and destroy nothing.
func moveAside(names ...string) string {
	commands := "systemctl stop kubelet"
	for _, name := range names {
		commands += "\nmv --backup=numbered -T " + quote.Shell(name) + " " + quote.Shell(name+".old")
	}
	return commands
}

func leftovers(s *seen) outcome {
	earlier, files := s.Host.Value.Earlier, inTheWay(s)
	fix := "Move them aside, and join again:\n" + moveAside(files...)
	switch {
	case len(files) == 0:
		return outcome{saw: "no file of one is in the way", lacks: needs{"kubeadm's folders": earlier.Files}}
	case slices.ContainsFunc(earlier.Files.Value, isOfControlPlane):
		fix = "This machine holds etcd data or control-plane manifests. Make sure that no cluster needs them, and take a backup."
	case earlier.Running && !s.Own.Asked && !earlier.Certificate.Absent():
		fix = "A kubelet runs with them, and it could not be seen whether it is a working node. If it is not, stop it and move these files aside."
	}
	return found(cause.LeftoverFiles.FixedBy(fix).At(files[0], "kubeadm stops at these files of an earlier join: %s", quote.List(files)))
}

// ownCertificate judges a certificate that the kubelet would use in place of a new one.
func ownCertificate(s *seen) outcome {
	m := s.Host.Value
	own, file := m.Earlier.Certificate.Value, m.Earlier.CertificateFile
	switch name := strings.ToLower(m.Settings.Get("--hostname-override", m.Hostname)); {
	case !s.Now.Before(own.Expires):
	case s.Own.Value.Failure.Is(fact.Rejected) || !s.Own.Asked && s.OwnIssued.OK() && !s.OwnIssued.Value:
		return found(cause.NodeCertificateRejected.FixedBy("If it is of an earlier cluster, move it aside and join again:\n"+
			moveAside(path.Dir(file))).At(quote.Text(file), "the API server does not accept this certificate, which the kubelet goes "+
			"on using. kubeadm says that the node has joined, and no Node appears. Its issuer is %s: that of an earlier cluster, "+
			"or a signing CA that is not in the API server's --client-ca-file", quote.Value(own.Issuer)))
	case own.Node != name && m.Settings.Get("--cloud-provider", "external") == "external":
		return found(cause.NodeNameMismatch.FixedBy("Move the certificate aside, so that the kubelet asks for a new one, and join "+
			"again:\n"+moveAside(path.Dir(file))).At(cmp.Or(m.Settings["--hostname-override"].Source, quote.Text(file)),
			"the kubelet's certificate is for %s, and it registers as %s, which that certificate does not allow",
			quote.Value(own.Node), quote.Value(name)))
	case s.Own.Asked && notIssued(s):
		return registers(s.Own.Value, "a dry run with the kubelet's certificate")
	}
	return outcome{}
}

// journal looks for what could not be predicted. What other checks see is as it is now, whatever a log says of the past.
func journal(s *seen) outcome {
	earlier := s.Host.Value.Earlier
	report, _ := joinlog.ExplainFiles(joinlog.File{Name: "journalctl -u kubelet", Content: strings.NewReader(earlier.Journal.Value)})
	seenNow := cause.Codes{
		kubejoin.CodeSwapEnabled, kubejoin.CodeRuntimeUnreachable, kubejoin.CodeRuntimeCRIUnavailable, kubejoin.CodePortInUse,
		kubejoin.CodeKubeletFlagInvalid, kubejoin.CodeTokenRejected, kubejoin.CodeProxyRefused, kubejoin.CodeNodeIPInvalid,
		kubejoin.CodeKernelSettingMissing, kubejoin.CodeNodeNameMismatch, kubejoin.CodeNodeCertificateMissing, kubejoin.CodeNodeNotRegistered,
	}
	switch {
	case report.Err() != nil && !slices.Contains(seenNow, report.Findings[0].Code):
		return found(cause.From(report.Findings[0])...)
	case !earlier.Running || !s.OwnNode.Or(s.Node).Absent():
		return outcome{}
	case earlier.Certificate.Absent():
		return found(cause.NodeCertificateMissing.At("this machine", "the kubelet runs, and has no client certificate. "+
			"Usual causes: it has only just started, or its request is not approved or not signed"))
	}
	return found(cause.NodeNotRegistered.At("this machine", "the kubelet runs with a certificate, and its Node is not there. "+
		"Usual causes: it has only just started, or admission refuses the Node"))
}
