package token_test

import (
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/kubejoin/kubejoin/internal/testing/secrettest"
	"github.com/kubejoin/kubejoin/token"
)

func verbs(clientset *fake.Clientset) (all []string) {
	for _, action := range clientset.Actions() {
		all = append(all, action.GetVerb())
	}
	clientset.ClearActions()
	return all
}

func TestApply(t *testing.T) {
	other, _ := token.Parse("abcdef.0000000000000000")
	onlyID := func(s *token.Spec) { s.Token, s.ID = token.Token{}, "abcdef" }
	for name, c := range map[string]struct {
		after             time.Duration
		change            func(*token.Spec)
		writes, newSecret bool
		expires           time.Duration
	}{
		"the same, later": {time.Minute, func(*token.Spec) {}, false, false, time.Hour},
		"a longer TTL":    {0, func(s *token.Spec) { s.TTL *= 2 }, false, false, time.Hour},
		"a shorter TTL":   {0, func(s *token.Spec) { s.TTL /= 2 }, true, false, time.Hour / 2},
		"a fixed expiry": {
			0, func(s *token.Spec) { s.TTL, s.Expires = 0, noon.Add(3*time.Hour) }, true, false, 3 * time.Hour,
		},
		"other groups":         {time.Minute, func(s *token.Spec) { s.Groups = nil }, true, false, time.Hour},
		"fewer usages":         {0, func(s *token.Spec) { s.Usages = s.Usages[:1] }, true, false, time.Hour},
		"a label":              {0, func(s *token.Spec) { s.Labels = map[string]string{"a": "b"} }, true, false, time.Hour},
		"another secret":       {time.Minute, func(s *token.Spec) { s.Token = other }, true, true, 61 * time.Minute},
		"expired":              {time.Hour, func(*token.Spec) {}, true, false, 2 * time.Hour},
		"only the ID":          {time.Minute, onlyID, false, false, time.Hour},
		"only the ID, expired": {time.Hour, onlyID, true, true, 2 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			store, clientset := newStore()
			spec := token.NodeSpec(time.Hour)
			spec.Token = planted(t)
			_, err := store.Apply(t.Context(), spec)
			require.NoError(t, err)
			assert.Equal(t, []string{"get", "create"}, verbs(clientset))
			c.change(&spec)
			got, err := later(store, c.after).Apply(t.Context(), spec)
			require.NoError(t, err)
			assert.Equal(t, c.writes, slices.Contains(verbs(clientset), "update"))
			assert.Equal(t, c.newSecret, !got.Token.Equal(planted(t)))
			assert.Equal(t, c.expires, got.Expires.Sub(noon))
			assert.Equal(t, []any{spec.Groups, spec.Usages}, []any{got.Groups, got.Usages})
			_, err = later(store, c.after).Apply(t.Context(), spec)
			require.NoError(t, err)
			assert.Equal(t, []string{"get"}, verbs(clientset))
		})
	}
}

func TestApplyKeepsWhatIsOthers(t *testing.T) {
	secret := nodeSecret(t)
	secret.Labels, secret.Data["note"], secret.Data["expiration"] = map[string]string{"rack": "7"}, []byte("kept"),
		[]byte("soon")
	store, _ := newStore(secret)
	got, err := store.Apply(t.Context(), token.Spec{ID: "abcdef", NeverExpires: true})
	require.NoError(t, err)
	stored, err := got.Secret(noon)
	require.NoError(t, err)
	assert.Equal(t, "kept 7", string(stored.Data["note"])+" "+stored.Labels["rack"])
}

func TestApplyRefuses(t *testing.T) {
	opaque := nodeSecret(t)
	opaque.Type = corev1.SecretTypeOpaque
	store, clientset := newStore(opaque)
	owned, err := store.Ensure(t.Context(), "machine", token.NodeSpec(time.Hour))
	require.NoError(t, err)
	_, err = store.Apply(t.Context(), owned)
	require.ErrorIs(t, err, token.ErrOwned)
	clientset.ClearActions()
	for says, spec := range map[string]token.Spec{
		"for an owner":              {ID: owned.Token.ID(), TTL: time.Hour},
		"neither a token nor an ID": {TTL: time.Hour},
		"lower-case":                {ID: "ABC", TTL: time.Hour},
		"not that of its token":     {ID: "zzzzzz", Token: planted(t), TTL: time.Hour},
		"cannot be changed":         {ID: "abcdef", TTL: time.Hour},
		"exactly one of":            {ID: "zzzzzz"},
	} {
		t.Run(says, func(t *testing.T) {
			_, err := store.Apply(t.Context(), spec)
			require.ErrorContains(t, err, says)
		})
	}
	assert.Subset(t, []string{"get"}, verbs(clientset))
}

