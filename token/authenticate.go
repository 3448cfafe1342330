package token

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cluster-bootstrap/token/api"
)

// ErrRejected is wrapped by the error of [Store.Authenticate] for a token that the
// API server would answer with 401.
var ErrRejected = errors.New("the bootstrap token is rejected")

// Authenticate gives the API server's verdict on a presented token: its Secret exists,
// is well formed and holds this secret, has not expired, and has the usage
// [Authentication]. The user is then system:bootstrap:ID, in the group
// system:bootstrappers and the spec's Groups.
//
// The secret is compared in constant time, and the error says why only when it was
// right. An error that does not wrap [ErrRejected] is no verdict.
func (s *Store) Authenticate(ctx context.Context, presented Token) (Spec, error) {
	return s.AuthenticateFor(ctx, presented, Authentication)
}

// AuthenticateFor is [Store.Authenticate] for a server of your own that asks for another usage, as
// the controllers of k0s do. The token needs that usage, and not Authentication.
func (s *Store) AuthenticateFor(ctx context.Context, presented Token, usage Usage) (Spec, error) {
	if usage == "" {
		return Spec{}, errors.New("authenticating a token: the usage is empty")
	} else if presented.IsZero() {
		return Spec{}, ErrRejected
	}
	secret, err := s.get(ctx, presented.ID())
	if apierrors.IsNotFound(err) {
		secret = &corev1.Secret{}
	} else if err != nil {
		return Spec{}, fmt.Errorf("authenticating token %s: %w", presented.ID(), err)
	}
	if subtle.ConstantTimeCompare([]byte(contents(secret)[api.BootstrapTokenSecretKey]),
		[]byte(presented.RevealSecret())) != 1 {
		return Spec{}, ErrRejected
	}
	if report := Check(secret, s.now(), usage); report.Err() != nil {
		return Spec{}, fmt.Errorf("%w: %s", ErrRejected, report.Findings[0].Message)
	}
	return FromSecret(secret)
}
