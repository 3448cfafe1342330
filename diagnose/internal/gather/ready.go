package gather

import (
	"context"
	"net/http"
	"net/url"

	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
)

// askReady notes whether an API server is still starting. While
// its caches are empty it refuses what RBAC allows, also this request. A server without the path, or
// one that takes no anonymous requests, counts as ready.
func (l *Collector) askReady(ctx context.Context, rt http.RoundTripper, server *url.URL) {
	request := transport.Request{URL: server.JoinPath("/readyz").String(), Timeout: l.Timeout}
	resp, _, err := transport.Send(ctx, rt, request) //nolint:bodyclose // Send closes it
	if err != nil {
		l.s.ServerStarting = transport.Dropped(err) || transport.Silent(err)
		return
	}
	l.s.ServerStarting = resp.StatusCode == http.StatusForbidden || resp.StatusCode >= http.StatusInternalServerError
}

// askJoinsServerReady asks the server of a join: with the admin's credentials, or else with none.
func (l *Collector) askJoinsServerReady(ctx context.Context) {
	var server *url.URL
	switch {
	case !l.AsksReady:
		return
	case l.admin.client != nil:
		l.askReady(ctx, l.admin.client.Transport, l.admin.client.Server)
		return
	case l.node.file != nil:
		server = l.node.file.URL
	case l.Join.Endpoint != "":
		server = &url.URL{Scheme: "https", Host: l.Join.Endpoint}
	default:
		return
	}
	unverified := l.Route.New(trust.Unverified())
	defer unverified.Close()
	l.askReady(ctx, unverified, server)
}
