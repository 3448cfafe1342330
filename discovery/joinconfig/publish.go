package joinconfig

import (
	"context"
	"errors"
	"fmt"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// PublishConfig writes the ConfigMaps kubeadm-config and kubelet-config. kubeadm join needs
// them, and a control plane that kubeadm did not make lacks them. client is that of kube-system:
// clientset.CoreV1().ConfigMaps("kube-system").
//
// It keeps the fields of an existing ConfigMap that config does not set, and writes nothing when
// nothing differs. If config is invalid, the error names the field, and nothing is written.
//
// Tokens need the permissions of rbac.KubeadmJoin to read the ConfigMaps, and nodes those
// of rbac.NodeUpgrade.
func PublishConfig(ctx context.Context, client discovery.ConfigMapClient, config ClusterConfig) error {
	if client == nil {
		return errors.New("publishing the cluster's configuration: client is nil")
	}
	if err := config.validate(); err != nil {
		return fmt.Errorf("publishing the cluster's configuration: %w", err)
	}
	if err := apicall.Settle(ctx, apicall.Lost, func() error { return publish(ctx, client, config) }); err != nil {
		return fmt.Errorf("publishing the cluster's configuration: %w", err)
	}
	return nil
}

func publish(ctx context.Context, client discovery.ConfigMapClient, config ClusterConfig) error {
	cluster, err := readStored(ctx, client, kubeadm.StoredCluster)
	if err != nil {
		return err
	}
	kubelet, err := readStored(ctx, client, kubeadm.StoredKubelet)
	if err != nil {
		return err
	}
	wantCluster, err := config.clusterConfiguration(cluster.json)
	if err != nil {
		return err
	}
	wantKubelet, err := config.kubeletConfiguration(kubelet.json, cluster.json, wantCluster)
	if err != nil {
		return err
	}
	// The kubelet's DNS settings follow a change of kubeadm-config. So kubeadm-config is written
	// last, and a call that is repeated after a failure still sees that change.
	if err := kubelet.write(ctx, client, wantKubelet); err != nil {
		return err
	}
	return cluster.write(ctx, client, wantCluster)
}

// A storedConfig is one of kubeadm's ConfigMaps as it was read.
type storedConfig struct {
	kubeadm.Stored
	// configMap is nil if it does not exist, and json if it holds no document.
	configMap *corev1.ConfigMap
	json      []byte
}

func readStored(ctx context.Context, client discovery.ConfigMapClient, which kubeadm.Stored) (storedConfig, error) {
	stored := storedConfig{Stored: which}
	configMap, err := apicall.Call(ctx, apicall.Default, func(ctx context.Context) (*corev1.ConfigMap, error) {
		return client.Get(ctx, which.Name, metav1.GetOptions{})
	})
	if apierrors.IsNotFound(err) {
		return stored, nil
	} else if err != nil {
		return stored, quote.Error(err)
	}
	stored.configMap = configMap
	if configMap.Data[which.Key] == "" {
		return stored, nil
	}
	doc, err := which.Decode(configMap.Data)
	if err == nil && doc.Exists() {
		stored.json, err = yaml.YAMLToJSON([]byte(configMap.Data[which.Key]))
	}
	if err != nil {
		return stored, fmt.Errorf("the ConfigMap %s cannot be read; correct or delete it: %w", which.Name, quote.Error(err))
	}
	return stored, nil
}

// write stores a document that is given in JSON, unless the ConfigMap has it already.
func (s storedConfig) write(ctx context.Context, client discovery.ConfigMapClient, want []byte) error {
	if s.json != nil && jsonpatch.Equal(s.json, want) {
		return nil
	}
	text, err := yaml.JSONToYAML(want)
	if err != nil {
		return err
	}
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: s.Name}}
	if s.configMap != nil {
		configMap = s.configMap.DeepCopy()
	}
	if configMap.Data == nil {
		configMap.Data = map[string]string{}
	}
	configMap.Data[s.Key] = string(text)
	_, err = apicall.Call(ctx, apicall.Default, func(ctx context.Context) (*corev1.ConfigMap, error) {
		if s.configMap == nil {
			return client.Create(ctx, configMap, metav1.CreateOptions{})
		}
		return client.Update(ctx, configMap, metav1.UpdateOptions{})
	})
	return quote.Error(err)
}
