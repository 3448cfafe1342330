package gather

import (
	"crypto/tls"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/testcluster/pki"
)

// A server answers the ends of paths with JSON, of which a code is its status too. All else is not found.
type server struct {
	*httptest.Server
	ca *pki.Authority

	mu      sync.Mutex
	answers map[string]string
	// got has each request's path, query and body.
	got []string
}

func serve(t *testing.T, answers map[string]string) *server {
	s := &server{ca: pki.New("ca", time.Now()), answers: answers}
	s.Server = httptest.NewUnstartedServer(s)
	s.TLS = &tls.Config{Certificates: []tls.Certificate{s.ca.Serving(time.Now().Add(pki.Year))}}
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

const (
	forbidden = `{code: 403, reason: Forbidden, message: 'a is forbidden: User "a" cannot get resource "a"'}`
	failing   = `{code: 500, reason: InternalError}`
)

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	query, _ := url.QueryUnescape(r.URL.RawQuery)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.got = append(s.got, r.URL.Path+"?"+query+" "+string(body))
	answer := `{code: 404, reason: NotFound}`
	for end, text := range s.answers {
		if strings.HasSuffix(r.URL.Path, end) {
			answer = text
		}
	}
	var status struct{ Code int }
	if _ = yaml.Unmarshal([]byte(answer), &status); status.Code != 0 {
		w.WriteHeader(status.Code)
	}
	data, _ := yaml.YAMLToJSON([]byte(strings.ReplaceAll(answer, "SELF", "https://"+r.Host)))
	_, _ = w.Write(data)
}

func (s *server) requests() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.got, "\n")
}

func (s *server) config() *rest.Config {
	return &rest.Config{Host: s.URL, TLSClientConfig: rest.TLSClientConfig{CAData: s.ca.PEM()}}
}

func (s *server) url() *url.URL { return &url.URL{Scheme: "https", Host: s.Listener.Addr().String()} }

func look(t *testing.T) *Collector {
	l := New(Config{Timeout: time.Minute, Now: time.Now, Logger: slog.New(slog.DiscardHandler),
		Route: transport.Route{Proxy: http.ProxyURL(nil)}})
	t.Cleanup(l.Close)
	return l
}

// asAdmin is a look whose admin is connected to the server.
func (s *server) asAdmin(t *testing.T) *Collector {
	l := look(t)
	l.Admin, l.s.Admin.Usable = s.config(), true
	require.NoError(t, l.connectAsAdmin(t.Context()))
	return l
}

func object[T any](t *testing.T, text string) *T {
	decoded := new(T)
	require.NoError(t, yaml.Unmarshal([]byte(text), decoded))
	return decoded
}
