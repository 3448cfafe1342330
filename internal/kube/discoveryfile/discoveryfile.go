// Package discoveryfile loads the kubeconfig that file discovery starts from.
package discoveryfile

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/conn/endpoint"
	"github.com/kubejoin/kubejoin/internal/conn/execplugin"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
	"github.com/kubejoin/kubejoin/internal/kube/kubeconfig"
	"github.com/kubejoin/kubejoin/internal/text/intake"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Source says where the file is and how to reach what it names.
type Source struct {
	// Location is a path or an https URL. Content, if set, is used in its place.
	Location string
	Content  []byte
	Roots    *x509.CertPool
	Route    transport.Route
	Timeout  time.Duration
	Now      func() time.Time
}

// File is a discovery file with everything that it refers to read in.
type File struct {
	Cluster *api.Cluster
	User    *api.AuthInfo // nil when there is none
	URL     *url.URL

	source Source
	rest   *rest.Config
	tls    *tls.Config
}

// Load reads and validates the file.
func (s Source) Load(ctx context.Context) (*File, error) {
	f, err := s.load(ctx)
	if err != nil {
		name, _, _ := strings.Cut(s.Location, "?") // a query may hold a signature
		return nil, fmt.Errorf("the discovery file %s: %w", quote.Value(name), err)
	}
	return f, nil
}

func (s Source) load(ctx context.Context) (f *File, err error) {
	remote := strings.Contains(s.Location, "://")
	switch {
	case len(s.Content) > 0:
	case s.Location == "":
		err = errors.New("neither a location nor content was given")
	case remote:
		s.Content, err = s.download(ctx)
	default:
		s.Content, err = intake.ReadFile(s.Location)
		err = quote.Error(err)
	}
	if err != nil {
		return nil, err
	}
	config, err := kubeconfig.Load(s.Content)
	if err != nil {
		return nil, err
	}
	f = &File{source: s, User: kubeconfig.User(config)}
	if f.Cluster, err = kubeconfig.Cluster(config); err != nil {
		return nil, err
	}
	if f.URL, err = endpoint.URL(f.Cluster.Server); err != nil {
		return nil, fmt.Errorf("its server: %w", err)
	}
	f.Cluster.Server = f.URL.String()
	if f.Cluster.InsecureSkipTLSVerify {
		return nil, errors.New("it sets insecure-skip-tls-verify, so nothing would verify the cluster")
	}
	if remote && f.usesThisMachine() {
		return nil, errors.New("a downloaded file may not name local files or commands")
	}
	if err := kubeconfig.Inline(f.Cluster, f.User, filepath.Dir(s.Location)); err != nil {
		return nil, err
	}
	if f.rest, err = kubeconfig.REST(f.Cluster, f.User); err != nil {
		return nil, err
	}
	if f.rest, err = execplugin.Resolve(ctx, f.rest, s.Timeout); err != nil {
		return nil, err
	}
	f.tls, err = transport.TLS(f.rest, s.Now)
	if err == nil && len(f.Cluster.CertificateAuthorityData) == 0 {
		f.tls.RootCAs = s.Roots
	}
	return f, err
}

func (f *File) usesThisMachine() bool {
	u := f.User
	return f.Cluster.CertificateAuthority != "" ||
		u != nil && (u.ClientCertificate != "" || u.ClientKey != "" || u.TokenFile != "" || u.Exec != nil ||
			u.AuthProvider != nil)
}

func (s Source) download(ctx context.Context) ([]byte, error) {
	u, err := url.Parse(s.Location)
	if err != nil || u.Scheme != "https" {
		return nil, errors.New("a URL must be valid and begin with https://")
	}
	t := s.Route.New(&tls.Config{MinVersion: tls.VersionTLS12, RootCAs: s.Roots, Time: s.Now})
	defer t.Close()
	resp, body, err := transport.Send(ctx, t, transport.Request{URL: s.Location, Timeout: s.Timeout})
	if err != nil {
		return nil, transport.Explain(err, u.Host, trust.Clocks{Local: s.Now()})
	}
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("its server answered %d %s, and only 200 is accepted", resp.StatusCode,
			http.StatusText(resp.StatusCode))
	}
	return body, nil
}

// Fetch asks for cluster-info with the file's CA and credentials. A 403 is no
// failure, since the server was verified; the answer then has no ConfigMap.
func (f *File) Fetch(ctx context.Context) clusterinfo.Answer {
	t := f.source.Route.For(f.rest).New(f.tls.Clone())
	defer t.Close()
	rt, err := rest.HTTPWrappersForConfig(f.rest, t)
	if err != nil {
		return clusterinfo.Answer{Failure: transport.Fail(kubejoin.CodeDiscoveryFileInvalid, err,
			"the file's credentials: %s", quote.Text(err.Error()))}
	}
	answer := clusterinfo.Fetch(ctx, rt, f.URL, f.source.Timeout, trust.Clocks{Local: f.source.Now()})
	switch failure := answer.Failure; {
	case failure == nil:
	case answer.Status == http.StatusForbidden:
		answer.Failure = nil
	case answer.Status == http.StatusUnauthorized && kubeconfig.HasCredentials(f.User):
		failure.Code, failure.Text = kubejoin.CodeKubeconfigRejected,
			quote.Text(f.URL.Host)+" refuses the discovery file's credentials"
	case failure.Code == kubejoin.CodeClusterInfoCAStale:
		failure.Code, failure.Text = kubejoin.CodeDiscoveryFileInvalid, failure.Text+", which is the discovery file's"
	}
	if failure := answer.Failure; failure != nil { // a server may repeat what it was sent
		failure.Text = quote.Error(failure, f.rest.BearerToken, f.rest.Password).Error()
	}
	return answer
}

// CodeOf returns the code of an error of Load.
func CodeOf(err error) kubejoin.Code {
	if plugin := new(*execplugin.Failure); errors.As(err, plugin) {
		return kubejoin.CodeCredentialPluginFailed
	}
	return kubejoin.CodeDiscoveryFileInvalid
}

// REST returns the file's server and credentials.
func (f *File) REST() *rest.Config { return rest.CopyConfig(f.rest) }
