package clientcert_test

import (
	"cmp"
	"context"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	authenticationv1 "k8s.io/api/authentication/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/discovery/clientcert"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
	"github.com/kubejoin/kubejoin/internal/testing/secrettest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func bootstrap(cluster *discoverytest.Cluster) *rest.Config {
	config := cluster.AdminConfig()
	config.BearerToken = cluster.Token().Reveal()
	return config
}

func requestsOf(t *testing.T, cluster *discoverytest.Cluster) []certificatesv1.CertificateSigningRequest {
	list, err := cluster.Clientset().CertificatesV1().CertificateSigningRequests().List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	return list.Items
}

func ExampleObtain() {
	ctx := context.Background()
	cluster, err := discoverytest.Start()
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	result, _ := discovery.Discover(ctx, cluster.DiscoveryConfig())
	config, _ := result.RESTConfig(cluster.Token())

	credential, err := clientcert.Obtain(ctx, config, clientcert.ForNode("worker-1"))
	fmt.Println(credential, err)
	// Output: certificate of "system:node:worker-1" with key **************** <nil>
}

func TestCredentialAuthenticatesAndHidesItsKey(t *testing.T) {
	cluster := discoverytest.New(t)
	credential, err := clientcert.Obtain(t.Context(), bootstrap(cluster), clientcert.ForNode("Worker-1"))
	require.NoError(t, err)
	text, err := credential.Kubeconfig()
	require.NoError(t, err)
	assert.NotContains(t, string(text), cluster.Token().RevealSecret())
	fromFile, err := clientcmd.RESTConfigFromKubeConfig(text)
	require.NoError(t, err)
	for _, config := range []*rest.Config{credential.RESTConfig(), fromFile} {
		self, err := kubernetes.NewForConfigOrDie(config).AuthenticationV1().SelfSubjectReviews().Create(t.Context(),
			&authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
		require.NoError(t, err)
		assert.Equal(t, "system:node:worker-1", self.Status.UserInfo.Username)
	}
	key := strings.Split(string(fromFile.KeyData), "\n")[1]
	assert.NotContains(t, secrettest.Printed(credential)+secrettest.Printed(*credential), key)
}

type onLog func()

func (f onLog) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestErrorSaysWhyNoCertificateCame(t *testing.T) {
	deny := func(cluster *discoverytest.Cluster) {
		request := requestsOf(t, cluster)[0]
		request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{
			{Type: certificatesv1.CertificateDenied},
		}
		_, err := cluster.Clientset().CertificatesV1().CertificateSigningRequests().Update(t.Context(), &request,
			metav1.UpdateOptions{})
		require.NoError(t, err)
	}
	for want, fault := range map[clientcert.Reason]discoverytest.Fault{
		clientcert.Unauthorized:       discoverytest.TokenUnknown,
		clientcert.Forbidden:          discoverytest.TokenInOtherGroup,
		clientcert.RefusedByAdmission: discoverytest.WebhookBlocksRequests,
		clientcert.Pending:            discoverytest.CSRNotApproved,
		clientcert.Denied:             discoverytest.CSRNotApproved,
		clientcert.NotIssued:          discoverytest.NoSigningKey,
		clientcert.Unreachable:        discoverytest.ServingCertExpired,
	} {
		cluster := discoverytest.New(t, fault)
		ctx, cancel := context.WithCancel(t.Context())
		request := clientcert.ForNode("n")
		request.Logger = slog.New(slog.NewTextHandler(onLog(func() {
			switch {
			case want == clientcert.Denied:
				deny(cluster)
			// it is pending first
			case want == clientcert.NotIssued && len(requestsOf(t, cluster)) > 0 && len(cluster.Requests()) < 2:
			default:
				cancel()
			}
		}), nil))
		_, err := clientcert.Obtain(ctx, bootstrap(cluster), request)
		cancel()
		var failure *clientcert.Error
		if assert.ErrorAs(t, err, &failure, want) {
			assert.Equal(t, want, failure.Reason, err)
		}
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestLostAnswersLeaveOneRequest(t *testing.T) {
	cluster := discoverytest.New(t)
	config, calls := bootstrap(cluster), 0
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			resp, err := next.RoundTrip(r)
			if calls++; err == nil && (calls == 1 || calls == 3) {
				return nil, cmp.Or(resp.Body.Close(), io.ErrUnexpectedEOF)
			}
			return resp, err
		})
	})
	_, err := clientcert.Obtain(t.Context(), config, clientcert.ForNode("n"))
	require.NoError(t, err)
	assert.Len(t, requestsOf(t, cluster), 1)
}

func TestWrongCalls(t *testing.T) {
	short := clientcert.ForNode("n")
	short.Lifetime = time.Minute
	for _, request := range []clientcert.Request{
		{}, clientcert.ForNode(""), short, {Subject: pkix.Name{CommonName: "a"}},
	} {
		_, err := clientcert.Obtain(t.Context(), &rest.Config{Host: "https://127.0.0.1:1"}, request)
		assert.ErrorContains(t, err, "clientcert: ")
	}
	_, err := clientcert.Obtain(t.Context(), nil, clientcert.ForNode("n"))
	assert.ErrorContains(t, err, "no server")
}

// A server answers a request's creation, and then each poll with a status.
type server struct {
	status int
	polls  []time.Duration
	start  time.Time
}

func (s *server) RoundTrip(req *http.Request) (*http.Response, error) {
	resp := &http.Response{
		StatusCode: http.StatusCreated,
		Header:     http.Header{},
		Body:       io.NopCloser(strings.NewReader("{}")),
	}
	if req.Method == http.MethodGet {
		resp.StatusCode, s.polls = s.status, append(s.polls, time.Since(s.start))
		resp.Header.Set("Retry-After", "7")
	}
	return resp, nil
}

func TestFailedPollsAreNotPendingAndRetryAfterIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, request := &server{status: http.StatusTooManyRequests, start: time.Now()}, clientcert.ForNode("a")
		request.Timeout = 10 * time.Second
		_, err := clientcert.Obtain(t.Context(), &rest.Config{Host: "https://127.0.0.1:1", Transport: s}, request)
		var failure *clientcert.Error
		require.ErrorAs(t, err, &failure)
		assert.Equal(t, clientcert.Unreachable, failure.Reason)
		assert.Equal(t, []time.Duration{20 * time.Millisecond, 7020 * time.Millisecond}, s.polls)
	})
}