func TestRefreshReadsOnceAndWritesWhenDue(t *testing.T) {
	for name, c := range map[string]struct {
		spec    token.Spec
		within  time.Duration
		want    []string
		expires time.Time
	}{
		"not due":       {token.Spec{TTL: time.Hour}, 59 * time.Minute, []string{"get"}, noon.Add(time.Hour)},
		"due":           {token.Spec{TTL: time.Hour}, time.Hour, []string{"get", "update"}, noon.Add(2 * time.Hour)},
		"expired":       {token.Spec{Expires: noon.Add(-time.Hour)}, 0, []string{"get", "update"}, noon.Add(2 * time.Hour)},
		"never shorter": {token.Spec{TTL: 3 * time.Hour}, 4 * time.Hour, []string{"get"}, noon.Add(3 * time.Hour)},
		"for ever":      {token.Spec{NeverExpires: true}, time.Hour, []string{"get"}, time.Time{}},
	} {
		t.Run(name, func(t *testing.T) {
			store, clientset := newStore()
			c.spec.ID = "abcdef"
			_, err := store.Create(t.Context(), c.spec)
			require.NoError(t, err)
			clientset.ClearActions()
			spec, extended, err := store.Refresh(t.Context(), "abcdef", c.within, 2*time.Hour)
			require.NoError(t, err)
			assert.Equal(t, c.want, verbs(clientset), name)
			assert.Equal(t, len(c.want) == 2, extended, name)
			assert.True(t, c.expires.Equal(spec.Expires), name)
		})
	}
}

func TestAuthenticate(t *testing.T) {
	for name, spoil := range secrettest.Rejected() {
		secret := nodeSecret(t)
		spoil(secret)
		store, _ := newStore(secret)
		_, err := store.Authenticate(t.Context(), planted(t))
		require.ErrorIs(t, err, token.ErrRejected, name)
		assert.NotContains(t, err.Error(), planted(t).RevealSecret())
	}
	store, clientset := newStore(nodeSecret(t))
	spec, err := store.Authenticate(t.Context(), planted(t))
	require.NoError(t, err)
	assert.Equal(t, []string{token.NodeGroup}, spec.Groups)
	for _, text := range []string{"abcdef.0000000000000000", "zzzzzz.0000000000000000", ""} {
		wrong, _ := token.Parse(text)
		_, err = store.Authenticate(t.Context(), wrong)
		assert.Equal(t, token.ErrRejected, err, "the error tells nothing more")
	}
	clientset.PrependReactor("get", "*",
		func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, io.EOF })
	_, err = store.Authenticate(t.Context(), planted(t))
	require.ErrorIs(t, err, io.EOF)
	assert.NotErrorIs(t, err, token.ErrRejected)
}

func TestCachedReadsAreConfirmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, clientset := newStore()
		_, err := store.Ensure(t.Context(), "machine", token.NodeSpec(time.Hour))
		require.NoError(t, err)
		clientset.PrependReactor("update", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, apierrors.NewNotFound(corev1.Resource("secrets"), "gone")
		})
		_, err = store.WithCachedReads().WithRequestTimeout(time.Second).Ensure(t.Context(), "machine",
			token.NodeSpec(time.Hour))
		require.ErrorContains(t, err, "cache is behind")
	})
}

func TestAuthenticateForAnotherUsage(t *testing.T) {
	const controllerJoin = token.Usage("controller-join")
	store := token.NewStore(fake.NewClientset().CoreV1().Secrets("kube-system"))
	spec, err := store.Create(t.Context(), token.Spec{TTL: time.Hour, Usages: []token.Usage{controllerJoin}})
	require.NoError(t, err)
	for usage, want := range map[token.Usage]error{controllerJoin: nil, token.Authentication: token.ErrRejected,
		"other": token.ErrRejected} {
		_, err := store.AuthenticateFor(t.Context(), spec.Token, usage)
		require.ErrorIs(t, err, want, usage)
	}
}
