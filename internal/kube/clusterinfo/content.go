package clusterinfo

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin/internal/conn/endpoint"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/kube/kubeconfig"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Content is what cluster-info says of its cluster.
type Content struct {
	// Server is the address as written, and URL what it means.
	Server string
	URL    *url.URL
	// CAData is the bundle as written, and CAs its certificates.
	CAData []byte
	CAs    []*x509.Certificate
}

// Read interprets cluster-info. It trusts nothing and opens no file.
func Read(clusterInfo *corev1.ConfigMap) (*Content, error) {
	text := clusterInfo.Data[api.KubeConfigKey]
	if text == "" {
		return nil, errors.New("cluster-info has no kubeconfig key")
	}
	config, err := kubeconfig.Load([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig in cluster-info: %w", err)
	}
	cluster, err := kubeconfig.Cluster(config)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig in cluster-info: %w", err)
	}
	content := &Content{Server: cluster.Server, CAData: cluster.CertificateAuthorityData}
	if content.URL, err = endpoint.URL(cluster.Server); err != nil {
		return nil, fmt.Errorf("the server %s in cluster-info: %w", quote.Value(cluster.Server), err)
	}
	if content.CAs, err = trust.Certificates(content.CAData); err != nil {
		return nil, fmt.Errorf("certificate-authority-data in cluster-info: %w", err)
	}
	return content, nil
}
