package diagnose_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
)

func TestTheLastLayerThatWorkedIsNamed(t *testing.T) {
	frozen := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/version" {
			<-r.Context().Done()
		}
	}))
	defer frozen.Close()
	silent, closed := httptest.NewUnstartedServer(nil).Listener, httptest.NewUnstartedServer(nil).Listener
	defer silent.Close()
	require.NoError(t, closed.Close())
	for says, listener := range map[string]net.Listener{
		"/version answers": frozen.Listener, "TCP connects, and TLS does not": silent,
		"interface lo; TCP does not connect": closed,
	} {
		report, err := diagnose.Run(t.Context(), diagnose.Config{
			Join: joinconfig.Params{Endpoint: listener.Addr().String()}, RequestTimeout: time.Second, Proxy: http.ProxyURL(nil),
		})
		require.NoError(t, err)
		assert.ErrorContains(t, report.Err(), says)
	}
}
