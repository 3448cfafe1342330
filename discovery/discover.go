// Package discovery lets a node find and verify its cluster, as kubeadm join does.
//
// A node calls [Discover] with an endpoint, a token and a CA pin, and gets a
// [Result] that makes its bootstrap kubeconfig. [DiscoverFile] starts from a
// kubeconfig instead. An installer calls [Publish], [WaitSigned] and
// [PinsFromPEM].
//
// # Trust
//
// The first read of cluster-info is unverified and carries no credentials. The
// token verifies its signature. For the second read only pinned certificates
// are roots, and the rest of the bundle may serve as intermediates. Once that
// server returns the same kubeconfig, the whole bundle is trusted. Each attempt
// dials again and follows no redirect. The token is never sent.
package discovery

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/conn/endpoint"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/jws"
	"github.com/kubejoin/kubejoin/token"
)

// Config describes token discovery. Endpoint, Token and either Pins or
// InsecureSkipPinning are required.
type Config struct {
	// Endpoint is host:port.
	Endpoint string
	// Token verifies the signature. It is never sent.
	Token token.Token
	// Pins are the CAs that may vouch for the server. Pins that are given are
	// always enforced.
	Pins []Pin
	// InsecureSkipPinning allows Pins to be empty. Anyone who knows the token
	// can then pose as the cluster.
	InsecureSkipPinning bool
	// InsecureTrustBundle asks for kubeadm's rule: when one certificate of the
	// bundle is pinned, any of them may vouch for the server.
	InsecureTrustBundle bool

	// Backoff spaces the attempts. Zero is kubeadm's five seconds.
	Backoff Backoff
	// Timeout bounds each of the two fetches with its retries, as in kubeadm.
	// Zero is five minutes.
	Timeout time.Duration
	// RequestTimeout bounds one request. Zero is ten seconds.
	RequestTimeout time.Duration
	// Proxy chooses a proxy. Nil follows HTTPS_PROXY and NO_PROXY.
	Proxy func(*http.Request) (*url.URL, error)
	// Dial opens connections, and must return when its context ends. Nil uses
	// a net.Dialer.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Now is the clock for certificates. Nil is time.Now.
	Now func() time.Time
	// Logger, if set, gets a line for each failed attempt that is repeated.
	Logger *slog.Logger
	// OnRetry, if set, is called for each failed attempt that is repeated.
	OnRetry func(*Error)
}

// LogValue logs the join parameters with the token masked.
func (c Config) LogValue() slog.Value {
	return slog.GroupValue(slog.String("endpoint", quote.Text(c.Endpoint)), slog.Any("token", c.Token),
		slog.Any("pins", c.Pins),
		slog.Bool("insecureSkipPinning", c.InsecureSkipPinning), slog.Bool("insecureTrustBundle", c.InsecureTrustBundle))
}

// Discover finds and verifies the cluster. It retries what kubeadm retries
// (failed requests and a missing signature) and stops where kubeadm stops. A
// failure is an [*Error], unless ctx had already ended or a duration is negative.
func Discover(ctx context.Context, config Config) (*Result, error) {
	return config.discover(ctx, false)
}

// DiscoverOnce makes one fully verified attempt. [Error.Retryable] says whether
// another is worth making.
func DiscoverOnce(ctx context.Context, config Config) (*Result, error) {
	return config.discover(ctx, true)
}

func (c Config) validate() error {
	if err := endpoint.Check(c.Endpoint); err != nil {
		return stop(kubejoin.CodeEndpointMalformed, fmt.Errorf("the endpoint is not host:port: %w", err))
	}
	switch {
	case c.Token.IsZero():
		return stop(kubejoin.CodeJoinParamsIncomplete, errors.New("no token was given"))
	case slices.Contains(c.Pins, Pin{}):
		return stop(kubejoin.CodeCAPinMalformed, errors.New("a pin is the zero value"))
	case len(c.Pins) == 0 && !c.InsecureSkipPinning:
		return stop(kubejoin.CodeJoinParamsIncomplete, errors.New("no CA pin was given, and InsecureSkipPinning is not set"))
	}
	return nil
}

