package clientcert

import (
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

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/conn/apiclient"
	"github.com/kubejoin/kubejoin/internal/conn/execplugin"
	"github.com/kubejoin/kubejoin/internal/conn/refusal"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/kube/csr"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// A client calls the API server with the bootstrap credential.
type client struct {
	*apiclient.Client
	bearerToken string
}

func connect(ctx context.Context, config *rest.Config, timeout time.Duration) (client, error) {
	config, err := execplugin.Resolve(ctx, rest.CopyConfig(config), timeout)
	if err != nil {
		return client{}, err
	}
	settings, err := transport.TLS(config, time.Now)
	if err != nil {
		return client{}, err
	}
	api, err := apiclient.New(config, transport.Route{}, settings, timeout)
	return client{api, config.BearerToken}, err
}

// An exchange is the life of one request. It polls, which needs no state on the
// server and so survives any dropped connection.
type exchange struct {
	client client
	object *request
	// created says that the request is in the cluster, and existed that it was there before we asked.
	created, existed bool
	// mayOnlyGet says that a list was forbidden. A kubelet's role allows both.
	mayOnlyGet bool
}

type request = certificatesv1.CertificateSigningRequest

// run returns the certificate in PEM.
func (x *exchange) run(ctx context.Context, logger *slog.Logger) ([]byte, *Error) {
	const rejections = 4 // a token made a moment ago may not have reached the API server's cache
	known := x.retryable(Unreachable, errors.New("no answer came"))
	for attempt, pause := 1, 20*time.Millisecond; ; attempt, pause = attempt+1, min(pause*3/2, 2*time.Second) {
		asked := time.Now()
		current, err := x.step(ctx)
		var state *Error
		switch {
		case err != nil:
			state = x.failed(err)
		case len(current.Status.Certificate) > 0:
			return current.Status.Certificate, nil
		default:
			state = x.waiting(current)
		}
		tokenMayBeNew := state.Reason == Unauthorized && attempt < rejections
		if !state.Retryable && !tokenMayBeNew {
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

// step creates the request, or reads it. Its name derives from the key, so one that exists
// already is ours: from an earlier call, or from a call whose answer was lost.
func (x *exchange) step(ctx context.Context) (*request, error) {
	if !x.created {
		current, err := apiclient.Call[request](ctx, x.client.Client, http.MethodPost, apiclient.Requests, nil, x.object)
		x.existed = apierrors.IsAlreadyExists(err)
		x.created = err == nil || x.existed
		if !x.existed {
			return current, err
		}
	}
	if !x.mayOnlyGet {
		found, err := apiclient.List(ctx, x.client.Client, apiclient.Requests, apiclient.Named(x.object.Name),
			apiclient.Whole[request])
		switch {
		case apierrors.IsForbidden(err):
			x.mayOnlyGet = true
		case err != nil:
			return nil, err
		case len(found) == 0:
			return nil, apierrors.NewNotFound(certificatesv1.Resource("certificatesigningrequests"), x.object.Name)
		default:
			return &found[0], nil
		}
	}
	return apiclient.Get[request](ctx, x.client.Client, apiclient.Requests+"/"+x.object.Name)
}

// failed says what a failed call means.
func (x *exchange) failed(err error) *Error {
	_, secret, _ := strings.Cut(x.client.bearerToken, ".")
	safe := quote.Error(err, x.client.bearerToken, secret)
	var unverified *tls.CertificateVerificationError
	switch {
	case apierrors.IsUnauthorized(err):
		return x.final(Unauthorized, safe)
	case refusal.ByAuthorizer(err):
		return x.final(Forbidden, safe)
	case refusal.ByAdmission(err) && apierrors.IsInternalError(err): // a webhook that is down may come back
		return x.retryable(RefusedByAdmission, safe)
	case refusal.ByAdmission(err):
		return x.final(RefusedByAdmission, safe)
	case apierrors.IsNotFound(err) && x.created:
		return x.final(Denied, errors.New("the request was deleted"))
	case errors.As(err, &unverified):
		return x.final(Unreachable, safe)
	}
	return x.retryable(Unreachable, safe)
}

// waiting says what a request without a certificate waits for.
func (x *exchange) waiting(current *request) *Error {
	said := func(c *certificatesv1.CertificateSigningRequestCondition) error {
		return errors.New(quote.Text(strings.Trim(c.Reason+": "+c.Message, ": ")))
	}
	if c := csr.Condition(current, certificatesv1.CertificateDenied); c != nil {
		return x.final(Denied, said(c))
	}
	if c := csr.Condition(current, certificatesv1.CertificateFailed); c != nil {
		return x.final(NotIssued, said(c))
	}
	if csr.Condition(current, certificatesv1.CertificateApproved) != nil {
		return x.retryable(NotIssued, errors.New("no signer has signed it"))
	}
	return x.retryable(Pending, errors.New("nothing has approved it"))
}

// final returns an error after which waiting is pointless.
func (x *exchange) final(reason Reason, err error) *Error {
	return &Error{Reason: reason, Code: x.code(reason, err), Name: x.object.Name, Err: err}
}

func (x *exchange) retryable(reason Reason, err error) *Error {
	failure := x.final(reason, err)
	failure.Retryable = true
	return failure
}

func (x *exchange) code(reason Reason, err error) kubejoin.Code {
	switch reason {
	case Unauthorized:
		if x.client.bearerToken == "" {
			return kubejoin.CodeKubeconfigRejected
		}
		return kubejoin.CodeTokenRejected
	case Forbidden:
		return kubejoin.CodeJoinPermissionMissing
	case RefusedByAdmission:
		return kubejoin.CodeJoinBlockedByAdmission
	case Pending, Denied:
		return kubejoin.CodeCSRNotAutoApproved
	case NotIssued:
		return kubejoin.CodeCSRNotIssued
	}
	var connection *transport.Failure
	var answer *apierrors.StatusError
	switch {
	case errors.As(err, &connection):
		return connection.Code
	case errors.As(err, &answer):
		return kubejoin.CodeAPIServerError
	}
	return kubejoin.CodeEndpointUnreachable
}
