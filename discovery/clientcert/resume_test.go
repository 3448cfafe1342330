package clientcert_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/keyutil"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/discovery/clientcert"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
	"github.com/kubejoin/kubejoin/internal/testcluster/loopback"
	"github.com/kubejoin/kubejoin/internal/testing/secrettest"
)

func withKey(t *testing.T) clientcert.Request {
	request := clientcert.ForNode("worker-1")
	var err error
	request.KeyPEM, err = keyutil.MakeEllipticPrivateKeyPEM()
	require.NoError(t, err)
	return request
}

func TestAStoredKeyFindsItsRequestAgain(t *testing.T) {
	cluster, request := discoverytest.New(t), withKey(t)
	for range 2 {
		credential, err := clientcert.Obtain(t.Context(), bootstrap(cluster), request)
		require.NoError(t, err)
		assert.Equal(t, request.KeyPEM, credential.RESTConfig().KeyData)
		assert.Len(t, requestsOf(t, cluster), 1)
	}
	request.Lifetime = time.Hour
	_, err := clientcert.Obtain(t.Context(), bootstrap(cluster), request)
	require.NoError(t, err)
	assert.Len(t, requestsOf(t, cluster), 2, "another lifetime is another request")
	assert.NotContains(t, secrettest.Printed(request), strings.Split(string(request.KeyPEM), "\n")[1])
}

func TestAStoredKeyGetsNoCertificateThatIsHalfSpent(t *testing.T) {
	earlier := func() time.Time { return time.Now().Add(-40 * time.Minute) }
	cluster, request := discoverytest.New(t, discoverytest.WithClock(earlier)), withKey(t)
	request.Lifetime = time.Hour
	first, err := clientcert.Obtain(t.Context(), bootstrap(cluster), request)
	require.NoError(t, err)
	second, err := clientcert.Obtain(t.Context(), bootstrap(cluster), request)
	require.NoError(t, err)
	assert.NotEqual(t, first.RequestName, second.RequestName)
}

func TestABadKeyIsNamedAndNothingIsAsked(t *testing.T) {
	cluster, request := discoverytest.New(t), clientcert.ForNode("worker-1")
	request.KeyPEM = cluster.CAData()
	_, err := clientcert.Obtain(t.Context(), bootstrap(cluster), request)
	require.ErrorContains(t, err, "Request.KeyPEM")
	assert.Empty(t, requestsOf(t, cluster))
}

func TestAnErrorHasACode(t *testing.T) {
	for fault, code := range map[discoverytest.Fault]kubejoin.Code{
		discoverytest.TokenUnknown:      kubejoin.CodeTokenRejected,
		discoverytest.TokenInOtherGroup: kubejoin.CodeJoinPermissionMissing,
	} {
		t.Run(string(fault), func(t *testing.T) {
			_, err := clientcert.Obtain(t.Context(), bootstrap(discoverytest.New(t, fault)), clientcert.ForNode("worker-1"))
			var failure *clientcert.Error
			require.ErrorAs(t, err, &failure)
			assert.Equal(t, code, failure.Code)
			assert.False(t, failure.Retryable)
		})
	}
}

func TestKubeconfigsKeepTheProxy(t *testing.T) {
	cluster := discoverytest.New(t)
	var network loopback.Network
	t.Cleanup(network.Close)
	network.Allow(cluster.Endpoint())
	address, err := network.Proxy()
	require.NoError(t, err)
	proxy := &url.URL{Scheme: "http", Host: address}
	config := cluster.DiscoveryConfig()
	config.Dial, config.Proxy = nil, http.ProxyURL(proxy)

	result, err := discovery.Discover(t.Context(), config)
	require.NoError(t, err)
	bootstrap, err := result.RESTConfig(cluster.Token())
	require.NoError(t, err)
	credential, err := clientcert.Obtain(t.Context(), bootstrap, clientcert.ForNode("worker-1"))
	require.NoError(t, err)

	first, err := result.Kubeconfig(cluster.Token())
	require.NoError(t, err)
	second, err := credential.Kubeconfig()
	require.NoError(t, err)
	assert.Contains(t, string(first), "proxy-url: "+proxy.String())
	assert.Contains(t, string(second), "proxy-url: "+proxy.String())
}
