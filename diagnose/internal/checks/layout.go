package checks

import (
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// layoutOf returns the paths and the names that fixes use on this machine.
func layoutOf(s *snapshot.Snapshot) map[cause.Blank]string {
	machine := s.Host.Value
	return map[cause.Blank]string{
		cause.RuntimeUnit:   machine.Runtime.Service,
		cause.KubeletConfig: quote.Printable(machine.KubeletConfig()),
		cause.Kubeconfig:    quote.Printable(machine.Kubeconfig()),
		cause.Certificate:   quote.Printable(machine.State.CertificateFile),
	}
}
