package gather

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/conn/apiclient"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/kube/certkey"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
)

// objects are what a join reads after discovery, with what later requests need of them.
type objects struct {
	snapshot.Objects
	kubeletConfig, certificatesDir string
	upload                         map[string][]byte
}

// or fills in from the other's reads what these did not settle.
func (o objects) or(other objects) objects {
	o.Cluster, o.Kubelet, o.Proxy = o.Cluster.Or(other.Cluster), o.Kubelet.Or(other.Kubelet), other.Proxy
	o.Upload, o.Node, o.Requests = o.Upload.Or(other.Upload), o.Node.Or(other.Node), o.Requests.Or(other.Requests)
	o.kubeletConfig = cmp.Or(o.kubeletConfig, other.kubeletConfig)
	return o
}

func (l *Collector) readAsToken(ctx context.Context) (o objects) {
	var proxy fact.Fact[string]
	if c := l.session.client; c != nil {
		together(func() {
			proxy = get(ctx, c, inSystem+"configmaps/"+kubeadm.StoredProxy.Name, func(m *corev1.ConfigMap) string {
				_, err := kubeadm.StoredProxy.Decode(m.Data)
				return textOf(err)
			})
		}, func() {
			if !l.Given.AnyNode {
				o = l.readObjects(ctx, c)
			}
		})
	}
	o.Proxy = proxy
	return o
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func (l *Collector) readObjects(ctx context.Context, c *apiclient.Client) (o objects) {
	together(func() { o.Cluster = get(ctx, c, inSystem+"configmaps/"+kubeadm.StoredCluster.Name, o.clusterOf) },
		func() { o.Kubelet = get(ctx, c, inSystem+"configmaps/"+kubeadm.StoredKubelet.Name, o.kubeletOf) }, func() {
			if !l.s.Requests.OK() { // else the admin has them
				o.Requests = l.watchRequests(ctx, c)
			}
		}, func() {
			if name := l.Given.NodeName; kubeadm.IsNodeName(name) {
				o.Node = get(ctx, c, nodesPath+"/"+name, nodeOf)
			}
		}, func() {
			if cipher, err := certkey.New(l.Join.CertificateKey.Reveal()); err == nil && l.Join.ControlPlane {
				o.Upload = get(ctx, c, inSystem+"secrets/"+certkey.SecretName, func(s *corev1.Secret) map[string]snapshot.Sealed {
					o.upload = s.Data
					return statesOf(s.Data, cipher)
				})
			}
		})
	return o
}

func statesOf(upload map[string][]byte, cipher certkey.Cipher) map[string]snapshot.Sealed {
	states := map[string]snapshot.Sealed{}
	for name, value := range upload {
		states[name] = snapshot.Closed
		if cipher.Opens(value) {
			states[name] = snapshot.Opens
		} else if len(value) == 0 {
			states[name] = snapshot.Empty
		}
	}
	return states
}

func (o *objects) clusterOf(m *corev1.ConfigMap) (c snapshot.Cluster) {
	doc, err := kubeadm.StoredCluster.Decode(m.Data)
	c.Flaw = textOf(err)
	if doc.Exists() {
		_, c.APIVersion, _ = doc.Type()
	}
	for _, change := range m.ManagedFields {
		if change.Time != nil && change.Time.After(c.Changed) {
			c.Changed = change.Time.Time
		}
	}
	if c.Network, err = dualstack.FromKubeadm([]byte(m.Data[kubeadm.ClusterKey])); err != nil || !doc.Exists() {
		return c
	}
	doc = doc.Lenient()
	external := doc.Get("etcd", "external")
	c.Readable, c.ExternalEtcd, c.BindAddresses = true, external.Exists(), map[string]string{}
	o.certificatesDir = doc.Get("certificatesDir").Or("/etc/kubernetes/pki")
	for name, field := range map[string]string{"-ca.crt": "caFile", ".crt": "certFile", ".key": "keyFile"} {
		c.EtcdFiles = append(c.EtcdFiles, when(external.Get(field).Peek() != "", []string{"external-etcd" + name})...)
	}
	for _, component := range []string{"apiServer", "controllerManager", "scheduler"} {
		for _, arg := range kubeadm.ExtraArgs(doc.Get(component, "extraArgs")) {
			if arg.Name == "bind-address" {
				c.BindAddresses[arg.At.Path()] = arg.Value
			}
		}
	}
	return c
}

func (o *objects) kubeletOf(m *corev1.ConfigMap) snapshot.Kubelet {
	doc, err := kubeadm.StoredKubelet.Decode(m.Data)
	k := snapshot.Kubelet{Flaw: textOf(err), Settings: kubelet.Settings{}}
	if err == nil && doc.Exists() {
		o.kubeletConfig = m.Data[kubeadm.StoredKubelet.Key]
		k.Settings.AddConfig(doc)
	}
	return k
}

func nodeOf(node *corev1.Node) snapshot.Node {
	n := snapshot.Node{Name: node.Name, Ready: corev1.ConditionUnknown, Created: node.CreationTimestamp.Time}
	n.Cordoned = node.Spec.Unschedulable
	n.CIDRs, _ = dualstack.ParseRanges(cmp.Or(strings.Join(node.Spec.PodCIDRs, ","), node.Spec.PodCIDR))
	n.AwaitsProvider = node.Spec.ProviderID == "" && slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == "node.cloudprovider.kubernetes.io/uninitialized"
	})
	for key := range node.Annotations {
		n.OwnIPAM = n.OwnIPAM || strings.HasPrefix(key, "projectcalico.org/IPv") ||
			strings.HasPrefix(key, "ovn.kubernetes.io/")
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			n.Ready = condition.Status
			if n.Ready != corev1.ConditionTrue {
				n.Why = condition.Message
			}
		}
		switch isTrue := condition.Status == corev1.ConditionTrue; {
		case isTrue && condition.Type == corev1.NodeDiskPressure:
			n.DiskPressure = true
		case isTrue && (condition.Type == corev1.NodeMemoryPressure || condition.Type == corev1.NodePIDPressure):
			n.Pressure = condition.Type
		}
		n.OwnIPAM = n.OwnIPAM || slices.Contains([]string{"CiliumIsUp", "WeaveIsUp"}, condition.Reason)
	}
	return n
}
