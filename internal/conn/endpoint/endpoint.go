// Package endpoint validates the addresses of API servers.
package endpoint

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

var hostName = regexp.MustCompile(`\A[A-Za-z0-9_]([A-Za-z0-9_-]{0,62})(\.[A-Za-z0-9_][A-Za-z0-9_-]{0,62})*\.?\z`)

// Check says why s is not host:port. The error does not repeat s, where a
// secret may have been typed by mistake.
func Check(s string) error {
	host, port, err := net.SplitHostPort(s)
	switch {
	case s == "":
		return errors.New("it is empty")
	case strings.Contains(s, "://"):
		return errors.New("it is a URL; leave out the scheme, such as https://")
	case strings.ContainsAny(s, " \t\r\n"):
		return errors.New("it holds white space")
	case strings.Contains(s, "/"):
		return errors.New("it has a slash or a path")
	case strings.Count(s, ":") > 1 && !strings.HasPrefix(s, "["):
		return errors.New("an IPv6 address needs brackets, as in [2001:db8::1]:6443")
	case err != nil || port == "":
		return errors.New("it has no port, such as :6443")
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return errors.New("its port is not a number from 1 to 65535")
	}
	addr, err := netip.ParseAddr(host)
	switch {
	case strings.HasPrefix(s, "[") && (!addr.Is6() || addr.Zone() != ""):
		return errors.New("its brackets hold no IPv6 address, or one with a zone")
	case err != nil && (len(host) > 253 || !hostName.MatchString(host) || strings.Trim(host, "0123456789.") == ""):
		return errors.New("its host is neither an IP address nor a DNS name")
	}
	return nil
}

// URL reads a kubeconfig's server field, and insists on HTTPS.
func URL(server string) (*url.URL, error) {
	if !strings.Contains(server, "://") {
		server = "https://" + server // as client-go does
	}
	u, err := url.Parse(server)
	switch {
	case err != nil || u.Hostname() == "":
		return nil, errors.New("it is not a URL with a host")
	case u.Scheme != "https":
		return nil, errors.New("it is not an https URL")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("it holds credentials, a query or a fragment")
	}
	if err := Check(Of(u)); err != nil {
		return nil, err
	}
	return u, nil
}

// Of returns the host:port of an HTTPS URL.
func Of(u *url.URL) string {
	if u.Port() == "" {
		return u.Host + ":443"
	}
	return u.Host
}

// IsLoopback reports whether a host:port leads each machine to itself.
func IsLoopback(hostPort string) bool {
	host, _, _ := net.SplitHostPort(hostPort)
	ip := net.ParseIP(host)
	return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost") || ip.IsLoopback() || ip.IsUnspecified()
}
