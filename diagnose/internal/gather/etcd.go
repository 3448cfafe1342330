package gather

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/conn/etcd"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/kube/certkey"
	"github.com/kubejoin/kubejoin/internal/kube/csr"
	"github.com/kubejoin/kubejoin/internal/text/intake"
)

const etcdURLs = "advertise-client-urls"

// etcdTLS returns this machine's client certificate for etcd, or one made from the uploaded CA.
func (l *Collector) etcdTLS() *tls.Config {
	var ca []byte
	var pair tls.Certificate
	err := errors.ErrUnsupported
	if l.LocalCertificates {
		file := func(name string) []byte {
			data, _ := intake.ReadFile(filepath.Join(l.admin.objects.certificatesDir, name))
			return data
		}
		ca = file("etcd/ca.crt")
		for _, name := range []string{"etcd/healthcheck-client", "apiserver-etcd-client"} {
			if err != nil {
				pair, err = tls.X509KeyPair(file(name+".crt"), file(name+".key"))
			}
		}
	}
	if cipher, keyErr := certkey.New(l.Join.CertificateKey.Reveal()); keyErr == nil {
		uploaded := cipher.Open(l.admin.objects.upload["etcd-ca.crt"])
		// This machine's files may be of another cluster.
		if signer, pairErr := tls.X509KeyPair(uploaded, cipher.Open(l.admin.objects.upload["etcd-ca.key"])); pairErr == nil &&
			(err != nil || !bytes.Equal(ca, uploaded)) {
			ca = uploaded
			pair, err = csr.ClientCertificate(signer, "kubejoin", l.s.Now)
		}
	}
	roots := x509.NewCertPool()
	if err != nil || !roots.AppendCertsFromPEM(ca) {
		return nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots, Certificates: []tls.Certificate{pair}, Time: l.Now}
}

func (l *Collector) askEtcd(ctx context.Context) {
	if cluster := l.s.Cluster.Value; l.Join.ControlPlane && l.s.Admin.Usable && cluster.Readable && !cluster.ExternalEtcd {
		l.s.Admin.Etcd = l.members(ctx)
	}
}

func (l *Collector) members(ctx context.Context) fact.Fact[[]snapshot.Member] {
	var urls []string
	for _, pod := range l.s.Admin.PodsOf(snapshot.Etcd) {
		list, _ := pod.Args.Get(etcdURLs)
		urls = append(urls, strings.FieldsFunc(list, func(r rune) bool { return r == ',' })...)
	}
	settings, unknown := l.etcdTLS(), fact.Without[[]snapshot.Member]
	if len(urls) == 0 {
		return unknown("no etcd Pod says where etcd is")
	} else if settings == nil {
		return unknown("there is no client certificate for etcd; run this as root on a control-plane node, or give the " +
			"join's certificate key")
	}
	t := l.Route.New(settings)
	defer t.Close()
	client := etcd.Client{Transport: t, Timeout: l.Timeout}
	asking, enough := context.WithCancel(ctx)
	defer enough()
	lists := each(urls, func(_ int, url string) fact.Fact[[]etcd.Member] {
		list := fact.Of(client.Members(asking, url))
		if list.OK() {
			enough()
		}
		return list
	})
	i := slices.IndexFunc(lists, fact.Fact[[]etcd.Member].OK)
	if i < 0 {
		return unknown("no member of etcd answers from here: %s", lists[0].Failure.Text)
	}
	return fact.Known(each(lists[i].Value, func(_ int, m etcd.Member) snapshot.Member {
		if len(m.ClientURLs) == 0 || m.IsLearner {
			return snapshot.Member{Member: m}
		}
		return snapshot.Member{Member: m, Health: fact.FailureOf(client.Health(ctx, m.ClientURLs[0]))}
	}))
}
