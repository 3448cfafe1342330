package clusterinfo_test

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
)

func TestFetchNamesEachAnswer(t *testing.T) {
	const status = `{"kind":"Status"}`
	for _, row := range []struct {
		status int
		body   string
		want   k.Code
	}{
		{200, `{"kind":"ConfigMap","data":{}}`, ""},
		{200, `<html>`, k.CodeEndpointNotAPIServer},
		{200, status, k.CodeEndpointNotAPIServer},
		{200, strings.Repeat(" ", transport.MaxResponse) + `{"kind":"ConfigMap"}`, k.CodeEndpointNotAPIServer},
		{302, ``, k.CodeEndpointNotAPIServer},
		{401, status, k.CodeAnonymousAuthDisabled},
		{403, status, k.CodeClusterInfoForbidden},
		{403, `denied`, k.CodeEndpointNotAPIServer},
		{404, status, k.CodeClusterInfoMissing},
		{429, status, k.CodeAPIServerError},
		{503, ``, k.CodeAPIServerError},
	} {
		requests := 0
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			requests++
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(row.status)
			_, _ = io.WriteString(w, row.body)
		}))
		connection := transport.Route{}.New(trust.Unverified())
		answer := clusterinfo.Fetch(t.Context(), connection,
			&url.URL{Scheme: "https", Host: server.Listener.Addr().String()}, time.Minute, trust.Clocks{})
		connection.Close()
		server.Close()
		assert.Equal(t, row.want, cmp.Or(answer.Failure, &transport.Failure{}).Code, row.status)
		assert.Equal(t, 1, requests, "no redirect is followed")
	}
}
