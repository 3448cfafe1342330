package diagnose

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/conn/etcd"
	"github.com/kubejoin/kubejoin/internal/kube/certkey"
	"github.com/kubejoin/kubejoin/internal/kube/csr"
	"github.com/kubejoin/kubejoin/internal/text/charset"
)

// etcdView is what etcd says of itself.
type etcdView struct {
	// unknown says why it could not be asked.
	unknown string
	members []etcd.Member
	health  []error // of each member
}

// etcdURLs returns the client URLs of the etcd Pods, where kubeadm also looks.
func (a *adminView) etcdURLs() (urls []string) {
	for _, pod := range a.podsOf(etcdName) {
		list, _ := pod.args.Get("advertise-client-urls")
		list = cmp.Or(pod.Annotations["kubeadm.kubernetes.io/etcd.advertise-client-urls"], list)
		urls = append(urls, strings.FieldsFunc(list, func(r rune) bool { return r == ',' })...)
	}
	return urls
}

// etcdTLS returns this machine's client certificate for etcd, or one made from the uploaded CA.
func (e *evidence) etcdTLS() *tls.Config {
	var ca []byte
	var pair tls.Certificate
	err := errors.ErrUnsupported
	if dir := e.admin.objects.cluster.CertificatesDir; e.LocalCertificates {
		file := func(name string) []byte {
			data, _ := charset.ReadFile(filepath.Join(dir, name))
			return data
		}
		ca = file("etcd/ca.crt")
		for _, name := range []string{"etcd/healthcheck-client", "apiserver-etcd-client"} {
			if err != nil {
				pair, err = tls.X509KeyPair(file(name+".crt"), file(name+".key"))
			}
		}
	}
	if cipher, keyErr := certkey.New(e.Join.CertificateKey.Reveal()); keyErr == nil && e.admin.objects.certs.ok() {
		data := e.admin.objects.certs.value.Data
		uploaded := cipher.Open(data["etcd-ca.crt"])
		// This machine's files may be of another cluster.
		if signer, pairErr := tls.X509KeyPair(uploaded, cipher.Open(data["etcd-ca.key"])); pairErr == nil &&
			(err != nil || !bytes.Equal(ca, uploaded)) {
			ca = uploaded
			pair, err = csr.ClientCertificate(signer, "kubejoin", e.admin.now)
		}
	}
	roots := x509.NewCertPool()
	if err != nil || !roots.AppendCertsFromPEM(ca) {
		return nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots, Certificates: []tls.Certificate{pair}, Time: e.Now}
}

func (e *evidence) askEtcd(ctx context.Context) {
	view, a := &e.etcd, &e.admin
	if !e.Join.ControlPlane || !a.usable() || a.objects.cluster == nil || a.objects.cluster.ExternalEtcd {
		return
	}
	urls, settings := a.etcdURLs(), e.etcdTLS()
	if view.unknown = "no etcd Pod says where etcd is"; len(urls) == 0 {
		return
	}
	if view.unknown = "there is no client certificate for etcd; run this as root on a control-plane node, or give " +
		"--certificate-key"; settings == nil {
		return
	}
	t := e.route().New(settings)
	defer t.Close()
	client := etcd.Client{Transport: t, Timeout: e.RequestTimeout}
	lists := each(ctx, urls, true, client.Members)
	i := slices.IndexFunc(lists, read[[]etcd.Member].ok)
	if i < 0 {
		view.unknown = "no member of etcd answers from here: " + why(lists[0].err)
		return
	}
	view.unknown, view.members = "", lists[i].value
	for _, r := range each(ctx, view.members, false, func(ctx context.Context, m etcd.Member) (none struct{}, err error) {
		if len(m.ClientURLs) > 0 && !m.IsLearner {
			err = client.Health(ctx, m.ClientURLs[0])
		}
		return none, err
	}) {
		view.health = append(view.health, r.err)
	}
}

// each asks about all items at once. With oneIsEnough, the first answer ends the others.
func each[I, T any](ctx context.Context, items []I, oneIsEnough bool,
	ask func(context.Context, I) (T, error)) []read[T] {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reads := make([]read[T], len(items))
	var wg sync.WaitGroup
	for i, item := range items {
		wg.Go(func() {
			value, err := ask(ctx, item)
			if reads[i] = (read[T]{value, err, true}); err == nil && oneIsEnough {
				cancel()
			}
		})
	}
	wg.Wait()
	return reads
}

func hostOf(rawURL string) string {
	u, err := url.Parse(rawURL)
	if err != nil {
		return ""
	}
	return u.Hostname()
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func checkEtcd(e *evidence, v *verdict) {
	const save = "Take a snapshot of etcd first. Then, with etcdctl set up for a healthy member, "
	switch cluster := e.objects.cluster; {
	case cluster != nil && cluster.ExternalEtcd:
		v.Saw(stepEtcd, "etcd is external, so the join adds no member")
		return
	case len(e.etcd.members) == 0:
		v.Skip(stepEtcd, "%s", cmp.Or(e.etcd.unknown, "only an admin can find etcd and ask it; add --kubeconfig"))
		return
	}
	v.Saw(stepEtcd, "all %d member(s) are started and healthy", len(e.etcd.members))
	for i, m := range e.etcd.members {
		peer := hostOf(strings.Join(m.PeerURLs[:min(len(m.PeerURLs), 1)], ""))
		remove := fmt.Sprintf("start that member again or, if its machine is gone, remove it: etcdctl member remove %x", m.ID)
		flaw := func(message, fix string) {
			v.Error(kubejoin.CodeEtcdMemberUnhealthy, "etcd member "+m.String(), message, save+fix)
		}
		switch unfinished := m.IsLearner || len(m.ClientURLs) == 0; {
		case unfinished && peer != "" && peer == e.Join.AdvertiseAddress: // this node's own, which kubeadm takes up again
		case m.IsLearner:
			flaw("it is a learner that an earlier join left behind, and etcd allows only one at a time", remove)
		case unfinished:
			flaw("it was added and never started", remove)
		case e.etcd.health[i] != nil:
			flaw("it is not healthy, and kubeadm checks every member before it adds one: "+why(e.etcd.health[i]), remove)
		case isLoopback(peer) && !isLoopback(e.Join.AdvertiseAddress):
			flaw("its peer URL is a loopback address, which a new member cannot reach",
				fmt.Sprintf("give it its host's address, also in %setcd.yaml: "+
					"etcdctl member update %x --peer-urls=https://ADDRESS:2380", manifests, m.ID))
		}
	}
}
