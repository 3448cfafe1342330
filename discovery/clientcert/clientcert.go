// Package clientcert turns a bootstrap credential into a client certificate, as
// a kubelet does after discovery.
//
//	bootstrap, err := result.RESTConfig(token)
//	credential, err := clientcert.Obtain(ctx, bootstrap, clientcert.ForNode("worker-1"))
//
// The key is made in memory, unless [Request.KeyPEM] gives one, and leaves only through
// [Credential]. No clientset is linked.
package clientcert

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/kube/csr"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Request describes the certificate to ask for.
type Request struct {
	// Subject's common name becomes the user, and its organizations the groups.
	Subject pkix.Name
	// SignerName is such as kubernetes.io/kube-apiserver-client.
	SignerName string
	// Lifetime is at least ten minutes. Zero leaves it to the signer.
	Lifetime time.Duration
	// Usages are digital signature and client auth, if none are given.
	Usages []certificatesv1.KeyUsage
	// NamePrefix begins the name of the CertificateSigningRequest, which ends in a
	// digest of the key. Empty is "csr-". Labels are that object's.
	NamePrefix string
	Labels     map[string]string
	// KeyPEM is a private key that the caller has stored. A call with the same key and the same
	// fields above finds the earlier call's request, so a program that restarts does not ask
	// twice. Empty means a new ECDSA P-256 key.
	KeyPEM []byte

	// Timeout bounds the whole call. Zero is five minutes, as in kubeadm.
	Timeout time.Duration
	// RequestTimeout bounds one request. Zero is ten seconds.
	RequestTimeout time.Duration
	// Logger, if set, gets a line whenever the reason for waiting changes.
	Logger *slog.Logger
}

// String describes the request, and leaves the key out.
func (r Request) String() string {
	return fmt.Sprintf("request for %s from %s", quote.Value(r.Subject.String()), quote.Value(r.SignerName))
}

// GoString returns the same as String, for %#v.
func (r Request) GoString() string { return r.String() }

// LogValue logs the same as String.
func (r Request) LogValue() slog.Value { return slog.StringValue(r.String()) }

// ForNode returns the request of a kubelet, which Kubernetes approves by itself
// for a token in the right group.
func ForNode(name string) Request {
	return Request{
		Subject:    pkix.Name{CommonName: "system:node:" + strings.ToLower(name), Organization: []string{"system:nodes"}},
		SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName,
	}
}

// Reason says why no certificate came.
type Reason string

// The reasons.
const (
	// Unreachable: the last request got no answer that could be used.
	Unreachable Reason = "unreachable"
	// Unauthorized: the API server rejects the bootstrap credential.
	Unauthorized Reason = "unauthorized"
	// Forbidden: the credential may not create or read the request.
	Forbidden Reason = "forbidden"
	// RefusedByAdmission: a webhook, a policy or the API server's validation refuses it.
	RefusedByAdmission Reason = "refused by admission"
	// Pending: nothing approved it in time.
	Pending Reason = "pending"
	// Denied: an approver denied it.
	Denied Reason = "denied"
	// NotIssued: it was approved, and the signer failed or did not sign it in time.
	NotIssued Reason = "approved and not issued"
)

// Error says why [Obtain] got no certificate.
type Error struct {
	Reason Reason
	// Code is the finding that a diagnosis gives for the same fault.
	Code kubejoin.Code
	// Retryable reports whether [Obtain] was still waiting when its time ran out, so
	// that another call may succeed with no change to the cluster.
	Retryable bool
	// Name is that of the CertificateSigningRequest.
	Name string
	// Err is the cause. After a timeout it wraps the context's error.
	Err error
}

// Error returns the request's name, the reason and the cause.
func (e *Error) Error() string {
	return fmt.Sprintf("no certificate for the request %s: %s: %v", e.Name, e.Reason, e.Err)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

func (r Request) validate() error {
	switch {
	case r.Subject.CommonName == "" || r.Subject.CommonName == "system:node:":
		return errors.New("the request names no subject in Subject.CommonName")
	case r.SignerName == "":
		return errors.New("the request names no signer in SignerName")
	case r.Lifetime != 0 && (r.Lifetime < 10*time.Minute || r.Lifetime > math.MaxInt32*time.Second):
		return errors.New("the lifetime must be from ten minutes to 68 years")
	case r.Timeout < 0 || r.RequestTimeout < 0:
		return errors.New("a timeout is negative")
	}
	return nil
}

// object returns the key in PEM, and the CertificateSigningRequest for it.
func (r Request) object() ([]byte, *request, error) {
	key, object, err := csr.New(r.Subject, r.SignerName, r.KeyPEM)
	if errors.Is(err, csr.ErrKey) {
		return nil, nil, fmt.Errorf("Request.KeyPEM: %w", err)
	} else if err != nil {
		return nil, nil, err
	}
	object.Labels = r.Labels
	if len(r.Usages) > 0 {
		object.Spec.Usages = r.Usages
	}
	if r.Lifetime > 0 {
		object.Spec.ExpirationSeconds = ptr.To(int32(r.Lifetime / time.Second))
	}
	return key, object, nil
}

// Obtain asks for a certificate, and waits for it. It creates one CertificateSigningRequest,
// and goes on with that one after a dropped connection. It stops at once when it is refused
// or denied. A failure is an [*Error], unless the arguments are wrong.
//
// With [Request.KeyPEM], an earlier call's certificate is returned while it has more than
// half of its lifetime left. After that, Obtain asks for a new one.
func Obtain(ctx context.Context, bootstrap *rest.Config, request Request) (*Credential, error) {
	if bootstrap == nil || bootstrap.Host == "" {
		return nil, errors.New("clientcert: the bootstrap configuration names no server")
	}
	if err := cmp.Or(request.validate(), ctx.Err()); err != nil {
		return nil, fmt.Errorf("clientcert: %w", err)
	}
	key, object, err := request.object()
	if err != nil {
		return nil, fmt.Errorf("clientcert: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(request.Timeout, 5*time.Minute))
	defer cancel()
	client, err := connect(ctx, bootstrap, cmp.Or(request.RequestTimeout, apicall.Default))
	if err != nil {
		return nil, fmt.Errorf("clientcert: the bootstrap configuration: %w", err)
	}
	defer client.Close()

	for serial := 0; ; serial++ {
		object.Name = cmp.Or(request.NamePrefix, "csr-") + csr.Name(object, serial)
		x := &exchange{client: client, object: object}
		certificate, failure := x.run(ctx, cmp.Or(request.Logger, slog.New(slog.DiscardHandler)))
		if failure != nil {
			return nil, failure
		}
		pair, err := tls.X509KeyPair(certificate, key)
		if err != nil {
			return nil, x.final(NotIssued, errors.New("what the signer wrote is no certificate for our key"))
		}
		if x.existed && len(request.KeyPEM) > 0 && isHalfSpent(pair.Leaf) {
			continue
		}
		config := rest.AnonymousClientConfig(bootstrap)
		config.CertData, config.KeyData = certificate, bytes.Clone(key)
		return &Credential{Certificate: pair.Leaf, RequestName: object.Name, config: func() *rest.Config {
			return rest.CopyConfig(config)
		}}, nil
	}
}

func isHalfSpent(certificate *x509.Certificate) bool {
	return time.Until(certificate.NotAfter) < certificate.NotAfter.Sub(certificate.NotBefore)/2
}
