package installer

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/check/internal/reader"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/text/budget"
	"github.com/kubejoin/kubejoin/internal/text/document"
)

// Kubeadm returns the reader of kubeadm's own documents.
func Kubeadm() reader.Reader { return &kubeadmFiles{} }

type kubeadmFiles struct {
	findings.List
	files []*kubeadmFile
}

// A kubeadmFile is the documents of one file. Each ClusterConfiguration is a cluster.
type kubeadmFile struct {
	dir      string
	clusters []document.Value
	others   map[string]document.Value // by kind
}

func (*kubeadmFiles) Kinds() string {
	return "kubeadm v1beta3 or v1beta4 documents, or the kubeadm-config ConfigMap"
}

func (k *kubeadmFiles) Read(_ context.Context, f *reader.File) (bool, error) {
	if !f.Mentions(kubeadm.Group, kubeadm.ClusterKey) {
		return false, nil
	}
	file := &kubeadmFile{dir: filepath.Dir(f.Name), others: map[string]document.Value{}}
	taken := checkDocuments(f, &k.List)
	for _, doc := range f.Objects() {
		group, version, kind := doc.Type()
		switch {
		case group == "" && kind == "ConfigMap" && doc.Get("data", kubeadm.ClusterKey).Exists():
			inner, err := doc.Get("data", kubeadm.ClusterKey).Embedded()
			if err != nil || !doc.Spend(budget.Cluster*len(inner)/2) {
				return false, cmp.Or(err, f.Err())
			}
			file.clusters, taken = append(file.clusters, inner...), true
		case group == kubeadm.Group && version != "v1beta3" && version != "v1beta4":
			doc.Get("apiVersion").Fail("is neither kubeadm.k8s.io/v1beta3 nor v1beta4")
		case group == kubeadm.Group && kind == "ClusterConfiguration":
			file.clusters, taken = append(file.clusters, doc), true
		case group == kubeadm.Group, kind == "KubeProxyConfiguration", kind == "KubeletConfiguration":
			file.others[kind], taken = doc, taken || group == kubeadm.Group
		}
	}
	if taken && f.Err() == nil {
		k.files = append(k.files, file)
	}
	return taken, f.Err()
}

func (k *kubeadmFiles) Check(ctx context.Context, list *findings.List) error {
	list.Include(k.Report())
	byDir := map[string][]*kubeadmFile{}
	for _, f := range k.files {
		byDir[f.dir] = append(byDir[f.dir], f)
	}
	for _, files := range byDir {
		takeTogether(files)
	}
	var models []*Model
	for _, f := range k.files {
		models = append(models, f.models()...)
	}
	return checkModels(ctx, models, list)
}

// takeTogether gives a folder's only cluster those documents of its other files that it lacks.
func takeTogether(files []*kubeadmFile) {
	owners := slices.DeleteFunc(slices.Clone(files), func(f *kubeadmFile) bool { return len(f.clusters) == 0 })
	if len(owners) != 1 {
		return
	}
	for _, f := range files {
		for kind, doc := range f.others {
			if _, has := owners[0].others[kind]; !has {
				owners[0].others[kind] = doc
				delete(f.others, kind)
			}
		}
	}
}

func (f *kubeadmFile) models() (models []*Model) {
	clusters := f.clusters
	if initial, ok := f.others["InitConfiguration"]; ok && len(clusters) == 0 {
		clusters = append(clusters, initial.Absent("ClusterConfiguration"))
	}
	for _, cluster := range clusters {
		if models = append(models, kubeadmModel(cluster, f.others)); cluster.Err() != nil {
			return nil
		}
	}
	join, ok := f.others["JoinConfiguration"]
	if !ok {
		return models
	}
	m := newModel(join.Lenient())
	m.Network.PodSubnet, m.Network.ServiceSubnet = unknown, unknown
	m.addKubelet(m.root.Get("nodeRegistration"))
	if len(f.clusters) == 1 && join.Get("controlPlane").Exists() && models[0].Network.ControlPlaneEndpoint == "" {
		m.own.Error(kubejoin.CodeControlPlaneEndpointMissing, models[0].origin(endpoint).Subject(),
			"the cluster has none, so kubeadm refuses the control-plane join at "+join.Place(),
			"Set controlPlaneEndpoint to a stable address before kubeadm init.")
	}
	return append(models, m)
}
func kubeadmModel(cluster document.Value, others map[string]document.Value) *Model {
	m := newModel(cluster)
	n := &m.Network
	n.KubernetesVersion = m.read(version, cluster.Get("kubernetesVersion"), "")
	n.PodSubnet = m.read(pods, cluster.Get("networking", "podSubnet"), "")
	n.ServiceSubnet = m.read(services, cluster.Get("networking", "serviceSubnet"), "")
	m.readComponents(cluster)
	m.checkCluster(cluster, others["InitConfiguration"])

	if initial, ok := others["InitConfiguration"]; ok {
		n.AdvertiseAddress = m.read(advertise, initial.Get("localAPIEndpoint", "advertiseAddress"), "")
		m.addKubelet(initial.Get("nodeRegistration"))
	}
	if config, ok := others["KubeProxyConfiguration"]; ok {
		n.ProxyClusterCIDR = m.read(proxy, config.Get("clusterCIDR"), "")
		n.ProxyDetectLocalMode = config.Get("detectLocalMode").Text()
	}
	if config, ok := others["KubeletConfiguration"]; ok {
		m.readMaxPods(config.Get("maxPods"))
		settings := kubelet.Settings{}
		settings.AddConfig(config)
		m.checkKubelet(settings)
	} else {
		m.readMaxPods(cluster.Absent("KubeletConfiguration.maxPods"))
	}

	return m
}

// readComponents reads what Cluster API shares with kubeadm's ClusterConfiguration.
func (m *Model) readComponents(cluster document.Value) {
	forManager, forAPIServer := cluster.Get("controllerManager", "extraArgs"), cluster.Get("apiServer", "extraArgs")
	m.Network.ControlPlaneEndpoint = m.read(endpoint, cluster.Get("controlPlaneEndpoint"), "")
	m.Network.ControllerManagerArgs = m.args(manager, forManager, kubeadm.ExtraArgs(forManager))
	m.Network.APIServerArgs = m.args(apiServer, forAPIServer, kubeadm.ExtraArgs(forAPIServer))
}
