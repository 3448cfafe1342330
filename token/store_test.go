package token_test

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"

	"github.com/kubejoin/kubejoin/internal/testing/secrettest"
	"github.com/kubejoin/kubejoin/token"
)

func newStore(objects ...runtime.Object) (*token.Store, *fake.Clientset) {
	clientset := fake.NewClientset(objects...)
	return token.NewStore(clientset.CoreV1().Secrets("kube-system")).WithClock(func() time.Time { return noon }), clientset
}

func later(store *token.Store, d time.Duration) *token.Store {
	return store.WithClock(func() time.Time { return noon.Add(d) })
}

func TestCreateNeverOverwrites(t *testing.T) {
	store, _ := newStore(nodeSecret(t))
	spec := token.NodeSpec(time.Minute)
	spec.Token, _ = token.Parse("abcdef.0000000000000000")
	_, err := store.Create(t.Context(), spec)
	assert.True(t, apierrors.IsAlreadyExists(err), err)
	kept, err := store.Get(t.Context(), "abcdef")
	require.NoError(t, err)
	assert.True(t, kept.Token.Equal(planted(t)))
}

func TestListAndPrune(t *testing.T) {
	malformed, other := nodeSecret(t), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "other"},
	}
	malformed.Name, malformed.Labels = "bootstrap-token-zzzzzz", map[string]string{"rack": "7"}
	delete(malformed.Data, "expiration")
	store, _ := newStore(malformed, nodeSecret(t), other)

	entries, err := store.List(t.Context(), nil)
	require.NoError(t, err)
	require.Len(t, entries, 2)
	assert.NoError(t, entries[0].Err)
	assert.ErrorIs(t, entries[1].Err, token.ErrMalformed)
	entries, err = store.List(t.Context(), labels.SelectorFromSet(malformed.Labels))
	require.NoError(t, err)
	assert.Len(t, entries, 1)

	pruned, err := later(store, time.Hour).Prune(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"bootstrap-token-abcdef"}, pruned)
	assert.True(t, apierrors.IsNotFound(store.Delete(t.Context(), "abcdef")))
}

func TestExtendNeverShortensAndSurvivesAConflict(t *testing.T) {
	store, clientset := newStore(nodeSecret(t))
	spec, _, err := store.Refresh(t.Context(), "abcdef", time.Minute, time.Minute)
	require.NoError(t, err)
	assert.Equal(t, noon.Add(time.Hour), spec.Expires)

	raced := false
	clientset.PrependReactor("update", "secrets", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if raced {
			return false, nil, nil
		}
		winner := nodeSecret(t)
		raced, winner.Data["description"] = true, []byte("written meanwhile")
		require.NoError(t, clientset.Tracker().Update(action.GetResource(), winner, "kube-system"))
		return true, nil, apierrors.NewConflict(action.GetResource().GroupResource(), winner.Name, nil)
	})
	spec, _, err = store.Refresh(t.Context(), "abcdef", 2*time.Hour, 2*time.Hour)
	require.NoError(t, err)
	assert.Equal(t, noon.Add(2*time.Hour), spec.Expires)
	assert.Equal(t, "written meanwhile", spec.Description)
}

func TestErrorsComeAtOnceWithoutSecrets(t *testing.T) {
	store, clientset := newStore()
	clientset.PrependReactor("create", "secrets", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "x",
			errors.New("a webhook dislikes "+secrettest.Secret))
	})
	spec := token.NodeSpec(time.Hour)
	spec.Token = planted(t)
	_, err := store.Create(t.Context(), spec)
	assert.True(t, apierrors.IsForbidden(err))
	assert.Len(t, clientset.Actions(), 1)
	_, idErr := store.Get(t.Context(), secrettest.Token)
	assert.ErrorIs(t, idErr, token.ErrMalformed)
	secrettest.AssertHidden(t, err, idErr)
}

func TestSilentServerIsNamedAfterTenSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer far.Close()
		go func() { _, _ = io.Copy(io.Discard, far) }()
		clientset, err := kubernetes.NewForConfig(&rest.Config{Host: "http://127.0.0.1:6443",
			Dial: func(context.Context, string, string) (net.Conn, error) { return near, nil }})
		require.NoError(t, err)
		start := time.Now()
		_, err = token.NewStore(clientset.CoreV1().Secrets("kube-system")).Create(t.Context(), token.NodeSpec(time.Hour))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, "did not answer within 10s")
		assert.ErrorContains(t, err, "127.0.0.1:6443")
		assert.Equal(t, 10*time.Second, time.Since(start))
	})
}

func ensure(t *testing.T, store *token.Store, owner string) token.Token {
	spec, err := store.Ensure(t.Context(), owner, token.NodeSpec(time.Hour))
	assert.NoError(t, err)
	return spec.Token
}

// Clusters hold these values, so they may never change.
func TestEnsureStoredFormat(t *testing.T) {
	store, _ := newStore()
	spec, err := store.Ensure(t.Context(), "machine-1", token.NodeSpec(time.Hour))
	require.NoError(t, err)
	assert.Equal(t, "izl429", spec.Token.ID())
	assert.Equal(t, map[string]string{"kubejoin.github.io/owner": "f7a7266df8b420793d51b92561955db28792ce00"}, spec.Labels)
}

func TestEnsurePassesOverAnothersID(t *testing.T) {
	store, _ := newStore()
	squatter := token.NodeSpec(time.Hour)
	squatter.Token, _ = token.Parse("izl429." + secrettest.Secret)
	_, err := store.Create(t.Context(), squatter)
	require.NoError(t, err)
	first := ensure(t, store, "machine-1")
	assert.Equal(t, "uy2nj2", first.ID())
	require.NoError(t, store.Delete(t.Context(), squatter.Token.ID()))
	assert.True(t, first.Equal(ensure(t, store, "machine-1")), "also when the first ID is free again")
}

func TestEnsureIsOneTokenUntilItExpires(t *testing.T) {
	store, _ := newStore()
	tokens := make([]token.Token, 20)
	var wg sync.WaitGroup
	for i := range tokens {
		wg.Go(func() { tokens[i] = ensure(t, store, "any text: ü/\n") })
	}
	wg.Wait()
	for _, got := range tokens {
		assert.True(t, got.Equal(tokens[0]))
	}
	renewed := ensure(t, later(store, time.Hour), "any text: ü/\n")
	assert.Equal(t, tokens[0].ID(), renewed.ID())
	assert.False(t, renewed.Equal(tokens[0]))

	_, err := store.Ensure(t.Context(), "", token.NodeSpec(time.Hour))
	assert.ErrorContains(t, err, "owner is empty")
}

func TestPruneLeavesASecretThatChanged(t *testing.T) {
	expired, err := token.Spec{Token: mustGenerate(t), Expires: time.Unix(1, 0)}.Secret(time.Now())
	require.NoError(t, err)
	expired.UID, expired.ResourceVersion = "uid", "7"
	clientset := fake.NewClientset(expired)
	clientset.PrependReactor("delete", "secrets", func(a clienttesting.Action) (bool, runtime.Object, error) {
		assert.Equal(t, &metav1.Preconditions{UID: &expired.UID, ResourceVersion: &expired.ResourceVersion},
			a.(clienttesting.DeleteAction).GetDeleteOptions().Preconditions)
		return true, nil, apierrors.NewConflict(corev1.Resource("secrets"), expired.Name, errors.New("it was extended"))
	})
	deleted, err := token.NewStore(clientset.CoreV1().Secrets("kube-system")).WithClock(nil).Prune(t.Context())
	require.NoError(t, err)
	assert.Empty(t, deleted)
	assert.Len(t, clientset.Actions(), 2)
}

func mustGenerate(t *testing.T) token.Token {
	generated, err := token.Generate()
	require.NoError(t, err)
	return generated
}
