package joinconfig

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/internal/conn/endpoint"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/token"
)

// ForCluster returns the parameters of a token join of the cluster that a client
// configuration reaches: its server as the endpoint, and a pin for each of its CAs.
// It makes no request. If nodes reach the cluster at another address, set Endpoint.
func ForCluster(config *rest.Config, t token.Token) (Params, error) {
	if config == nil || t.IsZero() {
		return Params{}, errors.New("join parameters need a client configuration and a token")
	}
	host := config.Host
	if !strings.Contains(host, "://") {
		host = "https://" + host
	}
	server, err := endpoint.URL(host)
	if err == nil && strings.Trim(server.Path, "/") != "" {
		err = errors.New("it has a path, which a join's endpoint cannot have")
	}
	if err != nil {
		return Params{}, fmt.Errorf("the cluster's server: %w", err)
	}
	bundle := config.CAData
	if len(bundle) == 0 && config.CAFile == "" {
		return Params{}, errors.New("the client configuration has no CA, so nothing can be pinned")
	} else if len(bundle) == 0 {
		if bundle, err = os.ReadFile(config.CAFile); err != nil {
			return Params{}, fmt.Errorf("the cluster's CA: %w", quote.FileError(config.CAFile, err))
		}
	}
	pins, err := discovery.PinsFromPEM(bundle)
	if err != nil {
		return Params{}, fmt.Errorf("the cluster's CA: %w", err)
	}
	return Params{Endpoint: endpoint.Of(server), Token: t, Pins: pins}, nil
}
