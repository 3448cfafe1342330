package jws

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cluster-bootstrap/token/api"
	"k8s.io/cluster-bootstrap/token/util"

	"github.com/kubejoin/kubejoin/token"
)

// ErrNoKubeconfig means that the ConfigMap holds nothing to sign or verify.
var ErrNoKubeconfig = errors.New("cluster-info holds no kubeconfig")

// VerifyConfigMap checks one token's signature in cluster-info. An absent key
// wraps [ErrUnsigned], which waiting may cure; a key with an empty value wraps
// [ErrMalformed].
func VerifyConfigMap(clusterInfo *corev1.ConfigMap, t token.Token) error {
	if t.IsZero() {
		return errZeroToken
	}
	if clusterInfo == nil {
		return ErrNoKubeconfig
	}
	signature, signed := clusterInfo.Data[api.JWSSignatureKeyPrefix+t.ID()]
	switch {
	case !signed:
		return fmt.Errorf("cluster-info has %w for token %s", ErrUnsigned, t.ID())
	case clusterInfo.Data[api.KubeConfigKey] == "":
		return ErrNoKubeconfig
	case signature == "":
		return fmt.Errorf("%w for token %s: it is empty", ErrMalformed, t.ID())
	}
	return Verify(signature, []byte(clusterInfo.Data[api.KubeConfigKey]), t)
}

// SignConfigMap does in place what one pass of the signer does: it signs for
// each token, removes every other signature and keeps unrelated keys. Of tokens
// with the same ID the first counts. It reports whether anything changed, and
// changes nothing when it fails.
func SignConfigMap(clusterInfo *corev1.ConfigMap, tokens ...token.Token) (changed bool, err error) {
	if clusterInfo == nil || clusterInfo.Data[api.KubeConfigKey] == "" {
		return false, ErrNoKubeconfig
	}
	content := []byte(clusterInfo.Data[api.KubeConfigKey])
	data := make(map[string]string, len(tokens)+1)
	for key, value := range clusterInfo.Data {
		if !strings.HasPrefix(key, api.JWSSignatureKeyPrefix) {
			data[key] = value
		}
	}
	for _, t := range slices.Backward(tokens) {
		if data[api.JWSSignatureKeyPrefix+t.ID()], err = Sign(content, t); err != nil {
			return false, err
		}
	}
	changed = !maps.Equal(data, clusterInfo.Data)
	clusterInfo.Data = data
	return changed, nil
}

// SignedIDs returns, sorted, the token IDs that have a signature in
// cluster-info. It verifies none of them.
func SignedIDs(clusterInfo *corev1.ConfigMap) []string {
	if clusterInfo == nil {
		return nil
	}
	var ids []string
	for key := range clusterInfo.Data {
		if id, ok := strings.CutPrefix(key, api.JWSSignatureKeyPrefix); ok && util.IsValidBootstrapTokenID(id) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}
