package transport

import (
	"crypto/tls"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// For returns the route with a client configuration's own proxy and dialer put first.
func (r Route) For(config *rest.Config) Route {
	if config.Proxy != nil {
		r.Proxy = config.Proxy
	}
	if config.Dial != nil {
		r.Dial = config.Dial
	}
	return r
}

// TLS returns the TLS settings of a client configuration, never nil.
func TLS(config *rest.Config, now func() time.Time) (*tls.Config, error) {
	settings, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, fmt.Errorf("its TLS settings: %w", quote.Error(err))
	}
	if settings == nil {
		settings = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	settings.Time = now
	return settings, nil
}
