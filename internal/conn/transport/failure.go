package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Failure is a request that did not give what was asked for.
type Failure struct {
	Code kubejoin.Code
	// Text is safe to show.
	Text string
	// Cause is for errors.Is and errors.As.
	Cause error
	// RetryAfter is how long the server asked us to stay away.
	RetryAfter time.Duration
}

func (f *Failure) Error() string { return f.Text }
func (f *Failure) Unwrap() error { return f.Cause }

// Fail builds a Failure. The arguments must already be safe to show.
func Fail(code kubejoin.Code, cause error, format string, args ...any) *Failure {
	return &Failure{Code: code, Text: fmt.Sprintf(format, args...), Cause: quote.Error(cause)}
}

var errBody = errors.New("reading the response")

type proxyError struct {
	proxy  string
	status int
}

func (e *proxyError) Error() string {
	return fmt.Sprintf("the proxy %s answered CONNECT with %d %s", e.proxy, e.status, http.StatusText(e.status))
}

// Explain classifies the error of a request to address that got no usable HTTP
// response. Certificates are judged against the clocks.
func Explain(err error, address string, clocks trust.Clocks) *Failure {
	var (
		proxy       *proxyError
		op          *net.OpError
		certificate *tls.CertificateVerificationError
		record      tls.RecordHeaderError
		tooLarge    *http.MaxBytesError
	)
	address = quote.Text(address)
	switch {
	case errors.As(err, &proxy):
		return Fail(kubejoin.CodeProxyRefused, err, "%s, so %s was not reached", quote.Text(proxy.Error()), address)
	case errors.As(err, &op) && op.Op == "proxyconnect":
		return Fail(kubejoin.CodeProxyRefused, err, "the proxy for %s %s (%s)", address, behaviour(op.Err),
			quote.Text(op.Err.Error()))
	case errors.As(err, &certificate):
		code, text := trust.Explain(certificate.Err, certificate.UnverifiedCertificates, clocks)
		return Fail(code, err, "%s: %s", address, text)
	case errors.As(err, &record), errors.Is(err, http.ErrSchemeMismatch):
		return Fail(kubejoin.CodeEndpointNotAPIServer, err, "%s answers, but not with TLS", address)
	case errors.As(err, &tooLarge):
		return Fail(kubejoin.CodeEndpointNotAPIServer, err, "%s sent a response of more than %d MiB", address,
			tooLarge.Limit>>20)
	case errors.Is(err, errBody) && Silent(err):
		return Fail(kubejoin.CodeEndpointUnreachable, err, "%s began a response and did not finish it in time", address)
	}
	return Fail(kubejoin.CodeEndpointUnreachable, err, "%s %s", address, behaviour(err))
}

// Silent reports whether err is a timeout.
func Silent(err error) bool {
	var timeout net.Error
	return errors.Is(err, context.DeadlineExceeded) || errors.As(err, &timeout) && timeout.Timeout()
}

// Dropped reports whether the far end refused or closed the connection.
func Dropped(err error) bool {
	return slices.ContainsFunc([]error{
		io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE, syscall.ECONNREFUSED,
	},
		func(target error) bool { return errors.Is(err, target) })
}

// behaviour says what the far end did, as the predicate of a sentence.
func behaviour(err error) string {
	var (
		dns     *net.DNSError
		wrapper *url.Error
	)
	switch {
	case errors.As(err, &dns):
		return "does not resolve in DNS: " + quote.Text(dns.Err)
	case errors.Is(err, syscall.ECONNREFUSED), strings.Contains(err.Error(), "actively refused"):
		return "refused the connection: nothing listens there, or a firewall rejects it"
	case errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		return "cannot be reached: there is no route to it"
	case Silent(err):
		return "timed out without an answer: packets are dropped, or the server hangs"
	case Dropped(err):
		return "closed the connection without an answer, as a load balancer does when its back end is dead"
	case errors.As(err, &wrapper):
		err = wrapper.Err
	}
	return "failed: " + quote.Text(err.Error())
}