func (c Config) discover(ctx context.Context, once bool) (*Result, error) {
	plan := schedule{once, c.Backoff, c.Timeout, c.Logger, c.OnRetry}
	if err := cmp.Or(c.validate(), plan.validate(c.RequestTimeout)); err != nil {
		return nil, err
	}
	if c.Now == nil {
		c.Now = time.Now
	}

	var first clusterinfo.Answer
	if err := plan.run(ctx, func(ctx context.Context) *Error {
		if first = c.fetch(ctx, trust.Unverified(), time.Time{}); first.Failure != nil {
			return again(first.Failure.Code, first.Failure)
		}
		return verify(first.ConfigMap, c.Token)
	}); err != nil {
		return nil, err
	}
	content, err := clusterinfo.Read(first.ConfigMap)
	if err != nil {
		return nil, stop(kubejoin.CodeClusterInfoMalformed, err)
	}
	if len(c.Pins) > 0 {
		anchor, err := c.anchor(content.CAs)
		if err != nil {
			return nil, err
		}
		if err := plan.run(ctx, func(ctx context.Context) *Error { return c.confirm(ctx, anchor, first) }); err != nil {
			return nil, err
		}
	}
	return &Result{Server: content.Server, CAData: content.CAData, Endpoint: c.Endpoint, route: c.route()}, nil
}

func (c Config) route() transport.Route { return transport.Route{Proxy: c.Proxy, Dial: c.Dial} }

func (c Config) fetch(ctx context.Context, config *tls.Config, serverTime time.Time) clusterinfo.Answer {
	t := c.route().New(config)
	defer t.Close()
	return clusterinfo.Fetch(ctx, t, &url.URL{Scheme: "https", Host: c.Endpoint},
		cmp.Or(c.RequestTimeout, apicall.Default), trust.Clocks{Local: c.Now(), Server: serverTime})
}

// verify turns the outcome of a signature check into kubeadm's decision.
func verify(clusterInfo *corev1.ConfigMap, t token.Token) *Error {
	switch err := jws.VerifyConfigMap(clusterInfo, t); {
	case err == nil:
		return nil
	case errors.Is(err, jws.ErrUnsigned):
		return again(kubejoin.CodeSignatureMissing, err)
	case errors.Is(err, jws.ErrNoKubeconfig):
		return stop(kubejoin.CodeClusterInfoMalformed, err)
	default:
		return stop(kubejoin.CodeSignatureInvalid, err)
	}
}

func (c Config) anchor(bundle []*x509.Certificate) (trust.Anchor, error) {
	anchor := trust.Anchor{Intermediates: bundle}
	for _, cert := range bundle {
		if slices.Contains(c.Pins, PinOf(cert)) {
			anchor.Roots = append(anchor.Roots, cert)
		}
	}
	if len(anchor.Roots) == 0 {
		return anchor, stop(kubejoin.CodeCAPinMismatch,
			fmt.Errorf("--discovery-token-ca-cert-hash matches none of the %d CA certificates in cluster-info at %s",
				len(bundle), quote.Text(c.Endpoint)))
	}
	if c.InsecureTrustBundle {
		anchor.Roots = bundle
	}
	return anchor, nil
}

// confirm reads cluster-info again, from a server that the anchor vouches for.
func (c Config) confirm(ctx context.Context, anchor trust.Anchor, first clusterinfo.Answer) *Error {
	host, _, _ := net.SplitHostPort(c.Endpoint)
	second := c.fetch(ctx, anchor.TLS(host, c.Now), first.Date)
	if second.Failure != nil {
		var refused *tls.CertificateVerificationError
		bundle := trust.Anchor{Roots: anchor.Intermediates}
		if errors.As(second.Failure, &refused) && !anchor.Issued(refused.UnverifiedCertificates) &&
			bundle.Verify(refused.UnverifiedCertificates, host, c.Now()) == nil {
			return stop(kubejoin.CodeCAPinNotIssuer,
				fmt.Errorf("the certificate of %s was issued by a CA that is in cluster-info but whose hash was not given",
					quote.Text(c.Endpoint)))
		}
		return again(second.Failure.Code, second.Failure)
	}
	if _, signed := second.ConfigMap.Data[api.JWSSignatureKeyPrefix+c.Token.ID()]; !signed {
		return verify(second.ConfigMap, c.Token)
	}
	if second.ConfigMap.Data[api.KubeConfigKey] != first.ConfigMap.Data[api.KubeConfigKey] {
		return stop(kubejoin.CodeClusterInfoChanged,
			errors.New("the verified server returned another kubeconfig than the first read did"))
	}
	return nil
}
