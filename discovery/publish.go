package discovery

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/conn/endpoint"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
	"github.com/kubejoin/kubejoin/internal/text/charset"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/jws"
	"github.com/kubejoin/kubejoin/token"
)

// ConfigMapGetter reads the ConfigMaps of kube-public.
// clientset.CoreV1().ConfigMaps("kube-public") is one, real or fake.
type ConfigMapGetter interface {
	Get(context.Context, string, metav1.GetOptions) (*corev1.ConfigMap, error)
}

// ConfigMapClient also writes them.
type ConfigMapClient interface {
	ConfigMapGetter
	Create(context.Context, *corev1.ConfigMap, metav1.CreateOptions) (*corev1.ConfigMap, error)
	Update(context.Context, *corev1.ConfigMap, metav1.UpdateOptions) (*corev1.ConfigMap, error)
}

// ClusterInfo returns the unsigned cluster-info ConfigMap for a server URL and
// a PEM bundle. Everyone can read it, so a bundle with a private key is refused.
func ClusterInfo(server string, caData []byte) (*corev1.ConfigMap, error) {
	u, err := endpoint.URL(server)
	if err != nil {
		return nil, fmt.Errorf("the server for cluster-info: %w", err)
	}
	caData = []byte(charset.Decode(caData))
	if bytes.Contains(caData, []byte("PRIVATE KEY")) {
		return nil, errors.New("the CA bundle for cluster-info holds a private key")
	}
	certs, err := trust.Certificates(caData)
	if err != nil {
		return nil, fmt.Errorf("the CA bundle for cluster-info: %w", err)
	}
	content, err := clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"": {Server: u.String(), CertificateAuthorityData: trust.PEM(certs)}},
	})
	if err != nil {
		return nil, fmt.Errorf("writing cluster-info: %w", err)
	}
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespacePublic, Name: api.ConfigMapClusterInfo},
		Data:       map[string]string{api.KubeConfigKey: string(content)},
	}, nil
}

// Publish writes cluster-info. If the server and CAs are already published,
// nothing is written and the signatures stay. Otherwise the old signatures are
// dropped, so that nodes wait for new ones instead of failing on stale ones.
// Unrelated keys and metadata are kept.
//
// Publish also signs for the given tokens, for a cluster that runs no signer.
// Anonymous clients still need the permission that rbac.Discovery describes.
func Publish(ctx context.Context, client ConfigMapClient, server string, caData []byte, signFor ...token.Token) error {
	want, err := ClusterInfo(server, caData)
	if err != nil {
		return err
	}
	err = apicall.Settle(ctx, apicall.Lost, func() error {
		current, err := getClusterInfo(ctx, client)
		absent := apierrors.IsNotFound(err)
		if absent {
			current = want.DeepCopy()
		} else if err != nil {
			return err
		}
		data, err := publishedData(current, want, signFor)
		if err != nil || !absent && maps.Equal(data, current.Data) {
			return err
		}
		current.Data = data
		_, err = apicall.Call(ctx, apicall.Default, func(ctx context.Context) (*corev1.ConfigMap, error) {
			if absent {
				return client.Create(ctx, current, metav1.CreateOptions{})
			}
			return client.Update(ctx, current, metav1.UpdateOptions{})
		})
		return quote.Error(err)
	})
	if err != nil {
		return fmt.Errorf("publishing cluster-info: %w", err)
	}
	return nil
}

func publishedData(current, want *corev1.ConfigMap, signFor []token.Token) (data map[string]string, err error) {
	data = map[string]string{}
	maps.Copy(data, current.Data)
	if !sameCluster(current, want) {
		maps.DeleteFunc(data, func(key, _ string) bool { return strings.HasPrefix(key, api.JWSSignatureKeyPrefix) })
		maps.Copy(data, want.Data)
	}
	content := []byte(data[api.KubeConfigKey])
	for _, t := range signFor {
		if data[api.JWSSignatureKeyPrefix+t.ID()], err = jws.Sign(content, t); err != nil {
			return nil, err
		}
	}
	return data, nil
}

// sameCluster compares meanings, since each Kubernetes release spells a
// kubeconfig a little differently.
func sameCluster(a, b *corev1.ConfigMap) bool {
	x, errX := clusterinfo.Read(a)
	y, errY := clusterinfo.Read(b)
	return errX == nil && errY == nil && x.Server == y.Server && bytes.Equal(trust.PEM(x.CAs), trust.PEM(y.CAs))
}

func getClusterInfo(ctx context.Context, client ConfigMapGetter) (*corev1.ConfigMap, error) {
	clusterInfo, err := apicall.Call(ctx, apicall.Default, func(ctx context.Context) (*corev1.ConfigMap, error) {
		return client.Get(ctx, api.ConfigMapClusterInfo, metav1.GetOptions{})
	})
	return clusterInfo, quote.Error(err)
}

// WaitSigned polls with [FastBackoff] until cluster-info holds a valid
// signature for t, ctx ends, or five minutes pass. It stops at once when the
// client is refused. Otherwise the [*Error] names what it was still waiting for.
func WaitSigned(ctx context.Context, client ConfigMapGetter, t token.Token) error {
	if t.IsZero() {
		return stop(kubejoin.CodeJoinParamsIncomplete, errors.New("no token was given"))
	}
	return schedule{backoff: FastBackoff()}.run(ctx, func(ctx context.Context) *Error {
		clusterInfo, err := getClusterInfo(ctx, client)
		var status apierrors.APIStatus
		switch {
		case apierrors.IsNotFound(err):
			return again(kubejoin.CodeClusterInfoMissing, err)
		case apierrors.IsForbidden(err):
			return stop(kubejoin.CodeClusterInfoForbidden, err)
		case apierrors.IsUnauthorized(err):
			return stop(kubejoin.CodeKubeconfigRejected, err)
		case errors.As(err, &status):
			return again(kubejoin.CodeAPIServerError, err)
		case err != nil:
			return again(kubejoin.CodeKubeconfigServerUnreachable, err)
		}
		if failure := verify(clusterInfo, t); failure != nil {
			return again(failure.Code, failure.Err) // the signer may yet replace a stale signature
		}
		return nil
	})
}
