package joinconfig

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/kubejoin/kubejoin/internal/kube/certkey"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/token"
)

// defaultUploadTTL is kubeadm's.
const defaultUploadTTL = 2 * time.Hour

// EnsureCertificates makes the certificates of a control plane available to control-plane
// joins, and returns the key for [Params.CertificateKey]. Every caller, in any process, gets
// the same key for as long as the upload lives. So one join never voids the key of another,
// as a second "kubeadm init phase upload-certs" does.
//
// secrets is the client of kube-system, and pki is kubeadm's folder, as in
// os.DirFS("/etc/kubernetes/pki"). A caller on another machine can put these files of it into
// an fstest.MapFS:
//
//	ca.crt  ca.key  front-proxy-ca.crt  front-proxy-ca.key  sa.pub  sa.key  etcd/ca.crt  etcd/ca.key
//
// The key of a CA may be missing, as it is for an external CA. For external etcd, give its CA as
// etcd/ca.crt and its client certificate as apiserver-etcd-client.crt and apiserver-etcd-client.key,
// or leave these out if each node has its own. It is an error if pki lacks a file that a live
// upload has.
//
// The upload lives for ttl, and then the controller manager deletes it. Zero is kubeadm's two
// hours. A call extends an upload that has less than half of ttl left. It replaces an upload that
// kubeadm or [UploadCertificates] made, or that holds other certificates.
//
// The key is not stored. It derives from sa.key, and from a random salt that is an annotation
// of the Secret kubeadm-certs. The joining token must be allowed to get that Secret: see
// rbac.ControlPlaneJoin.
func EnsureCertificates(ctx context.Context, secrets token.SecretClient, pki fs.FS,
	ttl time.Duration) (CertificateKey, error) {
	key, err := ensureCertificates(ctx, secrets, pki, ttl)
	if err != nil {
		return CertificateKey{}, fmt.Errorf("ensuring the uploaded certificates: %w", err)
	}
	return key, nil
}

func ensureCertificates(ctx context.Context, secrets token.SecretClient, pki fs.FS,
	ttl time.Duration) (CertificateKey, error) {
	u, err := newUploader(secrets, pki, ttl)
	if err != nil {
		return CertificateKey{}, err
	}
	salt := make([]byte, 16)
	_, _ = rand.Read(salt) // it never fails
	newKey, err := u.files.deriveKey(salt)
	if err != nil {
		return CertificateKey{}, err
	}

	var key CertificateKey
	err = u.settle(ctx, func(current *upload) error {
		if storedSalt, ok := current.salt(); ok && current.isLive() {
			key, _ = u.files.deriveKey(storedSalt) // sa.key has been read once already
			if current.holds(u.files, key) {
				return u.extend(ctx, current, u.ttl/2)
			}
		}
		key = newKey
		return u.replace(ctx, current, key, hex.EncodeToString(salt))
	})
	return key, err
}

// UploadCertificates is [EnsureCertificates] for a key that the user has chosen. Like
// "kubeadm init phase upload-certs", it replaces an upload with another key, and joins that
// still hold that key then fail. Concurrent calls with one key all succeed.
func UploadCertificates(ctx context.Context, secrets token.SecretClient, pki fs.FS, key CertificateKey,
	ttl time.Duration) error {
	if key.IsZero() {
		return errors.New("uploading certificates: key is the zero value")
	}
	u, err := newUploader(secrets, pki, ttl)
	if err != nil {
		return fmt.Errorf("uploading certificates: %w", err)
	}
	err = u.settle(ctx, func(current *upload) error {
		if current.isLive() && current.holds(u.files, key) && current.endsWithin(u.ttl) {
			return u.extend(ctx, current, u.ttl)
		}
		return u.replace(ctx, current, key, "")
	})
	if err != nil {
		return fmt.Errorf("uploading certificates: %w", err)
	}
	return nil
}

func newUploader(secrets token.SecretClient, pki fs.FS, ttl time.Duration) (*uploader, error) {
	switch {
	case secrets == nil:
		return nil, errors.New("secrets is nil")
	case pki == nil:
		return nil, errors.New("pki is nil")
	case ttl < 0:
		return nil, fmt.Errorf("ttl is negative: %s", ttl)
	}
	files, err := readCertificates(pki)
	if err != nil {
		return nil, fmt.Errorf("pki: %w", err)
	}
	return &uploader{secrets: secrets, files: files, ttl: cmp.Or(ttl, defaultUploadTTL)}, nil
}

// certificateFiles holds the content of each entry of the Secret. As with kubeadm, a file that
// is missing is an empty entry, which a join passes over.
type certificateFiles map[string][]byte

// fileOfEntry names the file of each entry that is not called as its file is.
var fileOfEntry = map[string]string{
	"etcd-ca.crt":          "etcd/ca.crt",
	"etcd-ca.key":          "etcd/ca.key",
	"external-etcd-ca.crt": "etcd/ca.crt",
	"external-etcd.crt":    "apiserver-etcd-client.crt",
	"external-etcd.key":    "apiserver-etcd-client.key",
}

func fileOf(entry string) string { return cmp.Or(fileOfEntry[entry], entry) }

// readCertificates reads kubeadm's folder. Without etcd/ca.key the folder does not show whether
// etcd is external, or is stacked and has an external CA. The result then serves both, and
// kubeadm takes the entries that its configuration asks for.
func readCertificates(pki fs.FS) (certificateFiles, error) {
	files := certificateFiles{}
	if err := files.require(pki, "ca.crt", "front-proxy-ca.crt", "sa.pub", "sa.key"); err != nil {
		return nil, err
	}
	if err := files.allow(pki, "ca.key", "front-proxy-ca.key", "etcd-ca.crt", "etcd-ca.key"); err != nil {
		return nil, err
	}
	if len(files["etcd-ca.key"]) > 0 {
		return files, files.require(pki, "etcd-ca.crt")
	}
	if len(files["etcd-ca.crt"]) == 0 { // from empty entries, a stacked member would make an etcd CA of its own
		delete(files, "etcd-ca.crt")
		delete(files, "etcd-ca.key")
	}
	return files, files.allow(pki, "external-etcd-ca.crt", "external-etcd.crt", "external-etcd.key")
}

// require reads the files of entries that must exist.
func (f certificateFiles) require(pki fs.FS, entries ...string) error {
	for _, entry := range entries {
		content, err := fs.ReadFile(pki, fileOf(entry))
		if err != nil {
			return quote.FileError(fileOf(entry), err)
		}
		if !bytes.Contains(content, []byte("-----BEGIN ")) {
			return fmt.Errorf("%s holds no PEM block", fileOf(entry))
		}
		f[entry] = content
	}
	return nil
}

// allow reads the files of entries that may be missing.
func (f certificateFiles) allow(pki fs.FS, entries ...string) error {
	for _, entry := range entries {
		if err := f.require(pki, entry); errors.Is(err, fs.ErrNotExist) {
			f[entry] = []byte{}
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (f certificateFiles) deriveKey(salt []byte) (CertificateKey, error) {
	digits, err := certkey.Derive(f["sa.key"], salt)
	if err != nil {
		return CertificateKey{}, fmt.Errorf("pki: sa.key: %w", err)
	}
	return ParseCertificateKey(digits)
}

// sealed returns the Secret's data.
func (f certificateFiles) sealed(key CertificateKey) map[string][]byte {
	cipher, data := key.cipher(), map[string][]byte{}
	for entry, content := range f {
		data[entry] = []byte{}
		if len(content) > 0 {
			data[entry] = cipher.Seal(content)
		}
	}
	return data
}
