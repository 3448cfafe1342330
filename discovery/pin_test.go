package discovery_test

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"

	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/internal/testcluster/pki"
	"github.com/kubejoin/kubejoin/internal/testing/editortest"
	"github.com/kubejoin/kubejoin/internal/testing/secrettest"
)

func TestParsePin(t *testing.T) {
	pin, err := discovery.ParsePin(strings.ToUpper(secrettest.Pin))
	require.NoError(t, err)
	assert.Equal(t, secrettest.Pin, pin.String())
	for input, says := range map[string]string{
		"": "empty", secrettest.Key: "sha256:", secrettest.Pin + " ": "no hex digit", secrettest.Pin[:70]: "63 hex digits",
		fmt.Sprintf("sha256:%x", sha256.Sum256(nil)): "empty input", "sha256:" + strings.Repeat("0", 64): "zeros",
	} {
		t.Run(input, func(t *testing.T) {
			_, err := discovery.ParsePin(input)
			assert.ErrorContains(t, err, says)
			secrettest.AssertHidden(t, err)
		})
	}
}

func FuzzParsePin(f *testing.F) {
	f.Add(secrettest.Pin)
	f.Add(secrettest.Token)
	f.Fuzz(func(t *testing.T, input string) {
		pin, err := discovery.ParsePin(input)
		assert.True(t, err != nil || strings.EqualFold(pin.String(), input))
		secrettest.AssertHidden(t, err)
	})
}

func kubeconfigWith(server string, caData []byte, user string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Config\ncurrent-context: c\ncontexts:\n- {name: c, context: {cluster: "+
		"k, user: u}}\n"+
		"clusters:\n- name: k\n  cluster:\n    server: %s\n    certificate-authority-data: %q\nusers:\n- name: u\n"+
		"  user: {%s}\n",
		server, base64.StdEncoding.EncodeToString(caData), user)
}

func TestPinsOfABundle(t *testing.T) {
	rsaChain, key, err := cert.GenerateSelfSignedCertKey("rsa", nil, nil)
	require.NoError(t, err)
	ecdsaCA := pki.New("ecdsa", time.Now()).PEM()
	bundle := slices.Concat([]byte("subject=rsa\n"), rsaChain, key, ecdsaCA, ecdsaCA)
	certs, err := cert.ParseCertsPEM(bundle)
	require.NoError(t, err)
	var want []string
	for _, c := range certs[:3] {
		der, err := x509.MarshalPKIXPublicKey(c.PublicKey)
		require.NoError(t, err)
		want = append(want, fmt.Sprintf("sha256:%x", sha256.Sum256(der)))
	}
	for form, data := range editortest.Forms(string(bundle)) {
		pins, err := discovery.PinsFromPEM(data)
		require.NoError(t, err, form)
		assert.Equal(t, fmt.Sprint(want), fmt.Sprint(pins), form)
	}
	for form, data := range editortest.Forms(kubeconfigWith("https://192.0.2.10", bundle, "")) {
		pins, err := discovery.PinsFromKubeconfig(data)
		require.NoError(t, err, form)
		assert.Equal(t, fmt.Sprint(want), fmt.Sprint(pins), form)
	}
	_, err = discovery.PinsFromPEM(key)
	assert.ErrorContains(t, err, "no whole PEM certificate")
}

func FuzzPinsFromFiles(f *testing.F) {
	ca := pki.New("ca", time.Now()).PEM()
	f.Add(string(ca), "")
	before, after, _ := strings.Cut(kubeconfigWith("https://192.0.2.10", ca, "token: "+secrettest.Token), secrettest.Token)
	f.Add(before, after)
	f.Fuzz(func(t *testing.T, before, after string) {
		data := []byte(before + secrettest.Token + after)
		for _, read := range []func([]byte) ([]discovery.Pin, error){discovery.PinsFromPEM, discovery.PinsFromKubeconfig} {
			pins, err := read(data)
			assert.Equal(t, err == nil, len(pins) > 0)
			secrettest.AssertHidden(t, err)
		}
	})
}
