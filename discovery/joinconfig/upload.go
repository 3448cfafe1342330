package joinconfig

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin/internal/kube/certkey"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/token"
)

// ownerDescription is that of the token whose expiry takes the upload with it.
const ownerDescription = "Sets the lifetime of the Secret kubeadm-certs"

// UploadCertificates does what "kubeadm init phase upload-certs" does. It seals the CAs and the
// service account key with key, and stores them as the Secret kubeadm-certs, from which a
// control-plane join with that key downloads them.
//
// secrets is the client of kube-system, and pki is kubeadm's folder, as in
// os.DirFS("/etc/kubernetes/pki"). It reads ca.crt, ca.key, front-proxy-ca.crt, front-proxy-ca.key,
// sa.pub, sa.key, etcd/ca.crt and etcd/ca.key, so a caller on another machine can fetch those into
// an fstest.MapFS. Without etcd/ca.key, etcd is taken to be external, with etcd/ca.crt and
// apiserver-etcd-client.crt and .key as its files. Leave those out if each node has its own.
//
// As with kubeadm, the Secret is owned by a token without usages that expires after ttl, so that
// the controller manager deletes both. Zero is kubeadm's two hours. A repeated call replaces the
// upload and its token, and the key of the last call counts.
//
// The joining token must be allowed to get that Secret. rbac.ControlPlaneJoin expects that, and
// rbac.Ensure grants it.
func UploadCertificates(
	ctx context.Context, secrets token.SecretClient, pki fs.FS, key CertificateKey, ttl time.Duration,
) error {
	if secrets == nil || pki == nil || key.IsZero() || ttl < 0 {
		return errors.New("uploading certificates needs a client, a folder, a key, and a lifetime that is not negative")
	}
	data, err := seal(pki, key)
	if err == nil {
		err = upload(ctx, secrets, data, cmp.Or(ttl, 2*time.Hour))
	}
	if err != nil {
		return fmt.Errorf("uploading certificates: %w", err)
	}
	return nil
}

func seal(pki fs.FS, key CertificateKey) (map[string][]byte, error) {
	cipher, err := certkey.New(key.Reveal())
	if err != nil {
		return nil, err
	}
	_, err = fs.Stat(pki, "etcd/ca.key")
	isExternal, data := errors.Is(err, fs.ErrNotExist), map[string][]byte{}
	files := strings.NewReplacer("external-etcd-", "etcd/", "external-etcd.", "apiserver-etcd-client.", "etcd-", "etcd/")
	for _, entry := range certkey.Entries(isExternal) {
		name := files.Replace(entry)
		switch content, err := fs.ReadFile(pki, name); {
		case errors.Is(err, fs.ErrNotExist) && (strings.HasSuffix(entry, "ca.key") || strings.HasPrefix(entry, "external-")):
			data[entry] = []byte{} // as kubeadm does for an external CA, and for etcd without TLS
		case err != nil:
			return nil, quote.FileError(name, err)
		case !bytes.Contains(content, []byte("-----BEGIN ")):
			return nil, fmt.Errorf("%s holds no PEM block", name)
		default:
			data[entry] = cipher.Seal(content)
		}
	}
	return data, nil
}

func upload(ctx context.Context, secrets token.SecretClient, data map[string][]byte, ttl time.Duration) error {
	t, err := token.Generate()
	if err != nil {
		return err
	}
	owner, err := secrets.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: api.BootstrapTokenSecretPrefix + t.ID()},
		Type:       api.SecretTypeBootstrapToken,
		Data: map[string][]byte{
			api.BootstrapTokenIDKey: []byte(t.ID()), api.BootstrapTokenSecretKey: []byte(t.RevealSecret()),
			api.BootstrapTokenDescriptionKey: []byte(ownerDescription),
			api.BootstrapTokenExpirationKey:  []byte(time.Now().Add(ttl + time.Second - 1).UTC().Format(time.RFC3339)),
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	owners := []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("Secret"))}
	var needless []metav1.OwnerReference
	isRace := func(err error) bool {
		return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
	}
	err = retry.OnError(retry.DefaultRetry, isRace, func() error {
		secret, err := secrets.Get(ctx, certkey.SecretName, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			_, err = secrets.Create(ctx, &corev1.Secret{Data: data, ObjectMeta: metav1.ObjectMeta{
				Namespace: metav1.NamespaceSystem, Name: certkey.SecretName, OwnerReferences: owners,
			}}, metav1.CreateOptions{})
		} else if err == nil {
			needless, secret.OwnerReferences, secret.Data = secret.OwnerReferences, owners, data
			_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, old := range needless { // one that cannot be deleted expires
		if secret, err := secrets.Get(ctx, old.Name, metav1.GetOptions{}); err == nil &&
			string(secret.Data[api.BootstrapTokenDescriptionKey]) == ownerDescription {
			_ = secrets.Delete(ctx, old.Name, metav1.DeleteOptions{})
		}
	}
	return nil
}
