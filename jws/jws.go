// Package jws makes and checks the detached signatures of cluster-info.
//
// [Sign] and [Verify] work on bytes, [SignConfigMap] and [VerifyConfigMap] on
// the ConfigMap. A signature is HS256 over the kubeconfig, keyed by the secret
// part of a token. Package discovery does all of this for a joining node.
package jws

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/kubejoin/kubejoin/token"
)

var (
	// ErrUnsigned means that there is no signature for the token.
	ErrUnsigned = errors.New("no signature")
	// ErrMalformed means that the signature is not in the one form that the
	// signer writes.
	ErrMalformed = errors.New("malformed signature")
	// ErrMismatch means that the signature is of other content or another token.
	ErrMismatch = errors.New("signature does not match")
)

var errZeroToken = errors.New("the zero token can neither sign nor verify")

// Sign returns the detached signature of content, byte for byte as Kubernetes'
// bootstrap signer writes it.
func Sign(content []byte, t token.Token) (string, error) {
	if t.IsZero() {
		return "", errZeroToken
	}
	// go-jose refuses keys shorter than the hash. HMAC pads a short key with
	// zeros itself, so padding it here changes no signature.
	key := make([]byte, sha256.Size)
	copy(key, t.RevealSecret())
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: key},
		new(jose.SignerOptions).WithHeader("kid", t.ID()))
	if err != nil {
		return "", fmt.Errorf("signing for token %s: %w", t.ID(), err)
	}
	signed, err := signer.Sign(content)
	if err != nil {
		return "", fmt.Errorf("signing for token %s: %w", t.ID(), err)
	}
	return signed.DetachedCompactSerialize()
}

// Verify accepts exactly what kubeadm accepts: the string that [Sign] returns.
// It compares in constant time. The error wraps [ErrUnsigned] for an empty
// signature, or else [ErrMalformed] or [ErrMismatch].
func Verify(signature string, content []byte, t token.Token) error {
	want, err := Sign(content, t)
	switch {
	case err != nil:
		return err
	case subtle.ConstantTimeCompare([]byte(signature), []byte(want)) == 1:
		return nil
	case signature == "":
		return fmt.Errorf("%w for token %s", ErrUnsigned, t.ID())
	}
	return refusal(signature, t)
}

// refusal explains a signature that has already been refused.
func refusal(signature string, t token.Token) error {
	encoding := base64.RawURLEncoding.Strict()
	header, mac, detached := strings.Cut(signature, "..")
	decodedHeader, headerErr := encoding.DecodeString(header)
	decodedMAC, macErr := encoding.DecodeString(mac)
	id, standard := strings.CutPrefix(string(decodedHeader), `{"alg":"HS256","kid":"`)
	id, closed := strings.CutSuffix(id, `"}`)

	var flaw string
	switch {
	case strings.ContainsAny(signature, " \t\r\n"):
		flaw = "it holds white space"
	case !detached || headerErr != nil || macErr != nil:
		flaw = "it is not two base64url parts around two dots"
	case !standard || !closed || len(id) != len(t.ID()):
		flaw = `its header is not exactly {"alg":"HS256","kid":"<token ID>"}`
	case len(decodedMAC) != sha256.Size:
		flaw = "its MAC is not 32 bytes long"
	case id != t.ID():
		return fmt.Errorf("%w token %s: it names another token ID", ErrMismatch, t.ID())
	default:
		return fmt.Errorf("%w token %s: the secret is wrong, or the content changed after signing", ErrMismatch, t.ID())
	}
	return fmt.Errorf("%w for token %s: %s", ErrMalformed, t.ID(), flaw)
}
