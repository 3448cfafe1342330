package token

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// ErrOwned is wrapped by the error of [Store.Apply] for a token of [Store.Ensure].
var ErrOwned = errors.New("the token was made by Ensure, for an owner")

// Apply creates the token that spec.Token or spec.ID names, or brings its Secret in
// line with spec, and returns what is stored. When nothing differs, it writes nothing.
//
// So that this holds with a TTL, a live token keeps its expiry unless that is further
// off than the TTL; use [Store.Refresh] to keep it alive. With only an ID, it keeps its
// secret too, until it has expired. Labels and data keys of others stay. Apply never
// changes a token that [Store.Ensure] made.
func (s *Store) Apply(ctx context.Context, spec Spec) (Spec, error) {
	id, onlyID := cmp.Or(spec.Token.ID(), spec.ID), spec.Token.IsZero()
	if id == "" {
		return Spec{}, errors.New("applying a token: the spec has neither a token nor an ID")
	}
	err := checkID(id)
	if onlyID && err == nil {
		spec.Token, err = Generate()
		spec.Token.id = id
	}
	if err != nil {
		return Spec{}, err
	}
	var secret *corev1.Secret
	err = s.settle(ctx, func() (err error) {
		secret, err = s.apply(ctx, spec, onlyID)
		return err
	})
	if err != nil {
		return Spec{}, fmt.Errorf("applying token %s: %w", id, err)
	}
	return FromSecret(secret)
}

func (s *Store) apply(ctx context.Context, spec Spec, onlyID bool) (*corev1.Secret, error) {
	now := s.now()
	want, err := spec.Secret(now)
	if err != nil {
		return nil, err
	}
	held, err := s.get(ctx, spec.Token.ID())
	switch {
	case spec.Labels[ownerLabel] != "", err == nil && held.Labels[ownerLabel] != "":
		return nil, ErrOwned
	case apierrors.IsNotFound(err):
		return s.create(ctx, spec)
	case err != nil:
		return nil, err
	case held.Type != api.SecretTypeBootstrapToken:
		return nil, fmt.Errorf("its Secret is of the type %s, which cannot be changed", quote.Value(string(held.Type)))
	case held.DeletionTimestamp != nil:
		return nil, errors.New("its Secret is being deleted")
	}

	stored, _ := read(held) // what is malformed is replaced
	keep := func(key string) { want.Data[key] = []byte(contents(held)[key]) }
	live := !Due(held, now, 0) && stored.Token.ID() == spec.Token.ID()
	if onlyID && live {
		keep(api.BootstrapTokenSecretKey)
	}
	sameToken := onlyID || stored.Token.Equal(spec.Token)
	if spec.TTL > 0 && live && sameToken && !stored.NeverExpires && !stored.Expires.After(roundUp(now.Add(spec.TTL))) {
		keep(api.BootstrapTokenExpirationKey)
	}
	for key := range stored.unknown {
		if _, ours := want.Data[key]; !ours {
			keep(key)
		}
	}
	merged := labels.Merge(held.Labels, want.Labels)
	if maps.Equal(contents(held), contents(want)) && maps.Equal(merged, held.Labels) {
		return held, s.confirm(ctx, held)
	}
	held.Data, held.StringData, held.Labels = want.Data, nil, merged
	return s.updateOrCreate(ctx, held, spec)
}
