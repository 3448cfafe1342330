package installer

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"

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

// ClusterAPI returns the reader of Cluster API's objects.
func ClusterAPI() reader.Reader {
	return &objectReader{
		kinds: "a Cluster API Cluster or KubeadmControlPlane", group: clusterAPIGroup, models: clusterAPIModels,
		reads: func(group, _ string) bool { return strings.HasSuffix(group, clusterAPIGroup) },
	}
}

// clusterAPIModels reads each Cluster with the kubeadm settings that it refers to, and
// each KubeadmControlPlane that no Cluster refers to.
func clusterAPIModels(objects []document.Value) (models []*Model) {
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
			m := newModel(plane)
			m.Network.PodSubnet, m.Network.ServiceSubnet = unknown, unknown
			c.controlPlane(m, plane)
			if m.Network.PodSubnet == unknown {
				m.own.Skip("network/installer",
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

func (c *clusterAPI) cluster(cluster document.Value) *Model {
	spec := cluster.Get("spec")
	m := newModel(spec)
	n := &m.Network
	blocks := func(field, key string) string {
		m.origins[field] = spec.Get("clusterNetwork", key, "cidrBlocks")
		for _, item := range m.origins[field].Items() {
			if strings.Contains(literal(item), ",") {
				m.refuse(item, "Cluster API refuses an item with several CIDRs", "Make each CIDR an item of its own.")
			}
		}
		return strings.Join(m.origins[field].Strings(), ",")
	}
	n.PodSubnet, n.ServiceSubnet = blocks(pods, "pods"), blocks(services, "services")

	ref := spec.Get("controlPlaneRef")
	plane, found := c.follow(cluster, ref)
	elsewhere := func(v document.Value, why string) {
		m.own.Skip("network/installer", "%s: %s, so the rules about masks and arguments did not run", v.Subject(), why)
		n.ControllerManagerArgs = dualstack.Args{{Name: unknown}}
		n.AdvertiseAddress = unknown
	}
	switch {
	case ref.Exists() && !ref.Get("kind").Is("KubeadmControlPlane"):
		m.own.Skip("network/installer", "%s: the control plane is not known to be kubeadm's", ref.Subject())
		*n = dualstack.Network{PodSubnet: unknown, ServiceSubnet: unknown}
		return m
	case found:
		c.controlPlane(m, plane)
	case spec.Get("topology").Exists():
		n.KubernetesVersion = m.read(version, spec.Get("topology", "version"), "")
		elsewhere(spec.Get("topology"), "a ClusterClass supplies the kubeadm settings")
	case ref.Exists():
		elsewhere(ref, "the KubeadmControlPlane is not in the input")
	}
	if host := spec.Get("controlPlaneEndpoint", "host"); n.ControlPlaneEndpoint == "" && net.ParseIP(host.Text()) != nil {
		n.ControlPlaneEndpoint = net.JoinHostPort(m.read(endpoint, host, ""), "6443")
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

func (c *clusterAPI) controlPlane(m *Model, plane document.Value) {
	c.used[plane] = true
	spec := templated(plane)
	m.Network.KubernetesVersion = m.read(version, spec.Get("version"), "")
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

func readKubeadmConfig(m *Model, config document.Value) {
	cluster := config.Get("clusterConfiguration")
	m.readComponents(cluster)
	m.Network.AdvertiseAddress = m.read(advertise,
		config.Get("initConfiguration", "localAPIEndpoint", "advertiseAddress"), "")
	for _, key := range []string{pods, services} {
		if v := cluster.Get("networking", key); v.Text() != "" {
			m.own.Found(cause.UnknownField.FixedBy("Put the CIDR into the Cluster's spec.clusterNetwork."), v.Subject(),
				"from 1.11, Cluster API drops this, also from v1beta1 objects, and uses the Cluster's")
		}
	}
}
func (c *clusterAPI) machine(m *Model, cluster, machine document.Value) {
	spec := templated(machine)
	bootstrap, found := c.follow(machine, spec.Get("bootstrap", "configRef"))
	config := templated(bootstrap)
	_, configured := m.origins[manager]
	if found && !configured && !cluster.Get("spec", "controlPlaneRef").Exists() &&
		machine.Get("metadata", "labels", clusterAPIGroup+"/control-plane").Written() {
		m.Network.KubernetesVersion = m.read(version, spec.Get("version"), "")
		readKubeadmConfig(m, config)
		c.addMachines(m, spec.Get("replicas"), config.Get("initConfiguration"))
		return
	}
	if plane := kubeadm.Minor(literal(m.origins[version])); plane > 0 &&
		kubeadm.Minor(literal(spec.Get("version"))) > plane {
		m.own.Found(cause.VersionSkew.FixedBy("Upgrade the control plane first, or give the workers its version."),
			spec.Get("version").Subject(), fmt.Sprintf("these workers are newer than the control plane, which is 1.%d", plane))
	}
	c.addMachines(m, machine.Get("spec", "replicas"), config.Get("joinConfiguration"))
}

// addMachines adds a host for each replica. The first ones get the kubelet
// arguments of the configurations.
func (c *clusterAPI) addMachines(m *Model, replicas document.Value, configurations ...document.Value) {
	count, err := strconv.Atoi(replicas.Or("1"))
	if replicas.IsTemplate() {
		m.skipTemplate(replicas)
		count = 1
	} else if err != nil || count < 0 {
		replicas.Fail("must be a whole number")
		return
	}
	if !replicas.Spend(min(count, math.MaxInt32/budget.Host) * budget.Host / 2) {
		return
	}
	for i := range count {
		if i < len(configurations) {
			m.addKubelet(configurations[i].Get("nodeRegistration"))
		} else {
			m.Network.Hosts = append(m.Network.Hosts, dualstack.Host{})
		}
	}
}
