// Package pki issues the certificates of test clusters.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/kubejoin/kubejoin/internal/conn/trust"
)

// Year is how long certificates are valid before and after their making, so
// that a test can move its clock.
const Year = 365 * 24 * time.Hour

// Authority is a CA with its key.
type Authority struct {
	Certificate *x509.Certificate
	Key         crypto.Signer
}

// New returns a self-signed CA.
func New(name string, now time.Time) *Authority { return (*Authority)(nil).Intermediate(name, now) }

// Intermediate returns a CA that a has issued.
func (a *Authority) Intermediate(name string, now time.Time) *Authority {
	return a.issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-Year), NotAfter: now.Add(10 * Year),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

// PEM returns the CA's certificate.
func (a *Authority) PEM() []byte { return trust.PEM([]*x509.Certificate{a.Certificate}) }

// Serving returns a certificate for the loopback addresses that is valid for
// the two years up to notAfter. It does not name localhost.
func (a *Authority) Serving(notAfter time.Time) tls.Certificate {
	leaf := a.issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "kube-apiserver"}, NotBefore: notAfter.Add(-2 * Year), NotAfter: notAfter,
		DNSNames: []string{"kubernetes"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	return tls.Certificate{Certificate: [][]byte{leaf.Certificate.Raw}, PrivateKey: leaf.Key, Leaf: leaf.Certificate}
}

// issue signs with a's key, or with the new one if a is nil. With the templates
// above, only a broken source of randomness can make it fail.
func (a *Authority) issue(template *x509.Certificate) *Authority {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	if a == nil {
		a = &Authority{template, key}
	}
	der := must(x509.CreateCertificate(rand.Reader, template, a.Certificate, key.Public(), a.Key))
	return &Authority{must(x509.ParseCertificate(der)), key}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Errorf("issuing a test certificate: %w", err))
	}
	return value
}

// KeyPEM returns the CA's key.
func (a *Authority) KeyPEM() []byte { return must(keyutil.MarshalPrivateKeyToPEM(a.Key)) }

// Sign issues a client certificate in PEM.
func (a *Authority) Sign(request *x509.CertificateRequest, now time.Time, lifetime time.Duration) ([]byte, error) {
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		RawSubject: request.RawSubject, NotBefore: now.Add(-5 * time.Minute), NotAfter: now.Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, a.Certificate, request.PublicKey, a.Key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), err
}
