// Package kubeadm reads kubeadm's documents and commands, and the static Pods that it writes.
package kubeadm

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/check/internal/installer"
	"github.com/kubejoin/kubejoin/check/internal/reader"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/text/budget"
	"github.com/kubejoin/kubejoin/internal/text/document"
)

// Files returns the reader of kubeadm's own documents.
func Files() reader.Reader { return &kubeadmFiles{} }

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
	var models []*installer.Model
	for _, f := range k.files {
		models = append(models, f.models()...)
	}
	return installer.CheckModels(ctx, models, list)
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

func (f *kubeadmFile) models() (models []*installer.Model) {
	clusters := f.clusters
	if initial, ok := f.others["InitConfiguration"]; ok && len(clusters) == 0 {
		clusters = append(clusters, initial.Absent("ClusterConfiguration"))
	}
	for _, cluster := range clusters {
		models = append(models, kubeadmModel(cluster, f.others))
		if cluster.Err() != nil {
			return nil
		}
	}
	join, ok := f.others["JoinConfiguration"]
	if !ok {
		return models
	}
	m := installer.NewModel(join.Lenient())
	m.Network.PodSubnet, m.Network.ServiceSubnet = installer.Unknown, installer.Unknown
	if len(f.clusters) == 1 {
		m.Network.KubernetesVersion = installer.Literal(f.clusters[0].Get("kubernetesVersion"))
	}
	m.AddKubelet(m.Root.Get("nodeRegistration"))
	m.SkipPatches(m.Root.Get("patches", "directory"))
	if len(f.clusters) == 1 && join.Get("controlPlane").Exists() && models[0].Network.ControlPlaneEndpoint == "" {
		m.Own.Found(
			cause.InitWithoutEndpoint,
			models[0].Origin(installer.Endpoint).Subject(),
			"the cluster has none, so kubeadm refuses the control-plane join at "+join.Place())
	}
	return append(models, m)
}
func kubeadmModel(cluster document.Value, others map[string]document.Value) *installer.Model {
	m := installer.NewModel(cluster)
	n := &m.Network
	n.KubernetesVersion = m.Read(installer.Version, cluster.Get("kubernetesVersion"), "")
	n.PodSubnet = m.Read(installer.Pods, cluster.Get("networking", "podSubnet"), "")
	n.ServiceSubnet = m.Read(installer.Services, cluster.Get("networking", "serviceSubnet"), "")
	m.ReadComponents(cluster)
	m.CheckCluster(cluster, others["InitConfiguration"])

	if initial, ok := others["InitConfiguration"]; ok {
		n.AdvertiseAddress = m.Read(installer.Advertise, initial.Get("localAPIEndpoint", "advertiseAddress"), "")
		m.AddKubelet(initial.Get("nodeRegistration"))
		m.SkipPatches(initial.Lenient().Get("patches", "directory"))
	}
	if config, ok := others["KubeProxyConfiguration"]; ok {
		n.ProxyClusterCIDR = m.Read(installer.Proxy, config.Get("clusterCIDR"), "")
		n.ProxyDetectLocalMode = config.Get("detectLocalMode").Text()
	}
	if config, ok := others["KubeletConfiguration"]; ok {
		m.ReadMaxPods(config.Get("maxPods"))
		settings := kubelet.Settings{}
		settings.AddConfig(config)
		m.CheckKubelet(settings)
	} else {
		m.ReadMaxPods(cluster.Absent("KubeletConfiguration.maxPods"))
	}

	return m
}

// checkDocuments applies kubeadm's rules for a whole file, and reports whether it is kubeadm's.
func checkDocuments(f *reader.File, list *findings.List) bool {
	docs := f.Documents()
	ofKubeadm := func(v document.Value) bool { return strings.HasPrefix(v.Peek(), kubeadm.Group+"/") }
	if !slices.ContainsFunc(docs, func(doc document.Value) bool {
		return slices.ContainsFunc(doc.All("apiVersion"), ofKubeadm)
	}) {
		return false
	}
	refuse := func(v document.Value, message, fix string) {
		list.Found(cause.InstallerRule.With(cause.Advice, fix), v.Subject(), message)
	}
	if line := emptyDocument(f.Text); line > 0 {
		list.Found(cause.EmptyDocument, document.Place(f.Name, line),
			kubeadm.Refuses+"the document that begins here has only comments or empty lines")
	}
	kinds := strings.Fields("Init Cluster Join Reset Upgrade")
	seen := map[string]bool{}
	for _, doc := range docs {
		group, version, kind := doc.Type()
		short, isConfiguration := strings.CutSuffix(kind, "Configuration")
		switch again := doc.All("kind"); {
		case !doc.IsMap():
		case len(again) > 1:
			refuse(again[1], "two documents have run together, so kubeadm loses the first",
				"Put a line with --- before the second.")
		case kind == "" || version == "":
			refuse(doc, kubeadm.Refuses+"each document needs an apiVersion and a kind", "Add them, or remove the --- before it.")
		case seen[kind] && isConfiguration:
			refuse(doc.Get("kind"), kubeadm.Refuses+"the file has this kind twice", "Merge the two documents.")
		case group == kubeadm.Group && (!isConfiguration || !slices.Contains(kinds, short)):
			refuse(doc.Get("kind"), "kubeadm has no such kind, so the document has no effect", "Correct its spelling.")
		case short == "Kubelet" && version != "v1beta1", short == "KubeProxy" && version != "v1alpha1":
			refuse(doc.Get("apiVersion"), kubeadm.Refuses+"it does not read this API version",
				"Use v1beta1 for the kubelet, and v1alpha1 for kube-proxy.")
		case group == kubeadm.Group && (short == "Init" || short == "Cluster"), short == "Kubelet", short == "KubeProxy":
			kubeadm.JudgeTypes(doc, list)
		}
		seen[kind] = true
		if len(doc.All("kind")) == 1 && !f.Mentions("{%") {
			for _, lost := range doc.Overridden() {
				// kubeadm goes on with the last. One value may be overridden on purpose, and a whole block hardly is.
				list.Found(cause.InstallerRule.ErrorIf(!lost.IsScalar()).With(cause.Advice, "Merge the two into one."),
					lost.Subject(), "the same key comes again further down, so kubeadm loses this value")
			}
		}
	}
	return true
}

// emptyDocument returns the first line of a document without content, or zero. kubeadm
// ends a document at any --- that is not its first line.
func emptyDocument(text string) int {
	number, start, filled := 0, 0, false
	for line := range strings.Lines(text) {
		number++
		switch content := strings.TrimSpace(line); {
		case strings.HasPrefix(line, "---") && start > 0 && !filled:
			return start
		case strings.HasPrefix(line, "---") && start > 0:
			start, filled = 0, false
			continue
		case content != "" && content[0] != '#' && !strings.HasPrefix(line, "---"):
			filled = true
		}
		start = cmp.Or(start, number)
	}
	if filled {
		return 0
	}
	return start
}
