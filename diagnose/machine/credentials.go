package machine

import (
	"crypto/tls"
	"path"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubeconfig"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// readCredentials finds the client certificate that the kubelet uses. With rotation on, that is the
// rotated file if it is there, whatever the kubeconfig names.
func (x *examination) readCredentials() {
	f, state := &x.facts, &x.facts.State
	state.CertificateFile = path.Join(f.Settings.Get("--cert-dir", "/var/lib/kubelet/pki"), "kubelet-client-current.pem")
	pem, err := x.read(state.CertificateFile)
	state.Certificate = fact.Of(host.Certificate{}, err)
	if err == nil {
		state.Certificate = certificateIn(pem, state.CertificateFile)
	}
	if fixed := x.fixedCertificate(); fixed != "" {
		state.Fixed = certificateIn(fixed, f.Kubeconfig())
		state.UsesFixed = state.Certificate.Absent() || !f.Settings.Bool("rotateCertificates", false)
		if state.UsesFixed {
			state.Certificate, pem = state.Fixed, fixed
		}
	}
	if state.Certificate.OK() {
		f.Access.CertificatePEM = func() []byte { return []byte(pem) }
	}
	f.Access.Kubeconfig = x.openKubeconfig
}

func certificateIn(pem, file string) fact.Fact[host.Certificate] {
	pair, err := tls.X509KeyPair([]byte(pem), []byte(pem))
	if err != nil {
		return fact.Without[host.Certificate]("%s holds no certificate with its key", quote.Text(file))
	}
	return fact.Known(host.Certificate{
		Node: strings.TrimPrefix(pair.Leaf.Subject.CommonName, "system:node:"), Issuer: pair.Leaf.Issuer.CommonName,
		Issued: pair.Leaf.NotBefore, Expires: pair.Leaf.NotAfter,
	})
}

// fixedCertificate returns the certificate and the key of the kubelet's kubeconfig, unless that names the rotated file.
// Before a join it does not count, since kubeadm refuses a kubeconfig that is there.
func (x *examination) fixedCertificate() string {
	text, _ := x.read(x.facts.Kubeconfig())
	config, err := kubeconfig.Load([]byte(text))
	if err != nil || x.predicts() || config.Contexts[config.CurrentContext] == nil {
		return ""
	}
	user := config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo]
	switch {
	case user == nil:
		return ""
	case len(user.ClientCertificateData) > 0:
		return string(user.ClientCertificateData) + "\n" + string(user.ClientKeyData)
	case !path.IsAbs(user.ClientCertificate),
		path.Base(user.ClientCertificate) == path.Base(x.facts.State.CertificateFile):
		return ""
	}
	certificate, _ := x.read(user.ClientCertificate)
	key, _ := x.read(user.ClientKey)
	return strings.TrimSpace(certificate + "\n" + key)
}

// openKubeconfig returns the kubelet's own or, until it has a certificate, the one that it bootstraps with.
func (x *examination) openKubeconfig() (*rest.Config, error) {
	f := &x.facts
	own, err := kubeconfig.Open(f.Kubeconfig(), "")
	if err != nil || f.State.Certificate.Absent() && len(own.CertData) == 0 {
		if bootstrap, err := kubeconfig.Open(f.Settings.Get("--bootstrap-kubeconfig", host.BootstrapConf), ""); err == nil {
			return bootstrap, nil
		}
	}
	if err == nil && f.State.Fixed.Asked && f.Access.CertificatePEM != nil {
		own.CertFile, own.KeyFile = "", ""
		own.CertData, own.KeyData = f.Access.CertificatePEM(), f.Access.CertificatePEM()
	}
	return own, err
}
