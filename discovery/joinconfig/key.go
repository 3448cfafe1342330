package joinconfig

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/kubejoin/kubejoin/internal/kube/certkey"
)

// CertificateKey opens the certificates that kubeadm uploaded for a
// control-plane join. It prints as a mask. The zero value is no key.
type CertificateKey struct {
	_      [0]func() // forbids ==, which would compare the pointers
	digits *string
}

// GenerateCertificateKey returns a new random key, for [UploadCertificates].
func GenerateCertificateKey() (CertificateKey, error) {
	key := make([]byte, 32)
	if _, err := rand.Read(key); err != nil {
		return CertificateKey{}, err
	}
	return ParseCertificateKey(hex.EncodeToString(key))
}

// ParseCertificateKey reads 64 hex digits. The error never repeats s.
func ParseCertificateKey(s string) (CertificateKey, error) {
	s = strings.ToLower(s)
	switch {
	case s == "":
		return CertificateKey{}, errors.New("malformed certificate key: it is empty")
	case strings.Trim(s, "0123456789abcdef") != "":
		return CertificateKey{}, errors.New("malformed certificate key: it holds a character that is no hex digit")
	case len(s) != 64:
		return CertificateKey{}, fmt.Errorf("malformed certificate key: it has %d hex digits, not 64", len(s))
	}
	return CertificateKey{digits: &s}, nil
}

// Reveal returns the 64 hex digits, or "" for the zero key.
func (k CertificateKey) Reveal() string {
	if k.IsZero() {
		return ""
	}
	return *k.digits
}

// IsZero reports whether k is the zero value.
func (k CertificateKey) IsZero() bool { return k.digits == nil }

// String returns a mask, or "" for the zero key.
func (k CertificateKey) String() string {
	if k.IsZero() {
		return ""
	}
	return "****************"
}

// GoString returns the same as String, for %#v.
func (k CertificateKey) GoString() string { return k.String() }

// LogValue logs the same as String.
func (k CertificateKey) LogValue() slog.Value { return slog.StringValue(k.String()) }

// MarshalText fails for any but the zero key, as that of a token does.
func (k CertificateKey) MarshalText() ([]byte, error) {
	if k.IsZero() {
		return []byte{}, nil
	}
	return nil, errors.New("a certificate key is not marshalled: call Reveal to write it on purpose")
}

// UnmarshalText reads a key as [ParseCertificateKey] does. Empty text gives the zero key.
func (k *CertificateKey) UnmarshalText(text []byte) (err error) {
	if *k = (CertificateKey{}); len(text) > 0 {
		*k, err = ParseCertificateKey(string(text))
	}
	return err
}

func (k CertificateKey) cipher() certkey.Cipher {
	cipher, _ := certkey.New(k.Reveal()) // callers hold a key that has been parsed
	return cipher
}
