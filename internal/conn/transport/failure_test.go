package transport_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
)

func TestWhatTheFarEndDid(t *testing.T) {
	for err, want := range map[error]string{
		&net.DNSError{Err: "a"}: "does not resolve", syscall.ECONNREFUSED: "refused the connection",
		errors.New("actively refused"): "refused the connection", syscall.EHOSTUNREACH: "no route",
		syscall.ENETUNREACH: "no route", context.DeadlineExceeded: "timed out", io.EOF: "closed the connection",
		&url.Error{URL: "secret", Err: errors.New("a")}: "cp:1 failed: a", http.ErrSchemeMismatch: "not with TLS",
		&tls.CertificateVerificationError{Err: errors.New("a")}: "serving-cert-invalid",
		&net.OpError{Op: "proxyconnect", Err: io.EOF}:           "proxy-refused",
	} {
		failure := transport.Explain(err, "cp:1", trust.Clocks{})
		assert.Contains(t, fmt.Sprint(failure.Code, " ", failure.Text), want)
	}
	assert.Contains(t, transport.Explain(tls.RecordHeaderError{}, "", trust.Clocks{}).Text, "not with TLS")
}

func TestWhatIsSentAndHowMuchIsRead(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintln(w, r.UserAgent(), r.Header.Get("Content-Type"), r.Header.Get("Own"))
	}))
	defer server.Close()
	rt := transport.Route{Proxy: http.ProxyURL(nil)}.New(nil)
	defer rt.Close()
	request := transport.Request{URL: server.URL, Timeout: time.Minute, Header: http.Header{"Own": {"a"}}}
	_, body, err := transport.Send(t.Context(), rt, request)
	require.NoError(t, err)
	assert.Equal(t, "kubejoin application/json a\n", string(body))
	rt.Limit = 5
	_, _, err = transport.Send(t.Context(), rt, request)
	assert.Contains(t, transport.Explain(err, "", trust.Clocks{}).Text, "a response of more than")
}
