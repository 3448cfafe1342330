package clientcert

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/conn/execplugin"
	"github.com/kubejoin/kubejoin/internal/conn/refusal"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/kube/csr"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

const resource = "/apis/certificates.k8s.io/v1/certificatesigningrequests"

// An exchange is the life of one request. It polls, which needs no state on the
// server and so survives any dropped connection.
type exchange struct {
	connections *transport.Transport
	client      *http.Client
	url         *url.URL
	timeout     time.Duration
	secret      string
	object      *certificatesv1.CertificateSigningRequest
	created     bool
	// mayOnlyGet says that a list was forbidden. A kubelet's role allows both.
	mayOnlyGet bool
}

func newExchange(ctx context.Context, config *rest.Config, object *certificatesv1.CertificateSigningRequest,
	timeout time.Duration) (*exchange, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, quote.Error(err)
	}
	if config, err = execplugin.Resolve(ctx, rest.CopyConfig(config), timeout); err != nil {
		return nil, err
	}
	settings, err := transport.TLS(config, time.Now)
	if err != nil {
		return nil, err
	}
	x := &exchange{url: server.JoinPath(resource), timeout: timeout, secret: config.BearerToken, object: object}
	x.connections = transport.Route{}.For(config).New(settings)
	config.UserAgent = cmp.Or(config.UserAgent, transport.UserAgent)
	var base http.RoundTripper = x.connections
	if config.Transport != nil {
		base = config.Transport
	}
	authenticated, err := rest.HTTPWrappersForConfig(config, base)
	x.client = transport.Client(authenticated)
	return x, quote.Error(err)
}

// run returns the certificate in PEM.
func (x *exchange) run(ctx context.Context, logger *slog.Logger) ([]byte, *Error) {
	const rejections = 4 // a token made a moment ago may not have reached the API server's cache
	known := &Error{Reason: Unreachable, Name: x.object.Name, Err: errors.New("no answer came")}
	for attempt, pause := 1, 20*time.Millisecond; ; attempt, pause = attempt+1, min(pause*3/2, 2*time.Second) {
		current, err := x.step(ctx)
		var state *Error
		final := false
		switch {
		case err != nil:
			state, final = x.failed(err)
			final = final && (state.Reason != Unauthorized || attempt >= rejections)
		case len(current.Status.Certificate) > 0:
			return current.Status.Certificate, nil
		default:
			state, final = x.waiting(current)
		}
		if final {
			return nil, state
		}
		if state.Reason != Unreachable || known.Reason == Unreachable && ctx.Err() == nil {
			if state.Reason != known.Reason {
				logger.InfoContext(ctx, "waiting for the certificate", "request", state.Name, "reason", state.Reason)
			}
			known = state
		}
		if ended := apicall.Sleep(ctx, pause); ended != nil {
			known.Err = fmt.Errorf("%w (gave up: %w)", known.Err, ended)
			return nil, known
		}
	}
}

// step creates the request, or reads it. Its name derives from the key, so one
// that exists already is ours, from a call whose answer was lost.
func (x *exchange) step(ctx context.Context) (*certificatesv1.CertificateSigningRequest, error) {
	current := &certificatesv1.CertificateSigningRequest{}
	if !x.created {
		err := x.call(ctx, http.MethodPost, x.url.String(), x.object, current)
		if x.created = err == nil || apierrors.IsAlreadyExists(err); !apierrors.IsAlreadyExists(err) {
			return current, err
		}
	}
	var list certificatesv1.CertificateSigningRequestList
	var err error
	if !x.mayOnlyGet {
		err = x.call(ctx, http.MethodGet, x.url.String()+"?fieldSelector="+url.QueryEscape("metadata.name="+x.object.Name),
			nil, &list)
		x.mayOnlyGet = apierrors.IsForbidden(err)
	}
	switch {
	case x.mayOnlyGet:
		err = x.call(ctx, http.MethodGet, x.url.JoinPath(x.object.Name).String(), nil, current)
	case err == nil && len(list.Items) == 0:
		err = apierrors.NewNotFound(certificatesv1.Resource("certificatesigningrequests"), x.object.Name)
	case err == nil:
		current = &list.Items[0]
	}
	return current, err
}

func (x *exchange) call(ctx context.Context, method, target string, send, receive runtime.Object) error {
	ctx, cancel := context.WithTimeout(ctx, x.timeout)
	defer cancel()
	var body []byte
	if send != nil {
		body, _ = json.Marshal(send) // a plain API object always encodes
	}
	req, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", runtime.ContentTypeJSON)
	req.Header.Set("Accept", runtime.ContentTypeJSON)
	resp, err := x.client.Do(req)
	if err == nil {
		body, err = io.ReadAll(resp.Body)
		_ = resp.Body.Close()
	}
	if err != nil {
		return transport.Explain(err, x.url.Host, trust.Clocks{Local: time.Now()})
	}
	if resp.StatusCode/100 == 2 {
		return json.Unmarshal(body, receive)
	}
	status := metav1.Status{Message: resp.Status}
	_ = json.Unmarshal(body, &status) // a load balancer sends no Status
	status.Code = int32(resp.StatusCode)
	return &apierrors.StatusError{ErrStatus: status}
}

// failed says what a failed call means, and whether another is pointless.
func (x *exchange) failed(err error) (state *Error, final bool) {
	_, secret, _ := strings.Cut(x.secret, ".")
	state = &Error{Reason: Unreachable, Name: x.object.Name, Err: quote.Error(err, x.secret, secret)}
	var unverified *tls.CertificateVerificationError
	switch {
	case apierrors.IsUnauthorized(err):
		state.Reason = Unauthorized
	case refusal.ByAuthorizer(err):
		state.Reason = Forbidden
	case refusal.ByAdmission(err):
		state.Reason = RefusedByAdmission
		return state, !apierrors.IsInternalError(err) // a webhook that is down may come back
	case apierrors.IsNotFound(err) && x.created:
		state.Reason, state.Err = Denied, errors.New("the request was deleted")
	case !errors.As(err, &unverified):
		return state, false
	}
	return state, true
}

// waiting says what a request without a certificate waits for.
func (x *exchange) waiting(current *certificatesv1.CertificateSigningRequest) (state *Error, final bool) {
	said := func(c *certificatesv1.CertificateSigningRequestCondition) error {
		return errors.New(quote.Text(strings.Trim(c.Reason+": "+c.Message, ": ")))
	}
	if c := csr.Condition(current, certificatesv1.CertificateDenied); c != nil {
		return &Error{Denied, x.object.Name, said(c)}, true
	}
	if c := csr.Condition(current, certificatesv1.CertificateFailed); c != nil {
		return &Error{NotIssued, x.object.Name, said(c)}, true
	}
	if csr.Condition(current, certificatesv1.CertificateApproved) != nil {
		return &Error{NotIssued, x.object.Name, errors.New("no signer has signed it")}, false
	}
	return &Error{Pending, x.object.Name, errors.New("nothing has approved it")}, false
}
