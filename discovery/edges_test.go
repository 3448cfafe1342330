package discovery_test

import (
	"context"
	"crypto/x509"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
	"github.com/kubejoin/kubejoin/token"
)

type failingGetter struct{ err error }

func (f failingGetter) Get(context.Context, string, metav1.GetOptions) (*corev1.ConfigMap, error) {
	return nil, f.err
}

func TestWhatEndsAWaitForTheSignature(t *testing.T) {
	own, err := token.Generate()
	require.NoError(t, err)
	for cause, want := range map[error]discovery.Error{
		apierrors.NewForbidden(corev1.Resource("a"), "", nil): {Code: kubejoin.CodeClusterInfoForbidden},
		apierrors.NewUnauthorized(""):                         {Code: kubejoin.CodeKubeconfigRejected},
		apierrors.NewServiceUnavailable(""):                   {Code: kubejoin.CodeAPIServerError, Retryable: true},
		errors.New("a"): {Code: kubejoin.CodeKubeconfigServerUnreachable,
			Retryable: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			var got *discovery.Error
			require.ErrorAs(t, discovery.WaitSigned(t.Context(), failingGetter{cause}, own), &got)
			assert.Equal(t, want, discovery.Error{Code: got.Code, Retryable: got.Retryable})
		})
	}
	assert.ErrorContains(t, discovery.WaitSigned(t.Context(), nil, token.Token{}), "no token")
	_, err = discovery.DiscoverFile(t.Context(), discovery.FileConfig{Timeout: -1})
	assert.ErrorContains(t, err, "negative")
	_, err = (&discovery.Result{Server: "a:1"}).Kubeconfig(own)
	assert.ErrorContains(t, err, "no CA")
}

func TestAFileWithoutACATakesThatOfClusterInfo(t *testing.T) {
	cluster, roots := discoverytest.New(t), x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(cluster.CAData()))
	config := discovery.FileConfig{RootCAs: roots, Dial: cluster.Dial,
		Kubeconfig: []byte("clusters: [{cluster: {server: '" + cluster.Server() + "'}}]")}
	result, err := discovery.DiscoverFile(t.Context(), config)
	require.NoError(t, err)
	assert.Equal(t, cluster.CAData(), result.CAData)

	require.NoError(t, cluster.Break(discoverytest.ClusterInfoForbidden))
	_, err = discovery.DiscoverFile(t.Context(), config)
	assert.ErrorContains(t, err, "neither the discovery file nor cluster-info")
}
