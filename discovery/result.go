package discovery

import (
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubejoin/kubejoin/internal/conn/endpoint"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/kube/kubeconfig"
	"github.com/kubejoin/kubejoin/token"
)

// Result is a verified cluster.
type Result struct {
	// Server is the URL that cluster-info, or the discovery file, advertises.
	// The join goes on with this address.
	Server string
	// CAData is the cluster's CA bundle in PEM.
	CAData []byte
	// Endpoint is the host:port that was dialled.
	Endpoint string

	route transport.Route
	file  func() (*api.Cluster, *api.AuthInfo) // a function, so that no printing verb reaches the credentials
}

// Kubeconfig returns the kubelet's bootstrap kubeconfig. It holds the secret:
// write it with mode 0600. The bootstrap token need not be the one that
// verified the signature. After file discovery it may be zero, which keeps the
// file's own credentials.
//
// The kubeconfig has the proxy that Config.Proxy chooses for the server, and a discovery
// file's proxy-url and tls-server-name. A proxy from the environment is not written.
func (r *Result) Kubeconfig(bootstrap token.Token) ([]byte, error) {
	cluster, user, err := r.entries(bootstrap)
	if err != nil {
		return nil, err
	}
	if cluster.ProxyURL == "" {
		server, _ := endpoint.URL(cluster.Server) // entries has parsed it
		if cluster.ProxyURL, err = kubeconfig.ProxyURL(r.route.Proxy, server); err != nil {
			return nil, err
		}
	}
	return clientcmd.Write(kubeconfig.Single(cluster, user))
}

// RESTConfig returns the same as [Result.Kubeconfig] for client-go, with the
// proxy and dialer that discovery used.
func (r *Result) RESTConfig(bootstrap token.Token) (*rest.Config, error) {
	cluster, user, err := r.entries(bootstrap)
	if err != nil {
		return nil, err
	}
	config, err := kubeconfig.REST(cluster, user)
	if err != nil {
		return nil, err
	}
	config.Dial = r.route.Dial
	if config.Proxy == nil {
		config.Proxy = r.route.Proxy
	}
	return config, nil
}

func (r *Result) entries(bootstrap token.Token) (*api.Cluster, *api.AuthInfo, error) {
	server, err := endpoint.URL(r.Server)
	if err != nil {
		return nil, nil, fmt.Errorf("the result's server: %w", err)
	}
	if len(r.CAData) == 0 {
		return nil, nil, errors.New("the result has no CA to verify the server with")
	}
	cluster := &api.Cluster{}
	var user *api.AuthInfo
	if r.file != nil {
		cluster, user = r.file()
	}
	if !bootstrap.IsZero() {
		user = &api.AuthInfo{Token: bootstrap.Reveal()}
	}
	if !kubeconfig.HasCredentials(user) {
		return nil, nil, errors.New("no bootstrap token was given, and discovery brought no credentials")
	}
	cluster.Server, cluster.CertificateAuthorityData = server.String(), r.CAData
	return cluster, user, nil
}
