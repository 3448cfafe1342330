package diagnose

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/url"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/conn/endpoint"
	"github.com/kubejoin/kubejoin/internal/conn/refusal"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/kubeconfig"
	"github.com/kubejoin/kubejoin/rbac"
	"github.com/kubejoin/kubejoin/token"
)

// A session is what the server said to the token. In the readiness check, the token
// is one of the cluster's own. After file discovery it may be the file's credentials.
type session struct {
	token token.Token
	// config has the credentials, and client uses them.
	config *rest.Config
	client client
	// With neither accepted nor rejected, unknown says why, and err is the failure
	// of the request that would have told.
	accepted, rejected bool
	unknown            string
	err                error
	// rejections counts the connections that refused a token which others accepted.
	rejections int
	identity   rbac.Identity // without groups on a server that does not tell them
	roundTrip  time.Duration

	objects objects
	proxy   configMap // kube-proxy's, which matters only if the token can read it
	request dryRun    // of the kubelet's certificate request
}

func (e *evidence) openSession(ctx context.Context, target *url.URL) {
	s := &e.session
	if s.token = e.Join.BootstrapToken(); e.anyNode() {
		if live := e.admin.live(token.Authentication); len(live) > 0 {
			s.token = slices.MaxFunc(live, func(a, b token.Spec) int { return a.Expires.Compare(b.Expires) }).Token
		}
	}
	file := e.node.file
	switch ownCredentials := file != nil && kubeconfig.HasCredentials(file.User); {
	case s.token.IsZero() && e.anyNode() && e.admin.tokens.err != nil:
		s.unknown = "the token Secrets could not be listed"
	case s.token.IsZero() && !ownCredentials:
		s.unknown = "there is no token to try"
	case target == nil:
		s.unknown = "the token was not sent, since the server could not be verified"
	case s.token.IsZero():
		s.config = file.REST()
	default: // a fresh configuration: a client certificate would answer in the token's place
		s.config = &rest.Config{Host: target.String(), BearerToken: s.token.Reveal()}
	}
	if s.config == nil {
		return
	}
	s.identity = rbac.Identity{User: api.BootstrapUserPrefix + s.token.ID()}
	e.authenticate(ctx, target)
	// A token made a moment ago may not have reached every API server's cache.
	if (s.rejected || s.rejections > 0) && apicall.Sleep(ctx, 50*time.Millisecond) == nil {
		e.authenticate(ctx, target)
	}
}

// verifiedClient returns a client that talks only to a server that the anchor vouches for.
func (e *evidence) verifiedClient(config *rest.Config, route transport.Route) (client, error) {
	server, err := endpoint.URL(config.Host)
	if err != nil {
		return client{}, err
	}
	settings := e.node.anchor.TLS(server.Hostname(), e.Now)
	if len(config.CertData) > 0 {
		pair, err := tls.X509KeyPair(config.CertData, config.KeyData)
		if err != nil {
			return client{}, errors.New("the client certificate does not go with its key")
		}
		// Unlike Certificates, this sends it also to a server that names other CAs, as a kubelet does.
		settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	c := e.Config
	c.Dial = route.Dial
	return c.newClient(config, settings)
}

// authenticate asks who the token is on several connections, since back ends may
// differ. The session keeps one that accepted it.
func (e *evidence) authenticate(ctx context.Context, target *url.URL) {
	type attempt struct {
		client   client
		identity rbac.Identity
		err      error
		took     time.Duration
	}
	s, addresses, attempts := &e.session, e.addressesOf(ctx, target), make([]attempt, probes)
	e.fanOut(ctx, func(ctx context.Context, n int) bool {
		a, start := &attempts[n], time.Now()
		route, _ := e.routeVia(addresses, n)
		if a.client, a.err = e.verifiedClient(s.config, route); a.err == nil {
			a.identity, a.err = whoAmI(ctx, a.client, s.identity)
		}
		a.took = time.Since(start)
		return a.err == nil || isRejection(a.err)
	})
	s.client.close()
	s.client, s.accepted, s.rejections, s.err = client{}, false, 0, nil
	for _, a := range attempts {
		switch {
		case isRejection(a.err):
			s.rejections++
		case a.err != nil && !apierrors.IsForbidden(a.err):
			s.err = a.err
		case !s.accepted:
			s.client, s.identity, s.accepted, s.roundTrip = a.client, a.identity, true, a.took
			continue
		}
		a.client.close()
	}
	if s.rejected = !s.accepted && s.rejections > 0; s.accepted || s.rejected {
		s.err = nil
	} else {
		s.unknown = "the server did not say who the token is"
	}
}

func isRejection(err error) bool { return apierrors.IsUnauthorized(err) || refusal.Anonymous(err) }

func whoAmI(ctx context.Context, c client, presumed rbac.Identity) (rbac.Identity, error) {
	review, err := c.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{},
		metav1.CreateOptions{})
	if err == nil {
		return rbac.Identity{User: cmp.Or(review.Status.UserInfo.Username, presumed.User),
			Groups: review.Status.UserInfo.Groups}, nil
	}
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) { // before 1.28, any review shows authentication
		_, err = c.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{
				ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: "nodes"},
			},
		}, metav1.CreateOptions{})
	}
	return presumed, err
}

func (e *evidence) readAsToken(ctx context.Context) {
	if s := &e.session; s.accepted {
		together(func() { s.proxy = getConfigMap(ctx, s.client, kubeadm.StoredProxy) }, func() {
			if !e.anyNode() {
				s.objects = e.readObjects(ctx, s.client)
			}
		})
	}
}
