// Package apiclient calls an API server in JSON. It neither logs nor retries, and links no clientset.
package apiclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"maps"
	"math"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Requests is the path of the CertificateSigningRequests.
const Requests = "/apis/certificates.k8s.io/v1/certificatesigningrequests"

// A Client owns its connections.
type Client struct {
	Server *url.URL
	// Transport carries the credentials, over Connections.
	Transport   http.RoundTripper
	Connections *transport.Transport
	// Timeout is that of [transport.Request]. Header goes with each request.
	Timeout time.Duration
	Header  http.Header
	now     func() time.Time
}

// New authenticates as config says, and verifies as settings says.
func New(config *rest.Config, route transport.Route, settings *tls.Config, timeout time.Duration) (*Client, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, quote.Error(err)
	}
	c := &Client{Server: server, Connections: route.For(config).New(settings), Timeout: timeout, now: time.Now}
	if settings.Time != nil {
		c.now = settings.Time
	}
	config = rest.CopyConfig(config)
	config.UserAgent = cmp.Or(config.UserAgent, transport.UserAgent)
	c.Transport, err = rest.HTTPWrappersForConfig(config, cmp.Or[http.RoundTripper](config.Transport, c.Connections))
	return c, quote.Error(err)
}

// Close ends the connections of a client, which may be nil.
func (c *Client) Close() {
	if c != nil {
		c.Connections.Close()
	}
}

// Call sends an object, unless that is nil, and returns the answer. The error is an
// *apierrors.StatusError, or a *transport.Failure.
func Call[T any](ctx context.Context, c *Client, method, path string, query url.Values, object any) (*T, error) {
	target := c.Server.JoinPath(path)
	target.RawQuery = query.Encode()
	request := transport.Request{Method: method, URL: target.String(), Header: c.Header, Timeout: c.Timeout}
	if object != nil {
		request.Body, _ = json.Marshal(object) // a plain API object always encodes
	}
	answer := new(T)
	resp, body, err := transport.Send(ctx, c.Transport, request)
	if err == nil && resp.StatusCode/100 != 2 {
		status := metav1.Status{Message: resp.Status}
		_ = json.Unmarshal(body, &status) // a load balancer sends no Status
		status.Code, status.Details = int32(resp.StatusCode), cmp.Or(status.Details, &metav1.StatusDetails{})
		status.Details.RetryAfterSeconds = int32(min(transport.RetryAfter(resp).Seconds(), math.MaxInt32))
		return answer, &apierrors.StatusError{ErrStatus: status}
	} else if err == nil {
		err = json.Unmarshal(body, answer)
	}
	if err != nil {
		return answer, transport.Explain(err, c.Server.Host, trust.Clocks{Local: c.now()})
	}
	return answer, nil
}

// Get reads one object.
func Get[T any](ctx context.Context, c *Client, path string) (*T, error) {
	return Call[T](ctx, c, http.MethodGet, path, nil, nil)
}

// List reads a list in pages, and keeps only what reduce makes of each item.
func List[T, R any](ctx context.Context, c *Client, path string, query url.Values, reduce func(*T) R) ([]R, error) {
	type page struct {
		metav1.ListMeta `json:"metadata"`
		Items           []T
	}
	return apicall.List(ctx, math.MaxInt64, metav1.ListOptions{},
		func(ctx context.Context, options metav1.ListOptions) (*page, error) {
			paging, _ := metav1.ParameterCodec.EncodeParameters(&options, metav1.SchemeGroupVersion)
			maps.Copy(paging, query)
			return Call[page](ctx, c, http.MethodGet, path, paging, nil)
		}, func(p *page) (kept []R) {
			for i := range p.Items {
				kept = append(kept, reduce(&p.Items[i]))
			}
			return kept
		})
}

// Named is the query that lists one object.
func Named(name string) url.Values { return url.Values{"fieldSelector": {"metadata.name=" + name}} }

// Whole is the reduce that keeps all of an item.
func Whole[T any](item *T) T { return *item }
