// Package clientcert turns a bootstrap credential into a client certificate, as
// a kubelet does after discovery.
//
//	bootstrap, err := result.RESTConfig(token)
//	credential, err := clientcert.Obtain(ctx, bootstrap, clientcert.ForNode("worker-1"))
//
// The key is made in memory, and leaves only through [Credential]. No clientset
// is linked.
package clientcert

import (
	"cmp"
	"context"
	"crypto/tls"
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

	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/kube/csr"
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

	// Timeout bounds the whole call. Zero is five minutes, as in kubeadm.
	Timeout time.Duration
	// RequestTimeout bounds one request. Zero is ten seconds.
	RequestTimeout time.Duration
	// Logger, if set, gets a line whenever the reason for waiting changes.
	Logger *slog.Logger
}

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
		return errors.New("the request names no subject")
	case r.SignerName == "":
		return errors.New("the request names no signer")
	case r.Lifetime != 0 && (r.Lifetime < 10*time.Minute || r.Lifetime > math.MaxInt32*time.Second):
		return errors.New("the lifetime must be from ten minutes to 68 years")
	case r.Timeout < 0 || r.RequestTimeout < 0:
		return errors.New("a timeout is negative")
	}
	return nil
}

// Obtain makes a key, asks for its certificate, and waits for it. It creates one
// CertificateSigningRequest, and goes on with that one after a dropped connection.
// It stops at once when it is refused or denied. A failure is an [*Error], unless
// the arguments are wrong.
func Obtain(ctx context.Context, bootstrap *rest.Config, request Request) (*Credential, error) {
	if bootstrap == nil || bootstrap.Host == "" {
		return nil, errors.New("clientcert: the bootstrap configuration names no server")
	}
	if err := cmp.Or(request.validate(), ctx.Err()); err != nil {
		return nil, fmt.Errorf("clientcert: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(request.Timeout, 5*time.Minute))
	defer cancel()
	key, object, err := csr.New(request.Subject, request.SignerName)
	if err != nil {
		return nil, fmt.Errorf("clientcert: %w", err)
	}
	object.Name, object.Labels = cmp.Or(request.NamePrefix, "csr-")+object.Name, request.Labels
	if len(request.Usages) > 0 {
		object.Spec.Usages = request.Usages
	}
	if request.Lifetime > 0 {
		object.Spec.ExpirationSeconds = ptr.To(int32(request.Lifetime / time.Second))
	}
	x, err := newExchange(ctx, bootstrap, object, cmp.Or(request.RequestTimeout, apicall.Default))
	if err != nil {
		return nil, fmt.Errorf("clientcert: the bootstrap configuration: %w", err)
	}
	defer x.client.Close()
	certificate, failure := x.run(ctx, cmp.Or(request.Logger, slog.New(slog.DiscardHandler)))
	if failure != nil {
		return nil, failure
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, &Error{NotIssued, object.Name, errors.New("what the signer wrote is no certificate for our key")}
	}
	config := rest.AnonymousClientConfig(bootstrap)
	config.CertData, config.KeyData = certificate, key
	return &Credential{Certificate: pair.Leaf, RequestName: object.Name, config: func() *rest.Config {
		return rest.CopyConfig(config)
	}}, nil
}
