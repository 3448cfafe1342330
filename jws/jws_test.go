package jws_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	upstream "k8s.io/cluster-bootstrap/token/jws"
	"pgregory.net/rapid"

	"github.com/kubejoin/kubejoin/internal/testing/secrettest"
	"github.com/kubejoin/kubejoin/jws"
	"github.com/kubejoin/kubejoin/token"
)

const (
	content   = "apiVersion: v1\nkind: Config\n"
	header    = "eyJhbGciOiJIUzI1NiIsImtpZCI6ImFiY2RlZiJ9"
	mac       = "vH_kT4yiol-nrAWgjfCYqvum5wsKETXe0S7OOp1VgnE"
	signature = header + ".." + mac // of content, by abcdef.0123456789abcdef
)

func parse(t require.TestingT, text string) token.Token {
	parsed, err := token.Parse(text)
	require.NoError(t, err)
	return parsed
}

func TestSignEqualsUpstream(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := parse(t, rapid.StringMatching(`[a-z0-9]{6}\.[a-z0-9]{16}`).Draw(t, "token"))
		payload := rapid.SliceOfN(rapid.Byte(), 0, 3000).Draw(t, "content")
		want, err := upstream.ComputeDetachedSignature(string(payload), key.ID(), key.RevealSecret())
		require.NoError(t, err)
		got, err := jws.Sign(payload, key)
		require.NoError(t, err)
		require.Equal(t, want, got)
		require.NoError(t, jws.Verify(want, payload, key))
	})
}

func TestVerifyTellsFailuresApart(t *testing.T) {
	encode := func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) }
	for given, want := range map[string]error{
		signature:        nil,
		"":               jws.ErrUnsigned,
		signature + "\n": jws.ErrMalformed,
		signature + "=":  jws.ErrMalformed,
		header + "..":    jws.ErrMalformed,
		header + "." + encode(content) + "." + mac:            jws.ErrMalformed,
		encode(`{"kid":"abcdef","alg":"HS256"}`) + ".." + mac: jws.ErrMalformed,
		encode(`{"alg":"none","kid":"abcdef"}`) + "..":        jws.ErrMalformed,
		encode(`{"alg":"HS256","kid":"other0"}`) + ".." + mac: jws.ErrMismatch,
		header + "..A" + mac[1:]:                              jws.ErrMismatch,
	} {
		t.Run(given, func(t *testing.T) {
			assert.ErrorIs(t, jws.Verify(given, []byte(content), parse(t, "abcdef.0123456789abcdef")), want, given)
		})
	}
	assert.Error(t, jws.Verify(signature, []byte(content), token.Token{}))
}

func FuzzVerify(f *testing.F) {
	key := parse(f, secrettest.Token)
	valid, err := jws.Sign([]byte(content), key)
	require.NoError(f, err)
	f.Add(valid, content)
	f.Add(secrettest.Token, "")
	f.Fuzz(func(t *testing.T, given, payload string) {
		err := jws.Verify(given, []byte(payload), key)
		assert.Equal(t, upstream.DetachedTokenIsValid(given, payload, key.ID(), key.RevealSecret()), err == nil)
		secrettest.AssertHidden(t, err)
	})
}

func TestSignConfigMapActsAsTheSigner(t *testing.T) {
	key := parse(t, "abcdef.0123456789abcdef")
	clusterInfo := &corev1.ConfigMap{
		Data: map[string]string{"kubeconfig": content, "note": "kept", "jws-kubeconfig-gone00": "x"},
	}
	assert.ErrorIs(t, jws.VerifyConfigMap(clusterInfo, key), jws.ErrUnsigned)
	for _, wantChange := range []bool{true, false} {
		changed, err := jws.SignConfigMap(clusterInfo, key, parse(t, secrettest.Token))
		require.NoError(t, err)
		assert.Equal(t, wantChange, changed)
		assert.Equal(t, map[string]string{"kubeconfig": content, "note": "kept", "jws-kubeconfig-abcdef": signature},
			clusterInfo.Data)
	}
	_, err := jws.SignConfigMap(clusterInfo, token.Token{})
	require.Error(t, err)
	assert.NoError(t, jws.VerifyConfigMap(clusterInfo, key), "a failure changes nothing")
	_, err = jws.SignConfigMap(&corev1.ConfigMap{}, key)
	assert.ErrorIs(t, err, jws.ErrNoKubeconfig)
}

// kubeconfig has the size of one with an RSA CA.
var kubeconfig = strings.Repeat("x", 1650)

func compare(b *testing.B, ours, theirs func()) {
	for i, run := range []func(){ours, theirs} {
		b.Run([]string{"kubejoin", "cluster-bootstrap"}[i], func(b *testing.B) {
			for b.Loop() {
				run()
			}
		})
	}
}

func BenchmarkSign(b *testing.B) {
	key, payload := parse(b, secrettest.Token), []byte(kubeconfig)
	compare(b, func() { _, _ = jws.Sign(payload, key) },
		func() { _, _ = upstream.ComputeDetachedSignature(kubeconfig, "abcdef", secrettest.Secret) })
}

func BenchmarkVerify(b *testing.B) {
	key, payload := parse(b, secrettest.Token), []byte(kubeconfig)
	valid, err := jws.Sign(payload, key)
	require.NoError(b, err)
	compare(b, func() { _ = jws.Verify(valid, payload, key) },
		func() { upstream.DetachedTokenIsValid(valid, kubeconfig, "abcdef", secrettest.Secret) })
}

func BenchmarkSignConfigMap(b *testing.B) {
	for _, n := range []int{500, 5000} {
		var keys []token.Token
		for i := range n {
			keys = append(keys, parse(b, fmt.Sprintf("%06d.%016d", i, i)))
		}
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			compare(b, func() {
				_, _ = jws.SignConfigMap(&corev1.ConfigMap{Data: map[string]string{"kubeconfig": kubeconfig}}, keys...)
			}, func() {
				data := map[string]string{}
				for _, key := range keys {
					data["jws-kubeconfig-"+key.ID()], _ = upstream.ComputeDetachedSignature(kubeconfig, key.ID(), key.RevealSecret())
				}
			})
		})
	}
}
