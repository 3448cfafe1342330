// Package certkey seals and opens the values of the kubeadm-certs Secret.
package certkey

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"strings"
)

// SecretName is the Secret in kube-system that holds the upload.
const SecretName = "kubeadm-certs"

// Entries returns the keys that a control-plane join downloads.
func Entries(externalEtcd bool) []string {
	always := []string{"ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "sa.pub", "sa.key"}
	if externalEtcd {
		return append(always, "external-etcd-ca.crt", "external-etcd.crt", "external-etcd.key")
	}
	return append(always, "etcd-ca.crt", "etcd-ca.key")
}

// Derive returns the key, as 64 hex digits, of an upload with a salt. Uploads in clusters depend
// on this derivation, so it never changes. docs/compatibility.md specifies it.
func Derive(serviceAccountKeyPEM, salt []byte) (string, error) {
	block, _ := pem.Decode(serviceAccountKeyPEM)
	if block == nil || !strings.HasSuffix(block.Type, "PRIVATE KEY") {
		return "", errors.New("it does not begin with a private key in PEM")
	}
	key, err := hkdf.Key(sha256.New, block.Bytes, salt, "kubejoin certificate key", 32)
	return hex.EncodeToString(key), err
}

// Cipher is AES-256-GCM with the nonce in front of each value.
type Cipher struct{ aead cipher.AEAD }

// New takes the key as 64 hex digits.
func New(digits string) (Cipher, error) {
	key, err := hex.DecodeString(digits)
	if err != nil || len(key) != 32 {
		return Cipher{}, errors.New("a certificate key is 64 hex digits")
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return Cipher{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return Cipher{aead}, err
}

// Seal encrypts one value.
func (c Cipher) Seal(plain []byte) []byte { return c.aead.Seal(nil, nil, plain, nil) }

// Open decrypts one value, or returns nil.
func (c Cipher) Open(sealed []byte) []byte {
	plain, _ := c.aead.Open(nil, nil, sealed, nil)
	return plain
}

// Opens reports whether a value was sealed with this key. The content is not kept.
func (c Cipher) Opens(sealed []byte) bool {
	plain, err := c.aead.Open(nil, nil, sealed, nil)
	clear(plain)
	return err == nil
}
