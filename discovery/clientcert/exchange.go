package clientcert

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/conn/apiclient"
	"github.com/kubejoin/kubejoin/internal/conn/execplugin"
	"github.com/kubejoin/kubejoin/internal/conn/refusal"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/kube/csr"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// An exchange is the life of one request. It polls, which needs no state on the
// server and so survives any dropped connection.
type exchange struct {
	client  *apiclient.Client
	secret  string
	object  *request
	created bool
	// mayOnlyGet says that a list was forbidden. A kubelet's role allows both.
	mayOnlyGet bool
}

type request = certificatesv1.CertificateSigningRequest

func newExchange(ctx context.Context, config *rest.Config, object *request, timeout time.Duration) (*exchange, error) {
	config, err := execplugin.Resolve(ctx, rest.CopyConfig(config), timeout)
	if err != nil {
		return nil, err
	}
	settings, err := transport.TLS(config, time.Now)
	if err != nil {
		return nil, err
	}
	client, err := apiclient.New(config, transport.Route{}, settings, timeout)
	return &exchange{client: client, secret: config.BearerToken, object: object}, err
}

// run returns the certificate in PEM.
func (x *exchange) run(ctx context.Context, logger *slog.Logger) ([]byte, *Error) {
	const rejections = 4 // a token made a moment ago may not have reached the API server's cache
	known := &Error{Reason: Unreachable, Name: x.object.Name, Err: errors.New("no answer came")}
	for attempt, pause := 1, 20*time.Millisecond; ; attempt, pause = attempt+1, min(pause*3/2, 2*time.Second) {
		asked := time.Now()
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
		// Only a poll that our own end cut short leaves the last answer standing.
		if wasCutShort := ctx.Err() != nil && err != nil && time.Since(asked) < 2*time.Second; !wasCutShort {
			if state.Reason != known.Reason {
				logger.InfoContext(ctx, "waiting for the certificate", "request", state.Name, "reason", state.Reason)
			}
			known = state
		}
		seconds, _ := apierrors.SuggestsClientDelay(err)
		if ended := apicall.Sleep(ctx, max(pause, time.Duration(seconds)*time.Second)); ended != nil {
			known.Err = fmt.Errorf("%w (gave up: %w)", known.Err, ended)
			return nil, known
		}
	}
}

// step creates the request, or reads it. Its name derives from the key, so one
// that exists already is ours, from a call whose answer was lost.
func (x *exchange) step(ctx context.Context) (*request, error) {
	if !x.created {
		current, err := apiclient.Call[request](ctx, x.client, http.MethodPost, apiclient.Requests, nil, x.object)
		if x.created = err == nil || apierrors.IsAlreadyExists(err); !apierrors.IsAlreadyExists(err) {
			return current, err
		}
	}
	if !x.mayOnlyGet {
		found, err := apiclient.List(ctx, x.client, apiclient.Requests, apiclient.Named(x.object.Name),
			apiclient.Whole[request])
		if x.mayOnlyGet = apierrors.IsForbidden(err); len(found) > 0 {
			return &found[0], nil
		} else if !x.mayOnlyGet {
			return nil, cmp.Or[error](err,
				apierrors.NewNotFound(certificatesv1.Resource("certificatesigningrequests"), x.object.Name))
		}
	}
	return apiclient.Get[request](ctx, x.client, apiclient.Requests+"/"+x.object.Name)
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
func (x *exchange) waiting(current *request) (state *Error, final bool) {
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
