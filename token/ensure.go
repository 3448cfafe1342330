package token

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// The label, its value and the derivation of IDs are stored in clusters, so
// they never change. docs/compatibility.md specifies them.
const (
	ownerLabel = "kubejoin.github.io/owner"
	ownerIDs   = 8
)

func ownerDigest(owner string) string {
	sum := sha256.Sum256([]byte(owner))
	return hex.EncodeToString(sum[:20])
}

func ownerID(owner string, n int) string {
	const alphabet = "0123456789abcdefghijklmnopqrstuvwxyz"
	sum := sha256.Sum256(fmt.Appendf(nil, "kubejoin/%d/%s", n, owner))
	id := sum[:api.BootstrapTokenIDBytes]
	for i, b := range id {
		id[i] = alphabet[int(b)%len(alphabet)]
	}
	return string(id)
}

// OwnedBy selects, for [Store.List], the token that [Store.Ensure] made for owner.
func OwnedBy(owner string) labels.Selector {
	return labels.SelectorFromSet(labels.Set{ownerLabel: ownerDigest(owner)})
}

// Ensure returns the one token of an owner, such as a machine's UID, and
// creates it from spec if there is none. However often and however concurrently
// it is called, every caller gets the same token: the ID derives from the owner,
// so the API server admits only one Secret. The secret part is random. An ID
// that anyone else holds is passed over, never handed out.
//
// The token that is returned has at least half of spec.TTL left: a live token with less
// is extended to the whole TTL, and keeps its secret. An expired token gets a new secret,
// just as if the token cleaner had come first.
//
// A live token keeps its own groups and usages, whatever spec says. To change those, call
// [Store.Release] and then Ensure again. spec.Token and spec.ID must be zero.
func (s *Store) Ensure(ctx context.Context, owner string, spec Spec) (Spec, error) {
	if owner == "" {
		return Spec{}, errors.New("ensuring a token: the owner is empty")
	}
	secret, err := s.ensure(ctx, owner, spec)
	if err != nil {
		return Spec{}, fmt.Errorf("ensuring the token of %s: %w", quote.Value(owner), err)
	}
	return FromSecret(secret)
}

func (s *Store) ensure(ctx context.Context, owner string, spec Spec) (secret *corev1.Secret, err error) {
	if !spec.Token.IsZero() || spec.ID != "" {
		return nil, errors.New("the spec must hold no token, since the ID derives from the owner")
	}
	if spec.Token, err = Generate(); err != nil {
		return nil, err
	}
	if err := spec.validate(); err != nil {
		return nil, fmt.Errorf("invalid token spec: %w", err)
	}
	if !spec.Expires.IsZero() && !spec.Expires.After(s.now()) {
		return nil, errors.New("the spec's expiry has passed")
	}
	spec.Labels = labels.Merge(spec.Labels, labels.Set{ownerLabel: ownerDigest(owner)})

	err = s.settle(ctx, func() error {
		id, held, err := s.place(ctx, owner)
		if err != nil {
			return err
		}
		spec.Token.id = id
		switch {
		case held == nil:
			secret, err = s.create(ctx, spec)
		case held.DeletionTimestamp != nil:
			err = fmt.Errorf("its Secret %s is being deleted", quote.Value(held.Name))
		case Due(held, s.now(), 0):
			secret, err = s.replace(ctx, held, spec)
		case Due(held, s.now(), spec.TTL/2):
			SetExpiry(held, s.now().Add(spec.TTL))
			secret, err = s.updateOrCreate(ctx, held, spec)
		default:
			secret, err = held, s.confirm(ctx, held)
		}
		return err
	})
	return secret, err
}

// Release deletes the token that [Store.Ensure] made for owner. That there is none is no
// error. The API server may accept a deleted token for ten seconds more.
func (s *Store) Release(ctx context.Context, owner string) error {
	if owner == "" {
		return errors.New("releasing a token: the owner is empty")
	}
	if err := s.settle(ctx, func() error { return s.release(ctx, owner) }); err != nil {
		return fmt.Errorf("releasing the token of %s: %w", quote.Value(owner), err)
	}
	return nil
}

func (s *Store) release(ctx context.Context, owner string) error {
	id, held, err := s.place(ctx, owner)
	switch {
	case errors.Is(err, errIDsTaken):
		return nil
	case err != nil:
		return err
	case held == nil:
		return s.confirmAbsent(ctx, id)
	}
	// The precondition spares a token that someone else has made under this name since the read.
	err = s.delete(ctx, held.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &held.UID}})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

var errIDsTaken = fmt.Errorf("other tokens hold all %d of its IDs", ownerIDs)

// place finds the owner's Secret, or else the first of its IDs that is free.
func (s *Store) place(ctx context.Context, owner string) (id string, held *corev1.Secret, err error) {
	for n := range ownerIDs {
		id = ownerID(owner, n)
		held, err = s.get(ctx, id)
		if apierrors.IsNotFound(err) {
			return s.displaced(ctx, owner, id)
		}
		if err != nil || held.Labels[ownerLabel] == ownerDigest(owner) {
			return id, held, err
		}
	}
	return "", nil, errIDsTaken
}

// displaced looks for a token that the owner got while another held the ID that
// is now free.
func (s *Store) displaced(ctx context.Context, owner, free string) (string, *corev1.Secret, error) {
	owned, err := s.list(ctx, OwnedBy(owner))
	for i := range owned {
		for n := range ownerIDs {
			if id := ownerID(owner, n); owned[i].Name == api.BootstrapTokenSecretPrefix+id {
				return id, &owned[i], nil
			}
		}
	}
	return free, nil, err
}

func (s *Store) replace(ctx context.Context, expired *corev1.Secret, spec Spec) (*corev1.Secret, error) {
	fresh, err := spec.Secret(s.now())
	if err != nil {
		return nil, err
	}
	expired.Data = fresh.Data
	maps.Copy(expired.Labels, fresh.Labels)
	return s.updateOrCreate(ctx, expired, spec)
}
