package token

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cluster-bootstrap/token/util"

	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// SecretClient reads and writes the Secrets of kube-system.
// clientset.CoreV1().Secrets("kube-system") is one, real or fake.
type SecretClient interface {
	Create(context.Context, *corev1.Secret, metav1.CreateOptions) (*corev1.Secret, error)
	Update(context.Context, *corev1.Secret, metav1.UpdateOptions) (*corev1.Secret, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
	Get(context.Context, string, metav1.GetOptions) (*corev1.Secret, error)
	List(context.Context, metav1.ListOptions) (*corev1.SecretList, error)
}

// Store keeps tokens in a cluster. It is safe for concurrent use.
//
// A Store repeats a write only when it lost a race with another writer. Every
// other failure is returned at once, and apierrors.IsNotFound and its kin see
// through the error.
type Store struct {
	secrets SecretClient
	now     func() time.Time
	timeout time.Duration
	cached  bool
}

// NewStore returns a Store that uses the system clock and waits ten seconds for
// the answer to each request.
func NewStore(secrets SecretClient) *Store {
	return &Store{secrets: secrets, now: time.Now, timeout: apicall.Default}
}

// WithClock returns a copy of the Store that reads the time from now. Nil is the
// system clock.
func (s *Store) WithClock(now func() time.Time) *Store {
	if now == nil {
		now = time.Now
	}
	changed := *s
	changed.now = now
	return &changed
}

// WithRequestTimeout returns a copy of the Store that waits d for each answer.
// Zero means ten seconds.
func (s *Store) WithRequestTimeout(d time.Duration) *Store {
	changed := *s
	changed.timeout = cmp.Or(d, apicall.Default)
	return &changed
}

// WithCachedReads returns a copy of the Store for a client whose reads may be stale.
// Before [Store.Ensure] or [Store.Apply] return a token that they did not write, they
// then confirm it with a dry run of its update. [Store.Release] confirms that there is no token
// in the same way.
func (s *Store) WithCachedReads() *Store {
	changed := *s
	changed.cached = true
	return &changed
}

// Create stores a token, generating it if spec has none, and returns what was
// stored. It never overwrites: a given token whose ID is taken fails with
// AlreadyExists. The signature follows a moment later; see discovery.WaitSigned.
func (s *Store) Create(ctx context.Context, spec Spec) (Spec, error) {
	generate := spec.Token.IsZero()
	if generate && spec.ID != "" {
		if err := checkID(spec.ID); err != nil {
			return Spec{}, err
		}
	}
	var stored *corev1.Secret
	err := apicall.Settle(ctx, func(err error) bool {
		return generate && spec.ID == "" && apierrors.IsAlreadyExists(err)
	}, func() (err error) {
		if generate {
			if spec.Token, err = Generate(); err != nil {
				return err
			}
			spec.Token.id = cmp.Or(spec.ID, spec.Token.id)
		}
		stored, err = s.create(ctx, spec)
		return err
	})
	if err != nil {
		return Spec{}, fmt.Errorf("creating token %s: %w", spec.Token.ID(), err)
	}
	return FromSecret(stored)
}

// Get returns the token with the six-character ID, expired or not.
func (s *Store) Get(ctx context.Context, id string) (Spec, error) {
	if err := checkID(id); err != nil {
		return Spec{}, err
	}
	secret, err := s.get(ctx, id)
	if err != nil {
		return Spec{}, fmt.Errorf("reading token %s: %w", id, err)
	}
	return FromSecret(secret)
}

// Entry is one Secret that [Store.List] found.
type Entry struct {
	// Name is the Secret's name.
	Name string
	// Spec is zero when Err is set.
	Spec Spec
	// Err says why the Secret is malformed.
	Err error
}

// LogValue logs the entry with its token masked.
func (e Entry) LogValue() slog.Value {
	return slog.GroupValue(slog.String("name", e.Name), slog.Any("spec", e.Spec), slog.Any("err", e.Err))
}

// List returns the token Secrets whose labels match, by name, with malformed
// ones beside the good. A nil selector matches all.
func (s *Store) List(ctx context.Context, selector labels.Selector) ([]Entry, error) {
	secrets, err := s.list(ctx, selector)
	if err != nil {
		return nil, fmt.Errorf("listing tokens: %w", err)
	}
	entries := make([]Entry, len(secrets))
	for i := range secrets {
		entries[i].Name = secrets[i].Name
		entries[i].Spec, entries[i].Err = FromSecret(&secrets[i])
	}
	return entries, nil
}

// Refresh makes a token that expires within the given time live for ttl from now, and
// reports whether it wrote. All else in the Secret stays. Refresh never shortens a life,
// so concurrent calls leave the latest expiry. It revives an expired token whose Secret
// is still there.
//
// It makes one read, and one write if the token is due. A token that never expires is
// never due. A missing token fails with NotFound.
func (s *Store) Refresh(ctx context.Context, id string, within, ttl time.Duration) (spec Spec, extended bool,
	err error) {
	if err := checkID(id); err != nil {
		return Spec{}, false, err
	}
	if ttl <= 0 {
		return Spec{}, false, fmt.Errorf("extending token %s: the TTL %s is not positive", id, ttl)
	}
	if within < 0 {
		return Spec{}, false, fmt.Errorf("extending token %s: the time %s within which it is due is negative", id, within)
	}
	var secret *corev1.Secret
	err = apicall.Settle(ctx, apierrors.IsConflict, func() (err error) {
		if secret, err = s.get(ctx, id); err != nil {
			return err
		}
		spec, err := FromSecret(secret)
		now := s.now()
		extended = err == nil && Due(secret, now, within) && spec.Expires.Before(now.Add(ttl))
		if extended {
			SetExpiry(secret, now.Add(ttl))
			secret, err = s.update(ctx, secret)
		}
		return err
	})
	if err != nil {
		return Spec{}, false, fmt.Errorf("extending token %s: %w", id, err)
	}
	spec, err = FromSecret(secret)
	return spec, extended, err
}

// Delete removes the token with the ID. A missing token fails with NotFound.
// The API server may accept a deleted token for ten seconds more.
func (s *Store) Delete(ctx context.Context, id string) error {
	if err := checkID(id); err != nil {
		return err
	}
	if err := s.delete(ctx, util.BootstrapTokenSecretName(id), metav1.DeleteOptions{}); err != nil {
		return fmt.Errorf("deleting token %s: %w", id, err)
	}
	return nil
}

// Prune deletes what the token cleaner would: token Secrets whose expiration is
// past or unreadable. One that changes meanwhile is left alone. Prune returns
// the names of the Secrets that it deleted, also beside an error.
func (s *Store) Prune(ctx context.Context) ([]string, error) {
	secrets, err := s.list(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("pruning tokens: %w", err)
	}
	var deleted []string
	for i := range secrets {
		secret := &secrets[i]
		if !Due(secret, s.now(), 0) {
			continue
		}
		unchanged := &metav1.Preconditions{UID: &secret.UID, ResourceVersion: &secret.ResourceVersion}
		err := s.delete(ctx, secret.Name, metav1.DeleteOptions{Preconditions: unchanged})
		if err == nil {
			deleted = append(deleted, secret.Name)
		} else if !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return deleted, fmt.Errorf("pruning Secret %s: %w", quote.Value(secret.Name), err)
		}
	}
	return deleted, nil
}
