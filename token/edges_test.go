package token_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/token"
)

func TestCallsThatMakeNoSense(t *testing.T) {
	store, clientset := newStore()
	ctx, spec := t.Context(), token.NodeSpec(time.Hour)
	second := func(_ token.Spec, err error) error { return err }
	refresh := func(within, ttl time.Duration) error {
		_, _, err := store.Refresh(ctx, "abcdef", within, ttl)
		return err
	}
	withID, withToken, past, owned := spec, spec, spec, spec
	withID.ID, withToken.Token, past.TTL, past.Expires = "abcdef", mustGenerate(t), 0, noon.Add(-time.Second)
	owned.ID, owned.Labels = "abcdef", map[string]string{"kubejoin.github.io/owner": "a"}
	for want, err := range map[string]error{
		"must hold no token": second(store.Ensure(ctx, "a", withID)), "derives": second(store.Ensure(ctx, "a", withToken)),
		"has passed": second(store.Ensure(ctx, "a", past)), "not positive": refresh(0, 0), "is negative": refresh(-1, 1),
		"made by Ensure": second(store.Apply(ctx, owned)),
	} {
		t.Run(want, func(t *testing.T) {
			assert.ErrorContains(t, err, want)
		})
	}
	assert.NotContains(t, verbs(clientset), "create")

	created, err := store.Create(ctx, withID)
	require.NoError(t, err)
	assert.Equal(t, "abcdef", created.Token.ID())
	assert.Error(t, second(store.Create(ctx, withID)))
}

func TestASecretThatIsBeingDeletedIsNotUsed(t *testing.T) {
	store, clientset := newStore()
	spec, secrets := token.NodeSpec(time.Hour), clientset.CoreV1().Secrets("kube-system")
	ensure(t, store, "a")
	spec.ID = "abcdef"
	_, err := store.Apply(t.Context(), spec)
	require.NoError(t, err)
	list, err := secrets.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	for _, secret := range list.Items {
		secret.DeletionTimestamp = &metav1.Time{Time: noon}
		_, err = secrets.Update(t.Context(), &secret, metav1.UpdateOptions{})
		require.NoError(t, err)
	}
	_, err = store.Apply(t.Context(), spec)
	require.ErrorContains(t, err, "being deleted")
	_, err = store.Ensure(t.Context(), "a", token.NodeSpec(time.Hour))
	require.ErrorContains(t, err, "being deleted")
}

func TestATokenThatNeverExpiredIsGivenAnEnd(t *testing.T) {
	store, _ := newStore()
	spec := token.NodeSpec(0)
	spec.Token, spec.NeverExpires = mustGenerate(t), true
	_, err := store.Apply(t.Context(), spec)
	require.NoError(t, err)
	assert.Contains(t, fmt.Sprint(spec.LogValue()), "neverExpires=true")
	spec.NeverExpires, spec.TTL = false, time.Hour
	assert.Contains(t, fmt.Sprint(spec.LogValue()), "ttl=1h")
	stored, err := store.Apply(t.Context(), spec)
	require.NoError(t, err)
	assert.Equal(t, noon.Add(time.Hour), stored.Expires)
}

func TestStringDataOutranksData(t *testing.T) {
	secret := &corev1.Secret{StringData: map[string]string{"expiration": "2001-01-01T00:00:00Z"}}
	assert.True(t, token.Due(secret, noon, 0))
	token.SetExpiry(secret, noon.Add(time.Hour))
	assert.False(t, token.Due(secret, noon, 0))

	secret = nodeSecret(t)
	secret.StringData = map[string]string{"description": "own", "usage-bootstrap-signing": "false"}
	spec, err := token.FromSecret(secret)
	require.NoError(t, err)
	assert.Equal(t, "own", spec.Description)
	report := token.Check(secret, noon)
	assert.True(t, report.Err() == nil && report.Has(kubejoin.CodeTokenUsageMissing), "no usage was asked for")
	assert.True(t, token.Check(nil, noon).Has(kubejoin.CodeTokenNotFound))
}

func TestARefusedRequestIsNeverASuccess(t *testing.T) {
	calls := map[string]func(*token.Store, string) error{
		"get":  func(s *token.Store, id string) error { _, err := s.Get(t.Context(), id); return err },
		"list": func(s *token.Store, _ string) error { _, err := later(s, 2*time.Hour).Prune(t.Context()); return err },
		"update": func(s *token.Store, id string) error {
			_, _, err := s.Refresh(t.Context(), id, 2*time.Hour, 2*time.Hour)
			return err
		},
		"delete": func(s *token.Store, _ string) error { _, err := later(s, 2*time.Hour).Prune(t.Context()); return err },
	}
	for verb, call := range calls {
		store, clientset := newStore()
		created, err := store.Create(t.Context(), token.NodeSpec(time.Hour))
		require.NoError(t, err)
		clientset.PrependReactor(verb, "*", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, apierrors.NewForbidden(corev1.Resource("secrets"), "", nil)
		})
		assert.True(t, apierrors.IsForbidden(call(store, created.Token.ID())), verb)
	}
}
