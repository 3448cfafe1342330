package token_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/token"
)

func TestEnsureLeavesAtLeastHalfOfTheTTL(t *testing.T) {
	const ttl = 15 * time.Minute
	for name, row := range map[string]struct{ after, left time.Duration }{
		"more than half is left": {7 * time.Minute, 8 * time.Minute},
		"less than half is left": {8 * time.Minute, ttl},
		"one second is left":     {ttl - time.Second, ttl},
	} {
		t.Run(name, func(t *testing.T) {
			store, _ := newStore()
			first, err := store.Ensure(t.Context(), "machine-1", token.NodeSpec(ttl))
			require.NoError(t, err)
			second, err := later(store, row.after).Ensure(t.Context(), "machine-1", token.NodeSpec(ttl))
			require.NoError(t, err)
			assert.True(t, first.Token.Equal(second.Token))
			assert.Equal(t, row.left, second.Expires.Sub(noon.Add(row.after)))
			assert.Equal(t, "izl429", second.ID)
		})
	}
}

func TestReleaseDeletesOnlyTheOwnersToken(t *testing.T) {
	store, _ := newStore()
	theirs := token.NodeSpec(time.Hour)
	theirs.ID = "izl429" // the first ID of machine-1
	_, err := store.Create(t.Context(), theirs)
	require.NoError(t, err)
	_, err = store.Ensure(t.Context(), "machine-1", token.NodeSpec(time.Hour))
	require.NoError(t, err)

	for range 2 {
		require.NoError(t, store.Release(t.Context(), "machine-1"))
		left, err := store.List(t.Context(), nil)
		require.NoError(t, err)
		require.Len(t, left, 1)
		assert.Equal(t, "izl429", left[0].Spec.ID)
	}
	assert.ErrorContains(t, store.Release(t.Context(), ""), "owner is empty")
}

func TestACleanCheckPassesTheGate(t *testing.T) {
	assert.Equal(t, kubejoin.Clean, kubejoin.Gate{Strict: true}.Outcome(token.Check(nodeSecret(t), noon)))
}
