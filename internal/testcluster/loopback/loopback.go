// Package loopback is a small network on 127.0.0.1 for test clusters: dead and
// silent addresses, a load balancer, and a dialer that reaches nothing else.
package loopback

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Network owns its listeners and connections. The zero value is empty.
type Network struct {
	mu      sync.Mutex
	known   map[string]bool
	closers map[*io.Closer]bool
	closed  bool
	running sync.WaitGroup
}

// Allow lets Dial reach a loopback address that the caller has opened.
func (n *Network) Allow(address string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.known == nil {
		n.known = map[string]bool{}
	}
	n.known[address] = true
}

// Own has Close close c. The function that it returns closes c earlier.
func (n *Network) Own(c io.Closer) (release func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		_ = c.Close()
		return func() {}
	}
	if n.closers == nil {
		n.closers = map[*io.Closer]bool{}
	}
	n.closers[&c] = true
	return func() {
		_ = c.Close()
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.closers, &c)
	}
}

// Close ends every listener, connection and goroutine.
func (n *Network) Close() {
	n.mu.Lock()
	closers := n.closers
	n.closed, n.closers, n.known = true, nil, nil
	n.mu.Unlock()
	for c := range closers {
		_ = (*c).Close()
	}
	n.running.Wait()
}

// Dial reaches the network's own addresses, also as localhost. It looks up no name.
func (n *Network) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, _ := net.SplitHostPort(address)
	if strings.EqualFold(host, "localhost") {
		address = net.JoinHostPort("127.0.0.1", port)
	} else if net.ParseIP(host) == nil {
		return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	n.mu.Lock()
	known := n.known[address]
	n.mu.Unlock()
	if !known {
		return nil, fmt.Errorf("the test cluster's dialer does not reach %s", address)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

// Listen opens a free port.
func (n *Network) Listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	n.Allow(listener.Addr().String())
	n.Own(listener)
	return listener, nil
}

// Serve answers HTTP on a listener.
func (n *Network) Serve(listener net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	n.Own(server)
	n.running.Go(func() { _ = server.Serve(listener) })
}

// Dead returns an address that refuses connections. It is the near end of an
// open connection, so no one else can take the port.
func (n *Network) Dead() (string, error) {
	silent, err := n.Silent()
	if err != nil {
		return "", err
	}
	conn, err := net.Dial("tcp", silent)
	if err != nil {
		return "", err
	}
	n.Own(conn)
	n.Allow(conn.LocalAddr().String())
	return conn.LocalAddr().String(), nil
}

// Silent returns an address that takes connections and never answers.
func (n *Network) Silent() (string, error) {
	return n.accept(func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
}

// Balancer returns the address of a round-robin TCP load balancer.
func (n *Network) Balancer(backEnds ...string) (string, error) {
	var turn atomic.Int64
	return n.accept(func(front net.Conn) {
		n.carry(front, backEnds[int(turn.Add(1)-1)%len(backEnds)])
	})
}

// carry copies between a connection and an address until the latter ends.
func (n *Network) carry(front net.Conn, address string) {
	back, err := n.Dial(context.Background(), "tcp", address)
	if err != nil {
		return
	}
	release := n.Own(back)
	n.running.Go(func() {
		defer release()
		_, _ = io.Copy(back, front)
	})
	_, _ = io.Copy(front, back)
}

// Proxy returns the address of an HTTP proxy that reaches the network's addresses.
func (n *Network) Proxy() (string, error) {
	return n.accept(func(front net.Conn) {
		if request, err := http.ReadRequest(bufio.NewReader(front)); err == nil {
			_, _ = io.WriteString(front, "HTTP/1.1 200 OK\r\n\r\n")
			n.carry(front, request.Host)
		}
	})
}

// RefusingProxy returns the address of an HTTP proxy that answers 403.
func (n *Network) RefusingProxy() (string, error) {
	listener, err := n.Listen()
	if err != nil {
		return "", err
	}
	n.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
	}))
	return listener.Addr().String(), nil
}

func (n *Network) accept(handle func(net.Conn)) (string, error) {
	listener, err := n.Listen()
	if err != nil {
		return "", err
	}
	n.running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			release := n.Own(conn)
			n.running.Go(func() {
				defer release()
				handle(conn)
			})
		}
	})
	return listener.Addr().String(), nil
}
