package discoverytest

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/kubejoin/kubejoin/internal/conn/deadline"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
)

// Only what a fault holds times out early. A short timeout for all requests would fail on a busy machine.
const patience = 100 * time.Millisecond

// dialImpatiently gives up on the endpoint that [EndpointSilent] has made.
func (c *Cluster) dialImpatiently(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := c.Dial(ctx, network, address)
	if err == nil && address == c.Endpoint() {
		err = conn.SetReadDeadline(time.Now().Add(patience))
	}
	return conn, err
}

// impatient gives up on a diagnosis's dry run of the write that [WebhookSlow] holds.
type impatient struct {
	next       http.RoundTripper
	components *components
}

func (i impatient) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.UserAgent() == transport.UserAgent && r.Method == http.MethodPut &&
		i.components.hasWebhook(fault.SlowWebhook, "update", "configmaps") {
		ctx, _ := deadline.After(r.Context(), patience) // which ends by itself
		r = r.WithContext(ctx)
	}
	return i.next.RoundTrip(r)
}
