package gather

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/conn/apiclient"
	"github.com/kubejoin/kubejoin/internal/conn/endpoint"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/rbac"
)

// newClient returns a client that asks again where that may help. It lives until the collector is closed.
func (l *Collector) newClient(
	config *rest.Config,
	route transport.Route,
	settings *tls.Config,
) (*apiclient.Client, error) {
	settings.Time = l.Now
	client, err := apiclient.New(config, route, settings, l.Timeout)
	if err != nil {
		client.Close()
		return nil, err
	}
	client.Transport = persistent{client.Transport}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clients = append(l.clients, client)
	return client, nil
}

// verifiedClient returns a client that talks only to a server that the anchor vouches for.
func (l *Collector) verifiedClient(config *rest.Config, route transport.Route) (*apiclient.Client, error) {
	server, err := endpoint.URL(config.Host)
	if err != nil {
		return nil, err
	}
	settings := l.node.anchor.TLS(server.Hostname(), l.Now)
	if len(config.CertData) > 0 {
		pair, err := tls.X509KeyPair(config.CertData, config.KeyData)
		if err != nil {
			return nil, errors.New("the client certificate does not go with its key")
		}
		// Unlike Certificates, this sends it also to a server that names other CAs, as a kubelet does.
		settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return l.newClient(config, route, settings)
}

// persistent repeats a request whose connection failed at once, to get past a
// dead back end, and one that the server was too busy for. Nothing that it carries
// changes anything twice, so all may be repeated.
type persistent struct{ next http.RoundTripper }

func (p persistent) RoundTrip(req *http.Request) (*http.Response, error) {
	const tries = 10
	for try := 1; ; try++ {
		resp, err := p.next.RoundTrip(req)
		if err == nil && resp.StatusCode == http.StatusTooManyRequests {
			if !awaitTurn(req.Context(), try, transport.RetryAfter(resp)) {
				return resp, nil
			}
			_ = resp.Body.Close()
		} else if err == nil || try >= tries || req.Context().Err() != nil || !transport.Dropped(err) {
			return resp, err
		}
		req = req.Clone(req.Context())
		if req.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
}

// awaitTurn waits after a 429, and reports whether to ask again.
func awaitTurn(ctx context.Context, try int, retryAfter time.Duration) bool {
	const tries, patience = 4, 3 * time.Second
	pause := max(retryAfter, 50*time.Millisecond<<try)
	return try < tries && time.Duration(try)*pause <= patience && apicall.Sleep(ctx, pause) == nil
}

// creator is a client of package rbac's reviews.
type creator[T any] struct {
	client *apiclient.Client
	path   string
}

func (c creator[T]) Create(ctx context.Context, object *T, _ metav1.CreateOptions) (*T, error) {
	return apiclient.Call[T](ctx, c.client, http.MethodPost, c.path, nil, object)
}

const authorization = "/apis/authorization.k8s.io/v1/"

func self(c *apiclient.Client, who rbac.Identity) rbac.Authorizer {
	return rbac.Self(creator[authorizationv1.SelfSubjectAccessReview]{c, authorization + "selfsubjectaccessreviews"}, who)
}
