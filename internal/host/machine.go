package host

import (
	"context"
	"net/url"

	"k8s.io/client-go/rest"
)

// An Examination is what a look at a machine gives.
type Examination struct {
	Facts
	Access Access
}

// Access lets a diagnosis ask the cluster as the machine's kubelet would. It holds secrets, so it is
// no part of the facts, and its fields are functions, which nothing prints or saves. Each may be nil.
type Access struct {
	// Kubeconfig loads the kubelet's own or, until it has a certificate, the one that it bootstraps with.
	Kubeconfig func() (*rest.Config, error)
	// CertificatePEM returns the kubelet's client certificate with its key.
	CertificatePEM func() []byte
	// ProxyFor chooses the proxy that the kubelet's unit names.
	ProxyFor func(*url.URL) (*url.URL, error)
	// Firewall lists the rules that stop connections to a host and port. It is for after one has failed.
	Firewall func(ctx context.Context, address string) []Rule
}

// An Examiner looks at one machine, and changes nothing.
type Examiner interface {
	Hostname() string
	Examine(context.Context, Query) *Examination
}

// Machine is an Examiner as importers hold it. They can neither call it nor make one.
type Machine interface {
	// Hostname is the node's name, unless the join gives another.
	Hostname() string
	examiner() Examiner
}

type sealed struct{ inner Examiner }

func (s sealed) Hostname() string   { return s.inner.Hostname() }
func (s sealed) examiner() Examiner { return s.inner }

// Seal returns the Machine of an Examiner.
func Seal(e Examiner) Machine { return sealed{e} }

// Open returns the Examiner of a Machine.
func Open(m Machine) Examiner { return m.examiner() }
