package discoveryfile_test

import (
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/kube/discoveryfile"
	"github.com/kubejoin/kubejoin/internal/testcluster/pki"
)

func TestAFileFromAServer(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if q := r.URL.Query(); r.URL.Path == "/file" {
			_, _ = fmt.Fprintf(w, "{current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}], clusters: "+
				"[{name: a, cluster: {server: '%s', %s}}], users: [{name: a, user: {%s}}]}", r.Host, q.Get("c"), q.Get("u"))
		} else {
			http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	source := discoveryfile.Source{Roots: x509.NewCertPool(), Route: transport.Route{Proxy: http.ProxyURL(nil)},
		Timeout: time.Minute, Now: time.Now}
	source.Roots.AddCert(server.Certificate())
	load := func(location string) (*discoveryfile.File, error) {
		source.Location = location
		return source.Load(t.Context())
	}
	const local, file = "may not name local files", "/file?"
	for location, want := range map[string]string{
		"": "neither a location", "http://127.0.0.1:1": "begin with https", server.URL + "?secret": "answered 401",
		server.URL + file + "c=certificate-authority:+a": local, server.URL + file + "u=client-certificate:+a": local,
		server.URL + file + "u=client-key:+a": local, server.URL + file + "u=auth-provider:+{}": local,
	} {
		_, err := load(location)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "secret")
		assert.Equal(t, kubejoin.CodeDiscoveryFileInvalid, discoveryfile.CodeOf(err))
	}
	other := base64.StdEncoding.EncodeToString(pki.New("other", time.Now()).PEM())
	for query, want := range map[string]kubejoin.Code{
		"": kubejoin.CodeEndpointNotAPIServer, "u=token:+secret": kubejoin.CodeKubeconfigRejected,
		"c=certificate-authority-data:+" + url.QueryEscape(other): kubejoin.CodeDiscoveryFileInvalid,
	} {
		f, err := load(server.URL + file + query)
		require.NoError(t, err)
		assert.Equal(t, server.URL, f.Cluster.Server)
		assert.Equal(t, want, f.Fetch(t.Context()).Failure.Code, query)
	}
}
