package token

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cluster-bootstrap/token/api"
	"k8s.io/cluster-bootstrap/util/secrets"
)

// SetExpiry sets a Secret's expiration in place, rounded up to a whole second,
// and keeps all else.
func SetExpiry(secret *corev1.Secret, expires time.Time) {
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	delete(secret.StringData, api.BootstrapTokenExpirationKey)
	secret.Data[api.BootstrapTokenExpirationKey] = []byte(roundUp(expires).Format(time.RFC3339))
}

func roundUp(t time.Time) time.Time {
	return t.Add(time.Second - 1).Truncate(time.Second).UTC()
}

// Due reports whether the token has expired by now plus within. As in
// Kubernetes, a token without an expiration is never due, and one whose
// expiration cannot be read always is.
func Due(secret *corev1.Secret, now time.Time, within time.Duration) bool {
	if expiration, ok := secret.StringData[api.BootstrapTokenExpirationKey]; ok {
		secret = &corev1.Secret{Data: map[string][]byte{api.BootstrapTokenExpirationKey: []byte(expiration)}}
	}
	return secrets.HasExpired(secret, now.Add(within))
}
