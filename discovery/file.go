package discovery

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/conn/endpoint"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
	"github.com/kubejoin/kubejoin/internal/kube/discoveryfile"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// FileConfig describes file or HTTPS discovery.
type FileConfig struct {
	// Location is a path or an https URL, as for kubeadm's --discovery-file.
	Location string
	// Kubeconfig, if set, is the file's content. Location then only anchors
	// relative paths.
	Kubeconfig []byte
	// RootCAs verify an https Location, and the API server if the file has no
	// CA. Nil means the system's roots.
	RootCAs *x509.CertPool

	// The remaining fields are those of [Config].
	Backoff        Backoff
	Timeout        time.Duration
	RequestTimeout time.Duration
	Proxy          func(*http.Request) (*url.URL, error)
	Dial           func(ctx context.Context, network, address string) (net.Conn, error)
	Now            func() time.Time
	Logger         *slog.Logger
	OnRetry        func(*Error)
}

// String returns the location alone: the content may hold credentials.
func (c FileConfig) String() string {
	location, _, _ := strings.Cut(c.Location, "?")
	return "discovery file " + quote.Value(location)
}

// GoString returns the same as String, for %#v.
func (c FileConfig) GoString() string { return c.String() }

// LogValue logs the same as String.
func (c FileConfig) LogValue() slog.Value { return slog.StringValue(c.String()) }

// DiscoverFile starts from a kubeconfig, whose CA is the anchor: no signature
// and no pin applies. It waits until that server answers a request for
// cluster-info, made with the file's credentials; a 403 counts as an answer.
// The CA in cluster-info is adopted only if the file has none.
//
// A file that turns verification off is refused, and so is a downloaded one
// that names local files or commands.
func DiscoverFile(ctx context.Context, config FileConfig) (*Result, error) {
	plan := schedule{false, config.Backoff, config.Timeout, config.Logger, config.OnRetry}
	if err := plan.validate(config.RequestTimeout); err != nil {
		return nil, err
	}
	file, err := config.load(ctx)
	if err != nil {
		return nil, stop(discoveryfile.CodeOf(err), err)
	}
	var answer clusterinfo.Answer
	if err := plan.run(ctx, func(ctx context.Context) *Error {
		if answer = file.Fetch(ctx); answer.Failure != nil {
			return again(answer.Failure.Code, answer.Failure)
		}
		return nil
	}); err != nil {
		return nil, err
	}

	result := &Result{
		Server: file.Cluster.Server, CAData: file.Cluster.CertificateAuthorityData, Endpoint: endpoint.Of(file.URL),
		route: transport.Route{Proxy: config.Proxy, Dial: config.Dial},
		file:  func() (*api.Cluster, *api.AuthInfo) { return file.Cluster.DeepCopy(), file.User.DeepCopy() },
	}
	if len(result.CAData) == 0 && answer.ConfigMap != nil {
		if content, err := clusterinfo.Read(answer.ConfigMap); err == nil {
			result.CAData = content.CAData
		}
	}
	if len(result.CAData) == 0 {
		return nil, stop(kubejoin.CodeDiscoveryFileInvalid,
			errors.New("neither the discovery file nor cluster-info gives the cluster's CA"))
	}
	return result, nil
}

func (c FileConfig) load(ctx context.Context) (*discoveryfile.File, error) {
	source := discoveryfile.Source{
		Location: c.Location, Content: c.Kubeconfig, Roots: c.RootCAs,
		Route: transport.Route{Proxy: c.Proxy, Dial: c.Dial}, Timeout: cmp.Or(c.RequestTimeout, apicall.Default),
		Now: c.Now,
	}
	if source.Now == nil {
		source.Now = time.Now
	}
	return source.Load(ctx)
}
