package certkey_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin/internal/kube/certkey"
)

func TestOnlyTheSameKeyOpens(t *testing.T) {
	one, err := certkey.New(strings.Repeat("01", 32))
	require.NoError(t, err)
	other, err := certkey.New(strings.Repeat("02", 32))
	require.NoError(t, err)
	sealed := one.Seal([]byte("text"))
	assert.True(t, one.Opens(sealed))
	assert.False(t, other.Opens(sealed) || one.Opens(sealed[1:]) || one.Opens(nil))
	_, err = certkey.New(strings.Repeat("01", 16))
	assert.Error(t, err)
}
