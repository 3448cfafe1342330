package clientcert

import (
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubejoin/kubejoin/internal/kube/kubeconfig"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Credential is a client certificate with its key. The key prints as a mask.
type Credential struct {
	Certificate *x509.Certificate
	// RequestName is that of the CertificateSigningRequest, for a caller who deletes it.
	RequestName string

	config func() *rest.Config // a function, so that no printing verb reaches the key
}

// RESTConfig returns the bootstrap configuration with this credential in the
// place of its own. CertData and KeyData are in PEM.
func (c *Credential) RESTConfig() *rest.Config {
	if c.config == nil {
		return &rest.Config{}
	}
	return c.config()
}

// Kubeconfig returns the same as a file's content, with the proxy. It holds the key: write it
// with mode 0600.
func (c *Credential) Kubeconfig() ([]byte, error) {
	config := c.RESTConfig()
	if c.config == nil {
		return nil, errors.New("clientcert: the credential is not from Obtain")
	}
	cluster := &clientcmdapi.Cluster{
		Server: config.Host, TLSServerName: config.ServerName, InsecureSkipTLSVerify: config.Insecure,
		CertificateAuthority: config.CAFile, CertificateAuthorityData: config.CAData,
		DisableCompression: config.DisableCompression,
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("clientcert: %w", quote.Error(err))
	}
	if cluster.ProxyURL, err = kubeconfig.ProxyURL(config.Proxy, server); err != nil {
		return nil, fmt.Errorf("clientcert: %w", err)
	}
	if err := kubeconfig.Inline(cluster, nil, ""); err != nil {
		return nil, fmt.Errorf("clientcert: %w", err)
	}
	user := &clientcmdapi.AuthInfo{ClientCertificateData: config.CertData, ClientKeyData: config.KeyData}
	return clientcmd.Write(kubeconfig.Named(c.Certificate.Subject.CommonName, cluster, user))
}

// String names the subject, and masks the key.
func (c Credential) String() string {
	if c.Certificate == nil {
		return ""
	}
	return "certificate of " + quote.Value(c.Certificate.Subject.CommonName) + " with key ****************"
}

// GoString returns the same as String, for %#v.
func (c Credential) GoString() string { return c.String() }

// LogValue logs the same as String.
func (c Credential) LogValue() slog.Value { return slog.StringValue(c.String()) }
