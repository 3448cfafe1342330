package trust_test

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/testcluster/pki"
)

func TestVerifyAndExplain(t *testing.T) {
	now := time.Now()
	root, stranger := pki.New("ca", now), pki.New("ca", now) // the names are alike
	middle := root.Intermediate("middle", now)
	certs := func(all ...*x509.Certificate) []*x509.Certificate { return all }
	leaf := func(by *pki.Authority, left time.Duration) []*x509.Certificate {
		return certs(by.Serving(now.Add(left)).Leaf)
	}
	anchor := trust.Anchor{Roots: certs(root.Certificate)}
	for name, row := range map[string]struct {
		anchor trust.Anchor
		chain  []*x509.Certificate
		host   string
		clocks trust.Clocks
		want   k.Code
		issued bool
	}{
		"issued": {anchor: anchor, chain: leaf(root, time.Hour), issued: true},
		"through the bundle": {anchor: trust.Anchor{Roots: anchor.Roots, Intermediates: certs(middle.Certificate)},
			chain: leaf(middle, time.Hour), issued: true},
		"the bundle is no root": {anchor: trust.Anchor{Roots: anchor.Roots, Intermediates: certs(stranger.Certificate)},
			chain: leaf(stranger, time.Hour), want: k.CodeClusterInfoCAStale},
		"the server sends its CA": {
			anchor: anchor, chain: append(leaf(stranger, time.Hour), stranger.Certificate), want: k.CodeClusterInfoCAStale,
		},
		"no roots":       {chain: leaf(root, time.Hour), want: k.CodeClusterInfoCAStale},
		"no certificate": {anchor: anchor, want: k.CodeServingCertInvalid},
		"another name": {
			anchor: anchor, chain: leaf(root, time.Hour), host: "other", want: k.CodeServingCertNameMismatch, issued: true,
		},
		"expired": {
			anchor: anchor, chain: leaf(root, -time.Hour), want: k.CodeServingCertExpired, issued: true,
		},
		"not valid yet": {anchor: anchor, chain: leaf(root, 3*pki.Year), want: k.CodeClockSkew, issued: true},
		"our clock is ahead": {anchor: anchor, chain: leaf(root, -time.Hour),
			clocks: trust.Clocks{Server: now.Add(-2 * time.Hour)}, want: k.CodeClockSkew, issued: true},
	} {
		host := cmp.Or(row.host, "127.0.0.1")
		var code k.Code
		err := row.anchor.Verify(row.chain, host, now)
		if row.clocks.Local = now; err != nil {
			code, _ = trust.Explain(err, row.chain, row.clocks)
		}
		assert.Equal(t, row.want, code, name)
		assert.Equal(t, row.issued, row.anchor.Issued(row.chain), name)
		handshake := row.anchor.TLS(host,
			func() time.Time { return now }).VerifyConnection(tls.ConnectionState{PeerCertificates: row.chain})
		assert.Equal(t, err == nil, handshake == nil, name)
	}
}

func TestCertificates(t *testing.T) {
	ca := pki.New("ca", time.Now()).PEM()
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte{1}})
	certs, err := trust.Certificates(slices.Concat(key, ca, ca))
	require.NoError(t, err)
	assert.Len(t, certs, 2)
	for _, bad := range [][]byte{nil, key, ca[:len(ca)/2],
		slices.Concat(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte{1}}))} {
		_, err := trust.Certificates(bad)
		assert.Error(t, err)
	}
}
