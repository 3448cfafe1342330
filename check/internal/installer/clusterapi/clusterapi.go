// Package clusterapi reads Cluster API's objects.
package clusterapi

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin/check/internal/installer"
	"github.com/kubejoin/kubejoin/check/internal/reader"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/budget"
	"github.com/kubejoin/kubejoin/internal/text/document"
)

const (
	clusterAPIGroup = "cluster.x-k8s.io"
)

type objectKey struct{ kind, namespace, name string }

func keyOf(doc document.Value, kind, name string) objectKey {
	return objectKey{kind, cmp.Or(doc.Get("metadata", "namespace").Text(), "default"), name}
}

type clusterAPI struct {
	objects  map[objectKey][]document.Value
	machines map[objectKey][]document.Value // by their Cluster
	used     map[document.Value]bool
}

// Reader returns the reader of Cluster API's objects.
func Reader() reader.Reader {
	return &installer.ObjectReader{
		About: "a Cluster API Cluster or KubeadmControlPlane", Group: clusterAPIGroup, Models: clusterAPIModels,
		Reads: func(group, _ string) bool { return strings.HasSuffix(group, clusterAPIGroup) },
	}
}

// clusterAPIModels reads each Cluster with the kubeadm settings that it refers to, and
// each KubeadmControlPlane that no Cluster refers to.
func clusterAPIModels(objects []document.Value) (models []*installer.Model) {
	c := &clusterAPI{objects: map[objectKey][]document.Value{}, machines: map[objectKey][]document.Value{},
		used: map[document.Value]bool{}}
	var clusters, planes []document.Value
	for _, doc := range objects {
		_, _, kind := doc.Type()
		key := keyOf(doc, kind, doc.Get("metadata", "name").Text())
		c.objects[key] = append(c.objects[key], doc)
		switch kind {
		case "Cluster":
			clusters = append(clusters, doc)
		case "KubeadmControlPlane", "KubeadmControlPlaneTemplate":
			planes = append(planes, doc)
		case "Machine", "MachineDeployment", "MachinePool":
			owner := keyOf(doc, "Cluster", doc.Get("spec", "clusterName").Text())
			c.machines[owner] = append(c.machines[owner], doc)
		}
	}
	for _, cluster := range clusters {
		models = append(models, c.cluster(cluster))
	}
	for _, plane := range planes {
		if !c.used[plane] {
			m := installer.NewModel(plane)
			m.Network.PodSubnet, m.Network.ServiceSubnet = installer.Unknown, installer.Unknown
			c.controlPlane(m, plane)
			if m.Network.PodSubnet == installer.Unknown {
				m.Own.Skip("network/installer",
					"%s: no Cluster in the input refers to this control plane, so its CIDRs are unknown", plane.Subject())
			}
			models = append(models, m)
		}
	}
	return models
}

// follow resolves a reference. Templates reuse names, so its own file comes first.
func (c *clusterAPI) follow(from, ref document.Value) (document.Value, bool) {
	found := c.objects[keyOf(from, ref.Get("kind").Text(), ref.Get("name").Text())]
	for _, doc := range found {
		if doc.FileName() == from.FileName() {
			return doc, true
		}
	}
	if len(found) != 1 {
		return from.Absent(""), false
	}
	return found[0], true
}

func (c *clusterAPI) cluster(cluster document.Value) *installer.Model {
	spec := cluster.Get("spec")
	m := installer.NewModel(spec)
	n := &m.Network
	blocks := func(field, key string) string {
		m.Origins[field] = spec.Get("clusterNetwork", key, "cidrBlocks")
		for _, item := range m.Origins[field].Items() {
			if strings.Contains(installer.Literal(item), ",") {
				m.Refuse(item, "Cluster API refuses an item with several CIDRs", "Make each CIDR an item of its own.")
			}
		}
		return strings.Join(m.Origins[field].Strings(), ",")
	}
	n.PodSubnet, n.ServiceSubnet = blocks(installer.Pods, "pods"), blocks(installer.Services, "services")

	ref := spec.Get("controlPlaneRef")
	plane, found := c.follow(cluster, ref)
	elsewhere := func(v document.Value, why string) {
		m.Own.Skip("network/installer", "%s: %s, so the rules about masks and arguments did not run", v.Subject(), why)
		n.ControllerManagerArgs = dualstack.Args{{Name: installer.Unknown}}
		n.AdvertiseAddress = installer.Unknown
	}
	switch {
	case ref.Exists() && !ref.Get("kind").Is("KubeadmControlPlane"):
		m.Own.Skip("network/installer", "%s: the control plane is not known to be kubeadm's", ref.Subject())
		*n = installer.UnknownNetwork()
		return m
	case found:
		c.controlPlane(m, plane)
	case spec.Get("topology").Exists():
		n.KubernetesVersion = m.Read(installer.Version, spec.Get("topology", "version"), "")
		elsewhere(spec.Get("topology"), "a ClusterClass supplies the kubeadm settings")
		c.workersOfClass(m, cluster)
	case ref.Exists():
		elsewhere(ref, "the KubeadmControlPlane is not in the input")
	}
	if host := spec.Get("controlPlaneEndpoint", "host"); n.ControlPlaneEndpoint == "" && net.ParseIP(host.Text()) != nil {
		n.ControlPlaneEndpoint = net.JoinHostPort(m.Read(installer.Endpoint, host, ""), "6443")
	}
	key := keyOf(cluster, "Cluster", cluster.Get("metadata", "name").Text())
	for _, machine := range c.machines[key] {
		if !machine.Spend(budget.Host) {
			break
		}
		if len(c.objects[key]) == 1 || machine.FileName() == cluster.FileName() {
			c.machine(m, cluster, machine)
		}
	}
	return m
}

