package gather

import (
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
	"github.com/kubejoin/kubejoin/internal/testcluster/pki"
	"github.com/kubejoin/kubejoin/token"
)

// having is a look that has read a cluster-info from the server, which advertises another.
func having(t *testing.T, s, advertised *server) *Collector {
	l := look(t)
	l.clusterInfo = &corev1.ConfigMap{Data: map[string]string{"kubeconfig": "first"}}
	l.content = &clusterinfo.Content{CAs: []*x509.Certificate{s.ca.Certificate}, URL: advertised.url()}
	l.node.server, l.node.best.Chain = s.url(), []*x509.Certificate{s.TLS.Certificates[0].Leaf}
	return l
}

func TestWhatMakesAServerOneToSendTheTokenTo(t *testing.T) {
	s, other := serve(t, nil), pki.New("other", time.Now()).Certificate
	own, signed := []*x509.Certificate{s.ca.Certificate}, func(l *Collector) {
		l.Join.InsecureSkipPinning, l.s.Info.Value.Signed = true, 1
	}
	for name, c := range map[string]struct {
		change func(*Collector)
		want   bool
	}{
		"nothing": {func(*Collector) {}, false},
		"a pin":   {func(l *Collector) { l.Join.Pins = []discovery.Pin{discovery.PinOf(own[0])} }, true},
		"a CA":    {func(l *Collector) { l.node.given = own }, true},
		"beside a wrong pin": {func(l *Collector) {
			l.node.given, l.Join.Pins = own, []discovery.Pin{discovery.PinOf(other)}
		}, false},
		"an admin's":             {func(l *Collector) { l.admin.cas, l.s.Admin.Usable = own, true }, true},
		"who is of no use":       {func(l *Collector) { l.admin.cas = own }, false},
		"a file's":               {func(l *Collector) { l.Given.ByFile, l.node.anchor.Roots = true, own }, true},
		"a signature":            {signed, true},
		"that was not asked for": {func(l *Collector) { l.s.Info.Value.Signed = 1 }, false},
		"or is missing":          {func(l *Collector) { l.Join.InsecureSkipPinning = true }, false},
		"or beside another CA":   {func(l *Collector) { signed(l); l.node.given = []*x509.Certificate{other} }, false},
		"a name that it lacks":   {func(l *Collector) { signed(l); l.node.server.Host = "localhost:1" }, false},
	} {
		l := having(t, s, s)
		c.change(l)
		l.chooseTarget()
		assert.Equal(t, c.want, l.node.target != nil, name)
		l.node.advertised = l.node.probe
		assert.Equal(t, c.want, l.targetAdvertised(), name)
	}
}

func TestAnAdvertisedAddressIsDialledOnlyIfItIsBelieved(t *testing.T) {
	const same, changed = "{kind: ConfigMap, data: {kubeconfig: first}}", "{kind: ConfigMap, data: {kubeconfig: second}}"
	verified := func(l *Collector) { l.node.given = l.content.CAs }
	admin := func(usable bool, text string) func(*Collector) {
		return func(l *Collector) {
			l.s.Admin.Usable, l.admin.answer.ConfigMap = usable, object[corev1.ConfigMap](t, text)
		}
	}
	for name, c := range map[string]struct {
		change func(*Collector)
		again  string
		// want says whether it was dialled, whether it changed, and whether that is known.
		want string
	}{
		"nothing vouches":  {func(*Collector) {}, same, "false false false"},
		"a second read":    {verified, same, "true false true"},
		"which differs":    {verified, changed, "false true true"},
		"or fails":         {verified, failing, "false false false"},
		"by file":          {func(l *Collector) { verified(l); l.Given.ByFile = true }, same, "false false false"},
		"an admin":         {admin(true, same), failing, "true false false"},
		"who sees another": {admin(true, changed), same, "false false false"},
		"or is of no use":  {admin(false, same), same, "false false false"},
		"a signature": {func(l *Collector) { l.Join.InsecureSkipPinning, l.s.Info.Value.Signed = true, 1 }, failing,
			"true false false"},
		"beside a wrong pin": {func(l *Collector) {
			l.Join.InsecureSkipPinning, l.s.Info.Value.Signed, l.Join.Pins = true, 1, []discovery.Pin{{}}
		}, same, "false false false"},
	} {
		advertised := serve(t, nil)
		l := having(t, serve(t, map[string]string{"cluster-info": c.again}), advertised)
		c.change(l)
		l.chooseTarget()
		l.confirmAndFollow(t.Context())
		assert.Equal(t, c.want, fmt.Sprint(advertised.requests() != "", l.s.Changed.Value, l.s.Changed.OK()), name)
	}
}

