package endpoint_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kubejoin/kubejoin/internal/conn/endpoint"
)

func TestCheck(t *testing.T) {
	for _, good := range []string{"a:1", "api.example.com.:65535", "192.0.2.1:6443", "[2001:db8::1]:6443"} {
		assert.NoError(t, endpoint.Check(good), good)
	}
	for _, bad := range []string{"", "a", "a:", "a:0", "a:65536", "https://a:1", "a:1/x", "a b:1", "2001:db8::1:6443",
		"[192.0.2.1]:1", "[fe80::1%eth0]:1", "192.0.2.300:1", "-a:1"} {
		assert.Error(t, endpoint.Check(bad), bad)
	}
}

func TestURL(t *testing.T) {
	for server, want := range map[string]string{
		"https://a": "a:443", "a:6443": "a:6443", "https://[::1]:1/prefix": "[::1]:1",
		"http://a:1": "", "https://u:p@a:1": "", "https://a:1?q": "", "https://": "",
	} {
		if u, err := endpoint.URL(server); assert.Equal(t, want == "", err != nil, server) && err == nil {
			assert.Equal(t, want, endpoint.Of(u))
		}
	}
}