// workersOfClass judges the kubelets of the workers of a Cluster's ClusterClass, before its patches.
func (c *clusterAPI) workersOfClass(m *installer.Model, cluster document.Value) {
	topology := cluster.Get("spec", "topology")
	name := cmp.Or(topology.Get("class").Text(), topology.Get("classRef", "name").Text())
	for _, class := range c.objects[keyOf(cluster, "ClusterClass", name)] {
		workers := class.Get("spec", "workers")
		for _, worker := range slices.Concat(workers.Get("machineDeployments").Items(), workers.Get("machinePools").Items()) {
			for _, ref := range []document.Value{worker.Get("template", "bootstrap", "ref"), worker.Get("bootstrap",
				"templateRef")} {
				if template, found := c.follow(class, ref); found && class.Spend(budget.Host) {
					m.CheckKubelet(installer.KubeletArgs(templated(template).Get("joinConfiguration", "nodeRegistration")))
				}
			}
		}
	}
}

func (c *clusterAPI) controlPlane(m *installer.Model, plane document.Value) {
	c.used[plane] = true
	spec := templated(plane)
	m.Network.KubernetesVersion = m.Read(installer.Version, spec.Get("version"), "")
	config := spec.Get("kubeadmConfigSpec")
	readKubeadmConfig(m, config)
	c.addMachines(m, spec.Get("replicas"), config.Get("initConfiguration"), config.Get("joinConfiguration"))
}

// templated returns an object's spec, or that of the template in it.
func templated(doc document.Value) document.Value {
	if inner := doc.Get("spec", "template"); inner.Exists() {
		return inner.Get("spec")
	}
	return doc.Get("spec")
}

func readKubeadmConfig(m *installer.Model, config document.Value) {
	cluster := config.Get("clusterConfiguration")
	m.ReadComponents(cluster)
	for _, gate := range cluster.Get("featureGates").Entries() {
		m.CheckGate(gate.Key, gate.Value)
	}
	for _, name := range cluster.Get("apiServer", "certSANs").Items() {
		if name.Peek() != "" { // providers fill in an empty one
			m.CheckCertificateName(strings.ToLower(name.Peek()), name)
		}
	}
	m.Network.AdvertiseAddress = m.Read(installer.Advertise,
		config.Get("initConfiguration", "localAPIEndpoint", "advertiseAddress"), "")
	for _, key := range []string{installer.Pods, installer.Services} {
		if v := cluster.Get("networking", key); v.Text() != "" {
			m.Own.Found(cause.CIDROutsideCluster, v.Subject(),
				"from 1.11, Cluster API drops this, also from v1beta1 objects, and uses the Cluster's")
		}
	}
}
func (c *clusterAPI) machine(m *installer.Model, cluster, machine document.Value) {
	spec := templated(machine)
	bootstrap, found := c.follow(machine, spec.Get("bootstrap", "configRef"))
	config := templated(bootstrap)
	_, configured := m.Origins[installer.Manager]
	if found && !configured && !cluster.Get("spec", "controlPlaneRef").Exists() &&
		machine.Get("metadata", "labels", clusterAPIGroup+"/control-plane").Written() {
		m.Network.KubernetesVersion = m.Read(installer.Version, spec.Get("version"), "")
		readKubeadmConfig(m, config)
		c.addMachines(m, spec.Get("replicas"), config.Get("initConfiguration"))
		return
	}
	if plane := kubeadm.Minor(installer.Literal(m.Origins[installer.Version])); plane > 0 &&
		kubeadm.Minor(installer.Literal(spec.Get("version"))) > plane {
		m.Own.Found(cause.WorkersTooNew,
			spec.Get("version").Subject(), fmt.Sprintf("these workers are newer than the control plane, which is 1.%d", plane))
	}
	ofPlane := m.Network.KubernetesVersion // its kubelets are of their own version
	m.Network.KubernetesVersion = cmp.Or(installer.Literal(spec.Get("version")), ofPlane)
	c.addMachines(m, machine.Get("spec", "replicas"), config.Get("joinConfiguration"))
	m.Network.KubernetesVersion = ofPlane
}

// addMachines adds a host for each replica. The first ones get the kubelet
// arguments of the configurations.
func (c *clusterAPI) addMachines(m *installer.Model, replicas document.Value, configurations ...document.Value) {
	count, err := strconv.Atoi(replicas.Or("1"))
	if replicas.IsTemplate() {
		m.SkipTemplate(replicas)
		count = 1
	} else if err != nil || count < 0 {
		replicas.Fail("must be a whole number")
		return
	}
	if !replicas.Spend(min(count, math.MaxInt32/budget.Host) * budget.Host / 2) {
		return
	}
	for _, configuration := range configurations {
		m.SkipPatches(configuration.Get("patches", "directory"))
	}
	for _, later := range configurations[min(count, len(configurations)):] { // for when it is scaled up
		m.CheckKubelet(installer.KubeletArgs(later.Get("nodeRegistration")))
	}
	for i := range count {
		if i < len(configurations) {
			m.AddKubelet(configurations[i].Get("nodeRegistration"))
		} else {
			m.Network.Hosts = append(m.Network.Hosts, dualstack.Host{})
		}
	}
}
