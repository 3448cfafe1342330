package diagnose

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/joinlog"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// inTheWay returns the files at which kubeadm's preflight stops.
func (e *evidence) inTheWay(f *host.Facts) []string {
	return slices.DeleteFunc(slices.Clone(f.Earlier.Files.Value), func(name string) bool {
		check := "FileAvailable-"
		if name == host.EtcdData {
			check = "DirAvailable-"
		}
		ofControlPlane := name == host.EtcdData || path.Dir(name) == host.Manifests
		checked := !ofControlPlane && (name != host.CACert || !e.Join.ControlPlane) || ofControlPlane && e.Join.ControlPlane
		return !checked || e.ignores(check+strings.ReplaceAll(name, "/", "-"))
	})
}

// moveAside returns the commands that clear the way for a new join, and destroy nothing.
func moveAside(names ...string) string {
	commands := "systemctl stop kubelet"
	for _, name := range names {
		commands += "\nmv --backup=numbered -T " + quote.Shell(name) + " " +
			quote.Shell(strings.Replace(name, host.Manifests+"/", "/etc/kubernetes/", 1)+".old")
	}
	return commands
}

func checkLeftovers(e *evidence, f *host.Facts, v *verdict) {
	files := e.inTheWay(f)
	if known(v, stepEarlierJoin, "kubeadm's folders", f.Earlier.Files) &&
		known(v, stepEarlierJoin, "the kubelet's certificate", f.Earlier.Certificate) {
		v.Saw(stepEarlierJoin, "nothing of one is in the way")
	}
	if len(files) == 0 {
		return
	}
	fix := "Move them aside, and join again:\n" + moveAside(files...)
	ofControlPlane := slices.ContainsFunc(f.Earlier.Files.Value, func(name string) bool {
		return name == host.EtcdData || path.Dir(name) == host.Manifests
	})
	switch unsure := f.Earlier.Running && !e.machine.own.made &&
		(f.Earlier.Certificate.Value != nil || f.Earlier.Certificate.Err != nil); {
	case ofControlPlane:
		fix = "This machine holds etcd data or control-plane manifests. Make sure that no cluster needs them and take a " +
			"backup, before you move these files aside."
	case unsure:
		fix = "A kubelet runs with them, and it could not be seen whether it is a working node. " +
			"If it is not, stop it and move these files aside."
	}
	v.Error(kubejoin.CodeLeftoverFiles, files[0],
		"kubeadm stops at these files of an earlier join: "+quote.List(files), fix)
}

// checkOwnCertificate judges a certificate that the kubelet would use in place of a new one.
func checkOwnCertificate(e *evidence, f *host.Facts, v *verdict) {
	own, subject := e.machine.own, quote.Text(f.Earlier.CertificateFile)
	name, registers := e.machine.certifiedName(e.Now()),
		strings.ToLower(f.Settings.Get("--hostname-override", e.Machine.Hostname()))
	aside := moveAside(path.Dir(f.Earlier.CertificateFile))
	if name == "" {
		return
	}
	issued := trust.Anchor{Roots: e.bundle()}.Issued([]*x509.Certificate{f.Earlier.Certificate.Value})
	switch {
	case own.made && isRejection(own.err) || !own.made && e.bundle() != nil && !issued:
		v.Error(kubejoin.CodeNodeCertificateRejected, subject, "the API server does not accept this certificate, which the "+
			"kubelet goes on using. kubeadm says that the node has joined, and no Node appears. Its issuer is "+
			quote.Value(f.Earlier.Certificate.Value.Issuer.CommonName)+
			": that of an earlier cluster, or a signing CA that is not in the API server's --client-ca-file",
			"If it is of an earlier cluster, move it aside and join again:\n"+aside)
	case name != registers && f.Settings.Get("--cloud-provider", "external") == "external":
		v.Error(kubejoin.CodeNodeNameMismatch, cmp.Or(f.Settings["--hostname-override"].Source, subject),
			fmt.Sprintf("the kubelet's certificate is for %s, and it registers as %s, which that certificate does not allow",
				quote.Value(name), quote.Value(registers)),
			"Move the certificate aside, so that the kubelet asks for a new one, and join again:\n"+aside)
	case own.made && !e.rehearsal.issued():
		judgeRegistration(v, own, "a dry run with the kubelet's certificate")
	}
}

// checkJournal looks for what could not be predicted, and else names the symptom.
func checkJournal(e *evidence, f *host.Facts, v *verdict) {
	explained := slices.ContainsFunc(v.Report().Findings, func(found kubejoin.Finding) bool {
		return found.Severity == kubejoin.Error && found.Code != kubejoin.CodeLeftoverFiles
	})
	if explained || !slices.Contains(f.Earlier.Files.Value, host.CACert) ||
		!known(v, stepEarlierJoin+"/journal", "the kubelet's journal", f.Earlier.Journal) {
		return
	}
	report, _ := joinlog.ExplainFiles(joinlog.File{
		Name: "journalctl -u kubelet", Content: strings.NewReader(f.Earlier.Journal.Value),
	})
	// What was checked above is as it is now, whatever the log says of the past.
	checked := []kubejoin.Code{
		kubejoin.CodeSwapEnabled, kubejoin.CodeRuntimeUnreachable, kubejoin.CodeRuntimeCRIUnavailable,
		kubejoin.CodeKubeletFlagInvalid,
		kubejoin.CodePortInUse, kubejoin.CodeTokenRejected, kubejoin.CodeProxyRefused, kubejoin.CodeNodeIPInvalid,
		kubejoin.CodeKernelSettingMissing, kubejoin.CodeNodeNameMismatch,
	}
	if !f.Earlier.Running { // these are a running kubelet's
		checked = append(checked, kubejoin.CodeNodeCertificateMissing, kubejoin.CodeNodeNotRegistered)
	}
	if len(report.Findings) > 0 && report.Err() != nil {
		if first := report.Findings[0]; !slices.Contains(checked, first.Code) {
			v.Include(kubejoin.Report{Findings: report.Findings[:1]})
		}
		return
	}
	if node := better(e.machine.node, e.objects.node); f.Earlier.Running && node.absent() &&
		f.Earlier.Certificate.Err == nil {
		code, message := kubejoin.CodeNodeNotRegistered, "the kubelet runs with a certificate, and its Node is not there. "+
			"Usual causes: it has only just started, or admission refuses the Node"
		if f.Earlier.Certificate.Value == nil {
			code, message = kubejoin.CodeNodeCertificateMissing, "the kubelet runs, and has no client certificate. "+
				"Usual causes: it has only just started, or its request is not approved or not signed"
		}
		v.Error(code, "this machine", message, "To tell them apart, run the same command again with --rehearse added.")
	}
}
