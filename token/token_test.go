package token_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/cluster-bootstrap/token/util"
	"k8s.io/cluster-bootstrap/util/tokens"
	"pgregory.net/rapid"

	"github.com/kubejoin/kubejoin/internal/testing/secrettest"
	"github.com/kubejoin/kubejoin/token"
)

func planted(t testing.TB) token.Token {
	parsed, err := token.Parse(secrettest.Token)
	require.NoError(t, err)
	return parsed
}

func TestParseNamesTheRule(t *testing.T) {
	for input, rule := range map[string]string{
		"":                                "empty",
		secrettest.Token + "\n":           "white space",
		"abcdef" + secrettest.Secret:      "no dot",
		"abcde." + secrettest.Secret:      "the ID has 5 characters",
		secrettest.Secret + ".abcdef":     "the ID has 16 characters",
		secrettest.Token + "0":            "the secret has 17 characters",
		strings.ToUpper(secrettest.Token): "lower-case",
		secrettest.Token + ".x":           "lower-case",
	} {
		t.Run(input, func(t *testing.T) {
			_, err := token.Parse(input)
			require.ErrorIs(t, err, token.ErrMalformed)
			assert.ErrorContains(t, err, rule)
			secrettest.AssertHidden(t, err)
		})
	}
}

func agreesWithUpstream(t require.TestingT, input string) {
	parsed, err := token.Parse(input)
	id, secret, upstreamErr := tokens.ParseToken(input)
	require.Equal(t, upstreamErr == nil, err == nil)
	require.Equal(t, util.IsValidBootstrapToken(input), err == nil)
	require.Equal(t, [2]string{id, secret}, [2]string{parsed.ID(), parsed.RevealSecret()})
}

func TestParseAgreesWithUpstream(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		agreesWithUpstream(t, rapid.OneOf(rapid.String(), rapid.StringMatching(`[a-z0-9]{6}\.[a-z0-9]{16}`),
			rapid.StringMatching("[a-z0-9]{5,6}[a-z/:`{A.]?\\.[a-z0-9]{15,16}[a-z/:`{é\n]?")).Draw(t, "input"))
	})
}

func FuzzParse(f *testing.F) {
	f.Add("abcdef.", "")
	f.Add(" ", "\n")
	f.Fuzz(func(t *testing.T, before, after string) {
		agreesWithUpstream(t, before+after)
		parsed, err := token.Parse(before + secrettest.Secret + after)
		secrettest.AssertHidden(t, parsed, err)
	})
}

func TestNothingPrintsTheSecret(t *testing.T) {
	spec := token.NodeSpec(1)
	spec.Token = planted(t)
	type hidden struct{ token token.Token }
	secrettest.AssertHidden(t, spec.Token, &spec.Token, spec, &spec, token.Entry{Spec: spec}, hidden{spec.Token},
		[]token.Spec{spec}, map[int]token.Token{1: spec.Token})
	assert.Equal(t, "abcdef.****************", spec.Token.String())
	assert.Contains(t, secrettest.Printed(spec.Token.Reveal()), secrettest.Secret, "the search must be able to find it")
}

func TestMarshalling(t *testing.T) {
	_, err := json.Marshal(planted(t))
	assert.ErrorContains(t, err, "Reveal")
	var read struct{ Given, Empty token.Token }
	require.NoError(t, json.Unmarshal([]byte(`{"Given":"`+secrettest.Token+`","Empty":""}`), &read))
	assert.True(t, read.Given.Equal(planted(t)))
	assert.True(t, read.Empty.IsZero())
	assert.False(t, read.Given.Equal(read.Empty))
}

func BenchmarkParse(b *testing.B) {
	b.Run("kubejoin", func(b *testing.B) {
		for b.Loop() {
			_, _ = token.Parse(secrettest.Token)
		}
	})
	b.Run("cluster-bootstrap", func(b *testing.B) {
		for b.Loop() {
			_, _, _ = tokens.ParseToken(secrettest.Token)
		}
	})
}
