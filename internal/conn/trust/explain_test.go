package trust_test

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/testcluster/pki"
	"github.com/kubejoin/kubejoin/internal/testing/golden"
)

func TestWhyACertificateIsRefused(t *testing.T) {
	now := time.Now()
	ca := pki.New("own", now)
	leaf, later := ca.Serving(now).Leaf, now.Add(time.Hour)
	expired := func(c *x509.Certificate) error { return x509.CertificateInvalidError{Cert: c, Reason: x509.Expired} }
	for says, c := range map[string]struct {
		err    error
		clocks trust.Clocks
	}{
		"expired the serving certificate expired | !server's": {expired(leaf), trust.Clocks{Local: later}},
		`expired the CA certificate "own"`:                    {expired(ca.Certificate), trust.Clocks{Local: later}},
		"clock-skew | valid only from":                        {expired(leaf), trust.Clocks{Local: now.Add(-3 * pki.Year)}},
		"clock-skew | and the server's": {expired(leaf),
			trust.Clocks{Local: later, Server: now.Add(-time.Hour)}},
		"cert-expired": {expired(leaf),
			trust.Clocks{Local: later, Server: now.Add(time.Second)}},
		"serving-cert-expired": {expired(leaf),
			trust.Clocks{Local: now.Add(time.Second), Server: now.Add(-9 * time.Second)}},
		"name-mismatch | kubernetes, 127.0.0.1, ::1": {x509.HostnameError{Certificate: leaf}, trust.Clocks{}},
		`ca-stale | issuer "own"`:                    {x509.UnknownAuthorityError{}, trust.Clocks{}},
		"cert-invalid | a reason":                    {errors.New("a reason"), trust.Clocks{}},
		"cert-invalid": {x509.CertificateInvalidError{Cert: leaf,
			Reason: x509.IncompatibleUsage}, trust.Clocks{}},
	} {
		golden.Says(t, fmt.Sprintln(trust.Explain(c.err, []*x509.Certificate{leaf}, c.clocks)), says, "")
	}
}

func TestABlockWithHeadersIsNoCertificate(t *testing.T) {
	_, err := trust.Certificates(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Headers: map[string]string{"a": "b"},
		Bytes: pki.New("a", time.Now()).Certificate.Raw}))
	assert.Error(t, err)
}
