// Package token makes Kubernetes bootstrap tokens and keeps them in a cluster.
//
// Most callers create one through a [Store]:
//
//	store := token.NewStore(clientset.CoreV1().Secrets("kube-system"))
//	spec, err := store.Create(ctx, token.NodeSpec(time.Hour))
//
// Controllers use [Store.Ensure], which gives one token per owner. Callers
// with another kind of client use the pure functions on Secrets:
// [Spec.Secret], [FromSecret], [Check], [SetExpiry] and [Due].
package token

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"k8s.io/cluster-bootstrap/token/api"
	"k8s.io/cluster-bootstrap/token/util"
)

// ErrMalformed is wrapped by errors about a token, an ID or a Secret that does
// not have the form Kubernetes requires.
var ErrMalformed = errors.New("malformed bootstrap token")

// Token is a bootstrap token: a public ID and a secret. It prints as
// "abcdef.****************" under every verb. The zero value is no token.
// Compare tokens with [Token.Equal].
type Token struct {
	_  [0]func() // forbids ==, which would compare the pointers
	id string
	// fmt cannot call methods of unexported fields, but prints only the
	// address of a *string.
	secret *string
}

// Generate returns a new random token.
func Generate() (Token, error) {
	s, err := util.GenerateBootstrapToken()
	if err != nil {
		return Token{}, fmt.Errorf("generating a bootstrap token: %w", err)
	}
	return Parse(s)
}

// Parse reads "id.secret" as strictly as the API server does: nothing is
// trimmed or folded. The error names the broken rule and never the input.
func Parse(s string) (Token, error) {
	id, secret, found := strings.Cut(s, ".")
	switch {
	case s == "":
		return Token{}, fmt.Errorf("%w: it is empty", ErrMalformed)
	case strings.TrimSpace(s) != s:
		return Token{}, fmt.Errorf("%w: it begins or ends with white space", ErrMalformed)
	case !found:
		return Token{}, fmt.Errorf("%w: no dot separates the ID from the secret", ErrMalformed)
	}
	return fromParts(id, secret)
}

func fromParts(id, secret string) (Token, error) {
	if err := checkID(id); err != nil {
		return Token{}, err
	}
	if err := checkPart("secret", secret, api.BootstrapTokenSecretBytes); err != nil {
		return Token{}, err
	}
	// The clone keeps the ID from sharing memory with the secret.
	return Token{id: strings.Clone(id), secret: &secret}, nil
}

func checkID(id string) error { return checkPart("ID", id, api.BootstrapTokenIDBytes) }

func checkPart(name, s string, length int) error {
	valid := 1
	for i := range len(s) { // without a branch on any character
		c := int(s[i])
		valid &= subtle.ConstantTimeLessOrEq('a', c)&subtle.ConstantTimeLessOrEq(c, 'z') |
			subtle.ConstantTimeLessOrEq('0', c)&subtle.ConstantTimeLessOrEq(c, '9')
	}
	if valid == 0 {
		return fmt.Errorf("%w: the %s may hold only lower-case a-z and 0-9", ErrMalformed, name)
	}
	if len(s) != length {
		return fmt.Errorf("%w: the %s has %d characters, not %d", ErrMalformed, name, len(s), length)
	}
	return nil
}

// ID returns the six public characters, or "" for the zero token.
func (t Token) ID() string { return t.id }

// Reveal returns "id.secret", or "" for the zero token.
func (t Token) Reveal() string {
	if t.IsZero() {
		return ""
	}
	return t.id + "." + *t.secret
}

// RevealSecret returns the 16 secret characters, or "" for the zero token.
func (t Token) RevealSecret() string {
	if t.IsZero() {
		return ""
	}
	return *t.secret
}

// Equal reports whether both parts match. Secrets are compared in constant time.
func (t Token) Equal(other Token) bool {
	return subtle.ConstantTimeCompare([]byte(t.RevealSecret()), []byte(other.RevealSecret())) == 1 && t.id == other.id
}

// IsZero reports whether t is the zero value.
func (t Token) IsZero() bool { return t.secret == nil }

// String returns the ID and a mask, or "" for the zero token.
func (t Token) String() string {
	if t.IsZero() {
		return ""
	}
	return t.id + ".****************"
}

// GoString returns the same as String, for %#v.
func (t Token) GoString() string { return t.String() }

// LogValue logs the same as String.
func (t Token) LogValue() slog.Value { return slog.StringValue(t.String()) }

// MarshalText fails for any but the zero token, so that a secret neither leaks
// into a document nor is silently lost from it. Store [Token.Reveal] instead.
func (t Token) MarshalText() ([]byte, error) {
	if t.IsZero() {
		return []byte{}, nil
	}
	return nil, fmt.Errorf("token %s is not marshalled: call Reveal to write its secret on purpose", t.id)
}

// UnmarshalText reads a token as [Parse] does. Empty text gives the zero token.
func (t *Token) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*t = Token{}
		return nil
	}
	parsed, err := Parse(string(text))
	if err == nil {
		*t = parsed
	}
	return err
}
