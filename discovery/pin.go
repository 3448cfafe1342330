package discovery

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/kube/kubeconfig"
	"github.com/kubejoin/kubejoin/internal/text/charset"
)

// Pin is the SHA-256 of a CA certificate's public key. It is public and
// comparable. The zero value is invalid and matches nothing.
type Pin struct{ sum [sha256.Size]byte }

// ParsePin reads "sha256:" and 64 hex digits, in either case. It refuses the
// hash of empty input, which a failed openssl pipeline prints. The error never
// repeats s, which may be a misplaced secret.
func ParsePin(s string) (Pin, error) {
	digits, prefixed := strings.CutPrefix(strings.ToLower(s), "sha256:")
	sum, err := hex.DecodeString(digits)
	var flaw string
	switch {
	case s == "":
		flaw = "it is empty"
	case !prefixed:
		flaw = `it does not begin with "sha256:"`
	case strings.Trim(digits, "0123456789abcdef") != "":
		flaw = "it holds a character that is no hex digit"
	case err != nil || len(sum) != sha256.Size:
		flaw = fmt.Sprintf("it has %d hex digits, not 64", len(digits))
	case [sha256.Size]byte(sum) == sha256.Sum256(nil):
		flaw = "it is the SHA-256 of empty input, so the command that made it failed"
	case [sha256.Size]byte(sum) == [sha256.Size]byte{}:
		flaw = "it is all zeros"
	default:
		return Pin{[sha256.Size]byte(sum)}, nil
	}
	return Pin{}, errors.New("malformed CA certificate hash: " + flaw)
}

// PinOf returns the pin of a certificate.
func PinOf(cert *x509.Certificate) Pin { return Pin{sha256.Sum256(cert.RawSubjectPublicKeyInfo)} }

// PinsFromPEM returns the pin of each certificate in a bundle, in order and
// without repeats.
func PinsFromPEM(bundle []byte) ([]Pin, error) {
	certs, err := trust.Certificates([]byte(charset.Decode(bundle)))
	if err != nil {
		return nil, fmt.Errorf("reading the CA bundle: %w", err)
	}
	var pins []Pin
	for _, cert := range certs {
		if pin := PinOf(cert); !slices.Contains(pins, pin) {
			pins = append(pins, pin)
		}
	}
	return pins, nil
}

// PinsFromKubeconfig returns the pins of a kubeconfig's current cluster. The CA
// must be embedded: no file is opened.
func PinsFromKubeconfig(data []byte) ([]Pin, error) {
	config, err := kubeconfig.Load(data)
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	cluster, err := kubeconfig.Cluster(config)
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	if len(cluster.CertificateAuthorityData) == 0 {
		return nil, errors.New("the kubeconfig has no certificate-authority-data; if it names a CA file, pass that file's " +
			"content to PinsFromPEM")
	}
	return PinsFromPEM(cluster.CertificateAuthorityData)
}

// IsZero reports whether p is the zero value.
func (p Pin) IsZero() bool { return p == Pin{} }

// String returns "sha256:" and 64 lower-case hex digits, or "" for the zero value.
func (p Pin) String() string {
	if p.IsZero() {
		return ""
	}
	return "sha256:" + hex.EncodeToString(p.sum[:])
}

// MarshalText returns the same as String.
func (p Pin) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads a pin as [ParsePin] does. Empty text gives the zero value.
func (p *Pin) UnmarshalText(text []byte) (err error) {
	if *p = (Pin{}); len(text) > 0 {
		*p, err = ParsePin(string(text))
	}
	return err
}
