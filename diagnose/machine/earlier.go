package machine

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

func (x *examination) readLeftovers() {
	e := &x.facts.Earlier
	e.Files.Asked = true
	for _, name := range host.Leftovers() {
		switch info, err := x.stat(name); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			e.Files.Failure = fact.FailureOf(quote.FileError(name, err))
		case !info.IsDir() || len(x.list(name, "")) > 0:
			e.Files.Value = append(e.Files.Value, name)
		}
	}
	// Before a join, the kubelet fails over and over for want of this file.
	if config, err := x.stat(host.ConfigFile); err == nil && slices.Contains(e.Files.Value, host.CACert) {
		out, err := x.run("", "journalctl", "-u", "kubelet", "--no-pager", "-n", "2000", "--since",
			fmt.Sprint("@", config.ModTime().Unix()))
		e.Journal = fact.Of(latestStart(out.Stdout), err)
	}
}

var klogProcess = regexp.MustCompile(`[IWEF]\d{4} \d\d:\d\d:\d\d\.\d+ +(\d+) |kubelet\[(\d+)\]:`)

// latestStart returns the lines from the first one of the last kubelet process.
func latestStart(journal string) string {
	start, offset, process := 0, 0, ""
	for l := range strings.Lines(journal) {
		if m := klogProcess.FindStringSubmatch(l); m != nil && m[1]+m[2] != process {
			start, process = offset, m[1]+m[2]
		}
		offset += len(l)
	}
	return journal[start:]
}

func (x *examination) readCertificate() {
	e := &x.facts.Earlier
	e.CertificateFile = path.Join(x.facts.Settings.Get("--cert-dir", "/var/lib/kubelet/pki"), "kubelet-client-current.pem")
	text, err := x.read(e.CertificateFile)
	if e.Certificate = fact.Of(host.Certificate{}, err); err != nil {
		return
	}
	if pair, err := tls.X509KeyPair([]byte(text), []byte(text)); err != nil {
		e.Certificate = fact.Without[host.Certificate]("%s holds no certificate with its key", quote.Text(e.CertificateFile))
	} else {
		e.Certificate.Value = host.Certificate{Node: strings.TrimPrefix(pair.Leaf.Subject.CommonName, "system:node:"),
			Issuer: pair.Leaf.Issuer.CommonName, Expires: pair.Leaf.NotAfter, PEM: func() []byte { return []byte(text) }}
	}
}
