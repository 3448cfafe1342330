package jws_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubejoin/kubejoin/jws"
	"github.com/kubejoin/kubejoin/token"
)

func TestEachFlawOfASignatureIsNamed(t *testing.T) {
	own, err := token.Parse("abcdef.0123456789abcdef")
	require.NoError(t, err)
	mac := strings.Repeat("A", 43)
	header := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) + ".." }
	good := header(`{"alg":"HS256","kid":"abcdef"}`)
	for signature, want := range map[string]string{
		"": "it is empty", good + mac + "\n": "white space", mac: "two dots", "!.." + mac: "two dots", good + "!": "two dots",
		header(`abcdef"}`) + mac: "its header", header(`{"alg":"HS256","kid":"abcdef`) + mac: "its header",
		header(`{"alg":"HS256","kid":"abc"}`) + mac: "its header", good + "AAAA": "32 bytes",
		header(`{"alg":"HS256","kid":"other1"}`) + mac: "another token ID", good + mac: "the secret is wrong",
	} {
		t.Run(signature, func(t *testing.T) {
			info := &corev1.ConfigMap{Data: map[string]string{"kubeconfig": "a", "jws-kubeconfig-abcdef": signature}}
			assert.ErrorContains(t, jws.VerifyConfigMap(info, own), want, signature)
		})
	}
	info := &corev1.ConfigMap{Data: map[string]string{"other1": "", "jws-kubeconfig-a": ""}}
	want := []string{"abcdef", "bbbbbb", "cccccc", "dddddd", "eeeeee"}
	for _, id := range want {
		info.Data["jws-kubeconfig-"+id] = ""
	}
	assert.Equal(t, want, jws.SignedIDs(info))
	assert.Empty(t, jws.SignedIDs(nil))
	assert.ErrorIs(t, jws.VerifyConfigMap(info, own), jws.ErrNoKubeconfig)
	assert.ErrorIs(t, jws.VerifyConfigMap(nil, own), jws.ErrNoKubeconfig)
	assert.ErrorContains(t, jws.VerifyConfigMap(info, token.Token{}), "zero token")
	_, err = jws.SignConfigMap(nil, own)
	assert.ErrorIs(t, err, jws.ErrNoKubeconfig)
}
