// Package etcd asks etcd for its members and their health. It only reads, and uses
// the JSON gateway, so that no gRPC is linked.
package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/kubejoin/kubejoin/internal/conn/endpoint"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// The paths that are asked.
const (
	MembersPath = "/v3/cluster/member/list"
	HealthPath  = "/health"
)

// Member is one of a cluster's. One that never started has no name and no client URL.
type Member struct {
	ID         uint64   `json:"ID,string"`
	Name       string   `json:"name,omitempty"`
	PeerURLs   []string `json:"peerURLs,omitempty"`
	ClientURLs []string `json:"clientURLs,omitempty"`
	IsLearner  bool     `json:"isLearner,omitempty"`
}

// String names a member as etcdctl does, with its peer URL.
func (m Member) String() string {
	return strings.Join(strings.Fields(fmt.Sprintf("%x %s (%s)", m.ID, quote.Text(m.Name),
		quote.Text(strings.Join(m.PeerURLs, ",")))), " ")
}

// Client asks over a transport that holds the credentials.
type Client struct {
	Transport http.RoundTripper
	Timeout   time.Duration
}

// Members returns the members that one of them knows.
func (c Client) Members(ctx context.Context, clientURL string) ([]Member, error) {
	var answer struct{ Members []Member }
	err := c.call(ctx, http.MethodPost, clientURL, MembersPath, &answer)
	if err == nil && len(answer.Members) == 0 {
		err = errors.New("it lists no member")
	}
	return answer.Members, err
}

// Health says why a member does not serve, or returns nil.
func (c Client) Health(ctx context.Context, clientURL string) error {
	var answer struct{ Health, Reason string }
	err := c.call(ctx, http.MethodGet, clientURL, HealthPath, &answer)
	if answer.Health == "false" {
		return errors.New(strings.TrimSpace("it answers that it is not healthy " + quote.Text(answer.Reason)))
	}
	return err
}

func (c Client) call(ctx context.Context, method, clientURL, path string, answer any) error {
	server, err := endpoint.URL(clientURL)
	if err != nil {
		return fmt.Errorf("its client URL: %w", err)
	}
	request := transport.Request{Method: method, URL: server.JoinPath(path).String(), Timeout: c.Timeout}
	if method == http.MethodPost {
		request.Body = []byte("{}")
	}
	resp, body, err := transport.Send(ctx, c.Transport, request)
	if err != nil {
		return transport.Explain(err, server.Host, trust.Clocks{Local: time.Now()})
	}
	if err := json.Unmarshal(body, answer); err != nil || resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %d, and not as etcd would", quote.Text(server.Host), resp.StatusCode)
	}
	return nil
}