func TestTheBestAnswerOfAProbe(t *testing.T) {
	failed := func(status int, code kubejoin.Code) clusterinfo.Answer {
		return clusterinfo.Answer{Status: status, Failure: &transport.Failure{Code: code}}
	}
	whole := func(key string, chain ...*x509.Certificate) clusterinfo.Answer {
		return clusterinfo.Answer{Status: 200, Chain: chain, ConfigMap: &corev1.ConfigMap{Data: map[string]string{key: "a"}}}
	}
	worstFirst := []clusterinfo.Answer{
		failed(0, kubejoin.CodeEndpointUnreachable), failed(500, kubejoin.CodeAPIServerError),
		{Status: 200, ConfigMap: &corev1.ConfigMap{}}, whole("jws-kubeconfig-abcdef", &x509.Certificate{}),
		whole("jws-kubeconfig-other1", &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}),
		whole("jws-kubeconfig-abcdef"),
	}
	for i, want := range worstFirst {
		l := look(t)
		l.Given.TokenID = "abcdef"
		got := l.probe(t.Context(), probe{}, func(_ context.Context, n int) clusterinfo.Answer {
			return worstFirst[min(n, i)]
		})
		assert.Equal(t, want, got.best, i)
	}
	var asked atomic.Int32
	assert.Equal(t, 200, look(t).probe(t.Context(), probe{}, func(_ context.Context, n int) clusterinfo.Answer {
		if n == 0 && asked.Add(1) > 1 {
			return whole("a")
		}
		return failed(map[bool]int{true: http.StatusTooManyRequests}[n == 0], kubejoin.CodeEndpointFlaky)
	}).best.Status, "a busy server is asked again")
}

func TestHowOftenAndHowLongConnectionsAreTried(t *testing.T) {
	for name, c := range map[string]struct {
		// others says what all but the first do: 1 is an answer, 0 none, and -1 silence.
		first  bool
		others int
		tries  int32
		takes  time.Duration
	}{
		"all answer": {true, 1, connections, 0}, "none does": {false, 0, connections, 0},
		"some are dropped": {true, 0, 2 * connections, 0}, "or silent": {true, -1, 2*connections - 1, 2 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			var tries atomic.Int32
			start := time.Now()
			fanOut(t.Context(), func(ctx context.Context, n int) (int, bool) {
				if tries.Add(1); n > 0 && c.others < 0 {
					<-ctx.Done()
				}
				return n, n == 0 && c.first || n > 0 && c.others > 0
			})
			assert.Equal(t, c.tries, tries.Load(), name)
			assert.Equal(t, c.takes, time.Since(start), name)
		})
	}
}

func TestWhenEachAddressOfANameIsTried(t *testing.T) {
	config := look(t).Config
	config.LookupHost = func(_ context.Context, name string) ([]string, error) {
		return map[bool][]string{true: {"a"}, false: {"a", "b"}}[name == "one"], nil
	}
	for host, want := range map[string]int{"two:1": 2, "one:1": 0, "127.0.0.1:1": 0} {
		assert.Len(t, config.addressesOf(t.Context(), &url.URL{Host: host}), want, host)
	}
	config.Route.Proxy = http.ProxyURL(&url.URL{})
	assert.Empty(t, config.addressesOf(t.Context(), &url.URL{Host: "two:1"}))
}

func TestTheWayToAServer(t *testing.T) {
	for answer, want := range map[string]string{"{}": "/version answers", failing: "no HTTP answer comes"} {
		s, came := serve(t, map[string]string{"version": answer}), &layers{}
		address := s.url().Host
		came.address.Store(&address)
		came.tls.Store(true)
		assert.Contains(t, look(t).wayTo(t.Context(), s.url(), came), want)
		came.tls.Store(false)
		assert.NotContains(t, look(t).wayTo(t.Context(), s.url(), came), "the name")
		assert.Contains(t, look(t).wayTo(t.Context(), &url.URL{Host: "a.example"}, came), "gives 127.0.0.1, from DNS")
	}
	dialled := &net.OpError{Addr: &net.TCPAddr{IP: net.IPv6loopback}}
	assert.Equal(t, []fact.Fact[bool]{fact.Known(true), fact.Known(false), {}}, []fact.Fact[bool]{
		isLocal(&url.URL{Host: "a"}, dialled), isLocal(&url.URL{Host: "198.51.100.77"}, dialled),
		isLocal(&url.URL{Host: "a"}, &net.OpError{}),
	})
}

func TestWhatTheServerSaysToTheToken(t *testing.T) {
	own, err := token.Generate()
	require.NoError(t, err)
	for _, c := range []struct{ who, review, want string }{
		{"status: {userInfo: {username: a}}", failing, "true false a"},
		{"{code: 404}", "{}", "true false system:bootstrap:" + own.ID()},
		{forbidden, forbidden, "true false system:bootstrap:" + own.ID()},
		{forbidden, "{code: 401}", "false true "},
		{failing, "{}", "failed"},
	} {
		s := serve(t, map[string]string{"selfsubjectreviews": c.who, "selfsubjectaccessreviews": c.review})
		l := having(t, s, s)
		l.Join.Token, l.node.given, l.node.best.Status = own, l.content.CAs, 200
		l.chooseTarget()
		l.openSession(t.Context())
		got := l.s.Session.Value
		assert.Equal(t, c.want, map[bool]string{true: fmt.Sprint(got.Accepted, got.Rejections > 0, " ", got.Identity.User),
			false: "failed"}[l.s.Session.OK()], c)
		assert.Equal(t, got.Accepted, l.session.client != nil, c)
	}
	for want, change := range map[string]func(*Collector){
		"no token to try":     func(l *Collector) { l.Given.AnyNode = true },
		"was not sent":        func(l *Collector) { l.Join.Token = own },
		"could not be listed": func(l *Collector) { l.Given.AnyNode, l.admin.tokens.Failure = true, &fact.Failure{} },
	} {
		l := look(t)
		l.node.advertised.best.Status = 200
		change(l)
		l.openSession(t.Context())
		assert.Contains(t, l.s.Session.Failure.Text, want)
	}
}
