// Package csr makes and reads CertificateSigningRequests for client certificates.
package csr

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/utils/ptr"
)

// New returns a request for a client certificate for a key in PEM. With no key, it makes one.
func New(subject pkix.Name, signer string, keyPEM []byte) (key []byte,
	request *certificatesv1.CertificateSigningRequest, err error) {
	if key = keyPEM; len(key) == 0 {
		if key, err = keyutil.MakeEllipticPrivateKeyPEM(); err != nil {
			return nil, nil, err
		}
	}
	private, err := keyutil.ParsePrivateKeyPEM(key)
	if err != nil {
		return nil, nil, ErrKey
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: subject}, private)
	if err != nil {
		return nil, nil, err
	}
	request = &certificatesv1.CertificateSigningRequest{
		TypeMeta: metav1.TypeMeta{
			APIVersion: certificatesv1.SchemeGroupVersion.String(), Kind: "CertificateSigningRequest",
		},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}), SignerName: signer,
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		},
	}
	request.Name = Name(request, 0)
	return key, request, nil
}

// ErrKey is the error of [New] for a key that it cannot read.
var ErrKey = errors.New("it holds no unencrypted RSA, ECDSA or Ed25519 private key in PEM")

// Name returns a digest of the key and of all that a request from [New] asks for, so that the same
// wish has the same name in every process. serial tells successive requests for one wish apart.
func Name(request *certificatesv1.CertificateSigningRequest, serial int) string {
	digest := sha256.New()
	digest.Write(Parse(request).RawTBSCertificateRequest) // the subject and the key, without the random signature
	spec := request.Spec
	_, _ = fmt.Fprintln(digest, spec.SignerName, spec.Usages, ptr.Deref(spec.ExpirationSeconds, 0), serial)
	return hex.EncodeToString(digest.Sum(nil)[:8])
}

// Parse returns what a request asks for, or nil.
func Parse(request *certificatesv1.CertificateSigningRequest) *x509.CertificateRequest {
	block, _ := pem.Decode(request.Spec.Request)
	if block == nil {
		return nil
	}
	parsed, _ := x509.ParseCertificateRequest(block.Bytes)
	return parsed
}

// Condition returns a request's condition of a type, or nil.
func Condition(request *certificatesv1.CertificateSigningRequest,
	kind certificatesv1.RequestConditionType) *certificatesv1.CertificateSigningRequestCondition {
	for i, c := range request.Status.Conditions {
		if c.Type == kind && c.Status != corev1.ConditionFalse {
			return &request.Status.Conditions[i]
		}
	}
	return nil
}

// ClientCertificate issues a client certificate in memory, for a key of its own.
func ClientCertificate(ca tls.Certificate, name string, now time.Time) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-5 * time.Minute), NotAfter: now.Add(5 * time.Minute),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, ca.Leaf, key.Public(), ca.PrivateKey)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
