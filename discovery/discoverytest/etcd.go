package discoverytest

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"

	"github.com/kubejoin/kubejoin/internal/conn/etcd"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
	"github.com/kubejoin/kubejoin/internal/testcluster/pki"
)

// RunEtcd serves the two answers that diagnosis asks etcd for, to clients of its CA.
func (c *components) RunEtcd(flaw fault.EtcdFlaw) (urls []string, _ error) {
	network, clients := c.stage.Network, x509.NewCertPool()
	clients.AddCert(c.etcdCA.Certificate)
	settings := &tls.Config{
		MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{c.etcdCA.Serving(c.stage.Now().Add(pki.Year))},
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients, Time: c.stage.Now,
	}
	var members []etcd.Member
	var listeners []net.Listener
	for id := uint64(1); id <= 3; id++ {
		listener, err := network.Listen()
		if err != nil {
			return nil, err
		}
		address, peer := listener.Addr().String(), fmt.Sprintf("https://192.0.2.%d:2380", id)
		if listeners = append(listeners, listener); id == 3 && flaw == fault.DeadMember {
			if address, err = network.Dead(); err != nil {
				return nil, err
			}
		}
		if flaw == fault.LoopbackPeer {
			peer = "https://127.0.0.1:2380"
		}
		urls = append(urls, "https://"+address)
		members = append(members, etcd.Member{
			ID: id, Name: fmt.Sprint("cp", id), PeerURLs: []string{peer}, ClientURLs: urls[id-1 : id],
		})
	}
	if flaw == fault.LeftLearner {
		members = append(members, etcd.Member{ID: 4, PeerURLs: []string{"https://192.0.2.4:2380"}, IsLearner: true})
	}
	answers := map[string]map[string]any{etcd.MembersPath: {"members": members}, etcd.HealthPath: {"health": "true"}}
	for _, listener := range listeners {
		network.Serve(tls.NewListener(listener, settings), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = json.NewEncoder(w).Encode(answers[r.URL.Path]) // the client may have gone
		}))
	}
	return urls, nil
}
