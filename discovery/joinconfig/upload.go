package joinconfig

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/kube/certkey"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/token"
)

// These are stored in clusters, so they never change. docs/compatibility.md specifies them.
const (
	saltAnnotation = "kubejoin.github.io/certificate-key-salt"
	// ownerDescription is that of the token whose expiry takes the upload with it.
	ownerDescription = "Sets the lifetime of the Secret kubeadm-certs"
)

// kubeadmOwnerDescription is what kubeadm writes in the place of ownerDescription.
const kubeadmOwnerDescription = "Proxy for managing TTL for the kubeadm-certs secret"

// An upload is what a cluster holds. As with kubeadm, the Secret kubeadm-certs is owned by a token
// without usages. When that token expires, the controller manager deletes both.
type upload struct {
	// secret is nil if there is no upload, and owner if the token is gone.
	secret, owner *corev1.Secret
}

func (up *upload) isLive() bool {
	if up.secret == nil || up.secret.DeletionTimestamp != nil {
		return false
	}
	if len(up.secret.OwnerReferences) == 0 {
		return true
	}
	return up.owner != nil && up.owner.DeletionTimestamp == nil && !token.Due(up.owner, time.Now(), 0)
}

func (up *upload) endsWithin(ttl time.Duration) bool {
	return up.owner != nil && token.Due(up.owner, time.Now(), ttl+time.Second) // an expiry is rounded up
}

// salt returns the salt of an upload that EnsureCertificates made, and that has its token.
func (up *upload) salt() ([]byte, bool) {
	if up.owner == nil {
		return nil, false
	}
	salt, err := hex.DecodeString(up.secret.Annotations[saltAnnotation])
	return salt, err == nil && len(salt) > 0
}

// holds reports whether a join with the key would download exactly these files.
func (up *upload) holds(files certificateFiles, key CertificateKey) bool {
	cipher := key.cipher()
	return maps.EqualFunc(up.secret.Data, files, func(sealed, content []byte) bool {
		return len(sealed) == 0 && len(content) == 0 || len(content) > 0 && bytes.Equal(cipher.Open(sealed), content)
	})
}

// filesLostTo names the files that a live upload has, and that files lacks.
func (up *upload) filesLostTo(files certificateFiles) (lost []string) {
	if !up.isLive() {
		return nil
	}
	kept := map[string]bool{}
	for entry, content := range files {
		kept[fileOf(entry)] = kept[fileOf(entry)] || len(content) > 0
	}
	for entry, sealed := range up.secret.Data {
		if len(sealed) > 0 && !kept[fileOf(entry)] {
			lost = append(lost, quote.Text(fileOf(entry)))
		}
	}
	slices.Sort(lost)
	return slices.Compact(lost)
}

// An uploader serves one call of EnsureCertificates or UploadCertificates.
type uploader struct {
	secrets token.SecretClient
	files   certificateFiles
	ttl     time.Duration
}

// settle reads the upload and lets act change it. It repeats both if another writer came first.
func (u *uploader) settle(ctx context.Context, act func(*upload) error) error {
	lostRace := func(err error) bool { return apicall.Lost(err) || apierrors.IsNotFound(err) }
	return apicall.Settle(ctx, lostRace, func() error {
		current, err := u.read(ctx)
		if err != nil {
			return err
		}
		return act(current)
	})
}

func (u *uploader) read(ctx context.Context) (*upload, error) {
	secret, err := u.get(ctx, certkey.SecretName)
	if secret == nil || len(secret.OwnerReferences) == 0 {
		return &upload{secret: secret}, err
	}
	reference := secret.OwnerReferences[0]
	owner, err := u.get(ctx, reference.Name)
	if owner != nil && owner.UID != reference.UID {
		owner = nil
	}
	return &upload{secret, owner}, err
}

// get returns nil for a Secret that does not exist.
func (u *uploader) get(ctx context.Context, name string) (*corev1.Secret, error) {
	secret, err := apicall.Call(ctx, apicall.Default, func(ctx context.Context) (*corev1.Secret, error) {
		return u.secrets.Get(ctx, name, metav1.GetOptions{})
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, quote.Error(err)
	}
	return secret, nil
}

// extend lets an upload that ends within the given time live for the whole TTL.
func (u *uploader) extend(ctx context.Context, current *upload, within time.Duration) error {
	id := strings.TrimPrefix(current.owner.Name, api.BootstrapTokenSecretPrefix)
	_, _, err := token.NewStore(u.secrets).Refresh(ctx, id, within, u.ttl)
	return err
}

// replace writes a new upload with a new token, unless the upload has changed since it was read.
// An empty salt is that of a key which is not derived.
func (u *uploader) replace(ctx context.Context, current *upload, key CertificateKey, salt string) error {
	if lost := current.filesLostTo(u.files); len(lost) > 0 {
		return fmt.Errorf("pki lacks %s, which the live Secret kubeadm-certs has; add the files, or delete that Secret",
			quote.List(lost))
	}
	owner, err := u.createOwner(ctx)
	if err != nil {
		return err
	}

	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: certkey.SecretName}}
	if current.secret != nil {
		secret = current.secret.DeepCopy()
	}
	secret.Data = u.files.sealed(key)
	secret.OwnerReferences = []metav1.OwnerReference{
		*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("Secret")),
	}
	delete(secret.Annotations, saltAnnotation)
	if salt != "" {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, saltAnnotation, salt)
	}
	_, err = apicall.Call(ctx, apicall.Default, func(ctx context.Context) (*corev1.Secret, error) {
		if current.secret == nil {
			return u.secrets.Create(ctx, secret, metav1.CreateOptions{})
		}
		return u.secrets.Update(ctx, secret, metav1.UpdateOptions{})
	})
	u.deleteUnused(context.WithoutCancel(ctx), owner, current.owner)
	return quote.Error(err)
}

// createOwner does not go through a token.Store, because a reference to the Secret needs its UID.
func (u *uploader) createOwner(ctx context.Context) (*corev1.Secret, error) {
	t, err := token.Generate()
	if err != nil {
		return nil, err
	}
	secret, err := token.Spec{Token: t, TTL: u.ttl, Description: ownerDescription}.Secret(time.Now())
	if err != nil {
		return nil, err
	}
	stored, err := apicall.Call(ctx, apicall.Default, func(ctx context.Context) (*corev1.Secret, error) {
		return u.secrets.Create(ctx, secret, metav1.CreateOptions{})
	})
	return stored, quote.Error(err, t.RevealSecret())
}

// deleteUnused deletes those of the tokens that were made for an upload, and own none now. It reads
// the upload again, because a write that timed out may have succeeded. A token that stays expires.
func (u *uploader) deleteUnused(ctx context.Context, tokens ...*corev1.Secret) {
	secret, err := u.get(ctx, certkey.SecretName)
	if err != nil {
		return
	}
	for _, owner := range tokens {
		if owner == nil || secret != nil && isOwnedBy(secret, owner) {
			continue
		}
		switch string(owner.Data[api.BootstrapTokenDescriptionKey]) {
		case ownerDescription, kubeadmOwnerDescription:
			_ = token.NewStore(u.secrets).Delete(ctx, strings.TrimPrefix(owner.Name, api.BootstrapTokenSecretPrefix))
		}
	}
}

func isOwnedBy(secret, owner *corev1.Secret) bool {
	return slices.ContainsFunc(secret.OwnerReferences, func(r metav1.OwnerReference) bool { return r.Name == owner.Name })
}
