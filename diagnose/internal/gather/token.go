package gather

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/conn/apiclient"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/kube/certkey"
	"github.com/kubejoin/kubejoin/rbac"
	"github.com/kubejoin/kubejoin/token"
)

// tokenIDs returns those of discovery and of authentication. Either may be "".
func (l *Collector) tokenIDs() []string {
	return []string{l.Given.TokenID, cmp.Or(l.Join.BootstrapToken().ID(), l.Given.TokenID)}
}

// specOf returns the zero Spec for a Secret that is no token.
func specOf(secret *corev1.Secret) token.Spec {
	if spec, err := token.FromSecret(secret); err == nil {
		return spec
	}
	return token.Spec{}
}

// live returns the tokens that have the usage and will not expire while we look.
func (l *Collector) live(usage token.Usage) []token.Spec {
	return slices.DeleteFunc(slices.Clone(l.admin.tokens.Value), func(spec token.Spec) bool {
		return !spec.Has(usage) || !spec.NeverExpires && !spec.Expires.After(l.s.Now.Add(5*time.Second))
	})
}

// takeAdmins describes the token Secrets that the admin read, and completes a token of which only the ID was given.
func (l *Collector) takeAdmins() {
	a, s := &l.admin, l.s
	if !s.Admin.Usable {
		return
	}
	if l.Join.Token.IsZero() && a.secrets[0].OK() {
		l.Join.Token, _ = token.Parse(l.Given.TokenID + "." + string(a.secrets[0].Value.Data[api.BootstrapTokenSecretKey]))
	}
	s.Live = fact.Fact[map[token.Usage][]string]{Asked: true, Value: map[token.Usage][]string{}, Failure: a.tokens.Failure}
	describe := func(i int, t token.Token, usage token.Usage) fact.Fact[snapshot.Secret] {
		for _, spec := range l.live(usage) {
			s.Live.Value[usage] = append(s.Live.Value[usage], spec.Token.ID())
		}
		secret, seen := a.secrets[i], snapshot.Secret{ID: l.tokenIDs()[i]}
		if secret.OK() {
			spec, err := token.FromSecret(secret.Value)
			seen.Differs, seen.Expires = err == nil && !spec.Token.Equal(t), spec.Expires
			seen.IsPlaceholder = err == nil && len(spec.Usages) == 0 && strings.Contains(spec.Description, certkey.SecretName)
			seen.Flaws = token.Check(secret.Value, s.Now, usage).Findings
		}
		return fact.Fact[snapshot.Secret]{Asked: secret.Asked, Value: seen, Failure: secret.Failure}
	}
	s.Signing, s.Authenticating = describe(0, l.Join.Token, token.Signing), describe(1, l.Join.BootstrapToken(),
		token.Authentication)
}

// A session is a connection on which the server accepted the token.
type session struct {
	token token.Token
	// config has the credentials, and client, unless it is nil, uses them.
	config    *rest.Config
	client    *apiclient.Client
	roundTrip time.Duration
}

func (l *Collector) openSession(ctx context.Context) {
	s, file, target := &l.session, l.node.file, l.node.target
	s.token = l.Join.BootstrapToken()
	if live := l.live(token.Authentication); l.Given.AnyNode && len(live) > 0 {
		s.token = slices.MaxFunc(live, func(a, b token.Spec) int { return a.Expires.Compare(b.Expires) }).Token
	}
	switch unknown := fact.Without[snapshot.Session]; {
	case l.node.best.Status == 0 && l.node.advertised.best.Status == 0:
	case s.token.IsZero() && l.Given.AnyNode && l.admin.tokens.Failure != nil:
		l.s.Session = unknown("the token Secrets could not be listed")
	case s.token.IsZero() && !l.s.File.Value:
		l.s.Session = unknown("there is no token to try")
	case target == nil:
		l.s.Session = unknown("the token was not sent, since the server could not be verified")
	case s.token.IsZero():
		s.config = file.REST()
	default: // a fresh configuration: a client certificate would answer in the token's place
		s.config = &rest.Config{Host: target.String(), BearerToken: s.token.Reveal()}
	}
	if s.config == nil {
		return
	}
	// A token made a moment ago may not have reached every API server's cache.
	l.authenticate(ctx)
	if l.s.Session.Value.Rejections > 0 && apicall.Sleep(ctx, Poll) == nil {
		l.authenticate(ctx)
	}
}

// authenticate asks who the token is on several connections, since back ends may
// differ. The session keeps one that accepted it.
func (l *Collector) authenticate(ctx context.Context) {
	type attempt struct {
		session
		identity fact.Fact[rbac.Identity]
	}
	s, addresses, start := &l.session, l.addressesOf(ctx, l.node.target), time.Now()
	attempts := fanOut(ctx, func(ctx context.Context, n int) (attempt, bool) {
		a := attempt{session: *s}
		var err error
		if a.client, err = l.verifiedClient(s.config, l.routeVia(addresses, n)); err == nil {
			a.identity.Value, err = whoAmI(ctx, a.client, api.BootstrapUserPrefix+s.token.ID())
		}
		a.identity, a.roundTrip = fact.Of(a.identity.Value, err), time.Since(start)
		return a, err == nil || a.identity.Failure.Is(fact.Rejected)
	})
	seen := fact.Known(snapshot.Session{TokenID: s.token.ID()})
	s.client = nil
	for _, a := range attempts {
		switch failure := a.identity.Failure; {
		case failure.Is(fact.Rejected):
			seen.Value.Rejections++
		case failure != nil && !failure.Is(fact.Forbidden):
			seen.Failure = failure
		case s.client == nil:
			*s, seen.Value.Accepted, seen.Value.Identity = a.session, true, a.identity.Value
		}
	}
	l.s.Session = seen
	if seen.Value.Accepted || seen.Value.Rejections > 0 {
		l.s.Session.Failure = nil
	}
}

// whoAmI returns an identity without groups on a server that does not tell them.
func whoAmI(ctx context.Context, c *apiclient.Client, presumed string) (rbac.Identity, error) {
	review, err := apiclient.Call[authenticationv1.SelfSubjectReview](ctx, c, http.MethodPost,
		"/apis/authentication.k8s.io/v1/selfsubjectreviews", nil, authenticationv1.SelfSubjectReview{})
	who := rbac.Identity{User: cmp.Or(review.Status.UserInfo.Username, presumed), Groups: review.Status.UserInfo.Groups}
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) { // before 1.28, any review shows authentication
		_, err = self(c, who).Allowed(ctx, rbac.Request{Identity: who, Action: rbac.Action{Verb: "get", Resource: "nodes"}})
	}
	return who, err
}
