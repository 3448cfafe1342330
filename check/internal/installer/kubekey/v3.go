// Package kubekey reads the files of KubeKey 3 and 4.
package kubekey

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin/check/internal/installer"
	"github.com/kubejoin/kubejoin/check/internal/reader"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/placeholder"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

const (
	kubeKeyGroup    = "kubekey.kubesphere.io"
	kubeKeyPods     = "10.233.64.0/18"
	kubeKeyServices = "10.233.0.0/18"
)

// kubeKey3 is a Cluster of KubeKey 3, whose loader ignores the case of keys.
type kubeKey3 struct {
	*installer.Model
	spec, kubernetes document.Value
	master           document.Value // the first control-plane host
	calico           bool
	settings         kubeKeySettings
}

// V3 returns the reader of KubeKey 3's Clusters.
func V3() reader.Reader {
	return &installer.ObjectReader{
		About: "a Cluster of KubeKey 3", Group: kubeKeyGroup, Models: kubeKey3Models,
		Reads: func(group, kind string) bool { return group == kubeKeyGroup && kind == "Cluster" },
	}
}

func kubeKey3Models(objects []document.Value) (models []*installer.Model) {
	for _, doc := range objects {
		spec := doc.GetFold("spec")
		k := &kubeKey3{Model: installer.NewModel(spec), spec: spec, kubernetes: spec.GetFold("kubernetes")}
		k.read()
		if doc.Err() != nil {
			return nil
		}
		models = append(models, k.Model)
	}
	return models
}

func (k *kubeKey3) read() {
	n, network := &k.Network, k.spec.GetFold("network")
	n.KubernetesVersion = k.Read(installer.Version, k.kubernetes.GetFold("version"), "v1.23.17")
	if flavour := n.KubernetesVersion + k.kubernetes.GetFold("type").Text(); strings.Contains(flavour, "k3s") ||
		strings.Contains(flavour, "k8e") {
		k.Own.Skip("network/installer", "%s: this distribution does not use kubeadm", k.kubernetes.Subject())
		*n = installer.UnknownNetwork()
		return
	}
	k.readHosts()
	groups := k.spec.GetFold("roleGroups").Lenient()
	lacks := func(role string) bool { return !groups.Get(role).IsTemplate() && len(groups.Get(role).Items()) == 0 }
	isWhole := !k.spec.Exists() || groups.IsMap() || k.spec.GetFold("hosts").IsList() && !groups.Exists()
	if isWhole && lacks("master") && lacks("control-plane") {
		k.Refuse(groups, "KubeKey stops, since no host is in the control-plane group",
			"List one under spec.roleGroups.control-plane. If there is one, check the indentation of spec.")
	}
	address := internalAddress(k.master)
	n.AdvertiseAddress = k.Read(installer.Advertise, address, "")
	parts := strings.Split(n.AdvertiseAddress, ",")
	if !address.IsTemplate() {
		n.AdvertiseAddress = parts[0]
	}
	front := k.spec.GetFold("controlPlaneEndpoint")
	n.ControlPlaneEndpoint = net.JoinHostPort(k.Read(installer.Endpoint, front.GetFold("domain"), "lb.kubesphere.local"),
		cmp.Or(nonZero(front.GetFold("port")), "6443"))
	n.ProxyClusterCIDR = k.Read(installer.Proxy, k.kubernetes.GetFold("kubeProxyConfiguration", "clusterCIDR"), "")
	n.APIServerArgs = k.readArgs(installer.APIServer, k.kubernetes.GetFold("apiserverArgs"))
	k.ReadMaxPods(k.kubernetes.GetFold("maxPods"))

	size4, size6 := k.kubernetes.GetFold("nodeCidrMaskSize"), k.kubernetes.GetFold("nodeCidrMaskSizeIPv6")
	k.Compute(installer.Mask, size4, "")
	k.Compute(installer.Mask4, size4, "")
	k.Compute(installer.Mask6, size6, "")
	k.settings = kubeKeySettings{
		pods:     k.Read(installer.Pods, network.GetFold("kubePodsCIDR"), kubeKeyPods),
		services: k.Read(installer.Services, network.GetFold("kubeServiceCIDR"), kubeKeyServices),
		size4:    cmp.Or(nonZero(size4), "24"), size6: cmp.Or(nonZero(size6), "120"),
		paired: len(parts) == 2 && parts[1] != "", unsure: address.IsTemplate() || !address.Exists(),
		args: k.readArgs(installer.Manager, k.kubernetes.GetFold("controllerManagerArgs")),
	}
	// Cilium is given the CIDRs as an IPv4 pool, so it allocates no IPv6 itself.
	plugin := network.GetFold("plugin").Or("calico")
	k.calico = plugin == "calico"
	n.CNIAllocates = k.calico || plugin == "kubeovn" || plugin == "hybridnet" ||
		plugin == "cilium" && !strings.Contains(k.settings.pods, ":")
	*n = k.settings.apply(*n)

	k.explain(address)
	k.checkKubelet()
	k.checkKeys(network)
	if first, _, _ := strings.Cut(n.ServiceSubnet, ","); strings.Contains(first, ":") && !placeholder.In(first) {
		k.Refuse(k.Origins[installer.Services], "KubeKey 3 panics unless the first service CIDR is IPv4",
			"List an IPv4 CIDR first, here and in kubePodsCIDR.")
	}
}

func (k *kubeKey3) checkKubelet() {
	settings := kubelet.Settings{"kubeReserved.cpu": {Value: "200m"}}
	settings.Add("featureGates", k.kubernetes.GetFold("featureGates").Lenient())
	settings.AddConfig(k.kubernetes.GetFold("kubeletConfiguration"))
	for _, item := range k.kubernetes.GetFold("kubeletArgs").Items() {
		k.AddFlags(settings, item)
	}
	k.CheckKubelet(settings)
}

// nonZero reads a number for which KubeKey takes 0 to mean the default.
func nonZero(v document.Value) string {
	if v.Is("0") {
		return ""
	}
	return v.Text()
}

func internalAddress(host document.Value) document.Value {
	if v := host.GetFold("internalAddress"); v.Text() != "" || host.GetFold("address").Text() == "" {
		return v
	}
	return host.GetFold("address")
}

// readArgs reads items of the form name=value. KubeKey drops any other.
func (k *kubeKey3) readArgs(list string, v document.Value) dualstack.Args {
	var args []kubeadm.Arg
	last := map[string]int{}
	for _, item := range kubeadm.Bounded(v, v.Items()) {
		name, value, ok := strings.Cut(item.Text(), "=")
		arg := kubeadm.Arg{Name: name, Value: value, At: item}
		if i, repeated := last[name]; repeated && ok {
			args[i] = arg
		} else if ok || item.IsTemplate() {
			last[name], args = len(args), append(args, arg)
		} else {
			k.Own.Found(cause.ArgumentWithoutValue, item.Subject(),
				"KubeKey drops an argument that has no =")
		}
	}
	return k.Args(list, v, args)
}

var hostRange = regexp.MustCompile(`\A([^\[]*)\[(\d{1,9}):(\d{1,9})\]`)

func (k *kubeKey3) readHosts() {
	byName, bySSH := map[string]document.Value{}, map[string]string{}
	for _, host := range k.spec.GetFold("hosts").Items() {
		name, address := host.GetFold("name").Text(), installer.Literal(host.GetFold("address"))
		ssh := address + ":" + host.GetFold("port").Or("22")
		if other, taken := bySSH[ssh]; taken && address != "" && other != name {
			k.Refuse(host.GetFold("address"),
				"the host "+quote.Value(other)+" has the same SSH address, so one machine is set up as two nodes",
				"Give each host its own address, or remove one.")
		}
		bySSH[ssh] = name
		byName[host.GetFold("name").Text()] = host
	}
	k.master = k.spec.Absent(k.spec.Path() + ".hosts[0]")
	open := slices.ContainsFunc(slices.Collect(maps.Keys(byName)), placeholder.In)
	isNode := map[string]bool{}
	groups := k.spec.GetFold("roleGroups")
	for _, role := range []string{"master", "control-plane", "worker", "etcd", "registry"} {
		for _, item := range groups.Get(role).Items() {
			if item.IsTemplate() {
				k.SkipTemplate(item)
				open = true
				continue
			}
			for name := range k.expand(item) {
				host, listed := byName[name]
				if !item.Spend(1) {
					return
				}
				if !listed {
					if !open {
						k.Refuse(item, fmt.Sprintf("KubeKey stops: %s is in the %s group, but not in the hosts list",
							quote.Value(name), role), "Add the host to spec.hosts, or correct the name.")
					}
					break
				}
				if !k.master.Exists() && (role == "master" || role == "control-plane") && !open {
					k.master = host
				}
				if !isNode[name] && role != "etcd" && role != "registry" {
					isNode[name] = true
					address := internalAddress(host)
					k.AddHost(dualstack.Host{Name: name, NodeIP: address.Text(),
						Addresses: []string{host.GetFold("address").Text()}}, host.GetFold("address"), address)
				}
			}
		}
	}
	if !k.master.Exists() {
		k.Own.Skip("network/hosts", "%s: no control-plane host is known, and its address decides the mask flags",
			groups.Subject())
	}
}

// expand reads node[2:10] as KubeKey does: padding and any suffix are lost.
func (k *kubeKey3) expand(item document.Value) iter.Seq[string] {
	return func(yield func(string) bool) {
		text := item.Text()
		m := hostRange.FindStringSubmatch(text)
		if m == nil {
			if strings.Contains(text, "[") && strings.Contains(text, ":") {
				k.Refuse(item, "KubeKey panics on a host range that is not numeric", "List the hosts one by one, or as name[1:9].")
				return
			}
			yield(text)
			return
		}
		from, _ := strconv.Atoi(m[2])
		to, _ := strconv.Atoi(m[3])
		for i := from; i <= to && yield(m[1]+strconv.Itoa(i)); i++ {
		}
	}
}

func (k *kubeKey3) checkKeys(network document.Value) {
	check := k.unknownKeys
	const pair = `Put the IPv6 address into internalAddress, as "IPV4,IPV6", and remove this key.`
	check("hosts roleGroups controlPlaneEndpoint system etcd dns kubernetes network storage registry addons kubesphere",
		nil, k.spec)
	check("name address internalAddress port user password privateKey privateKeyPath arch timeout labels",
		map[string]string{"ip6": pair, "ipv6": pair, "internalAddress6": pair, "internal_ipv6": pair},
		k.spec.GetFold("hosts").Items()...)
	// A role group may have any name, so only what looks like a slip of a known one is named.
	for _, group := range k.spec.GetFold("roleGroups").Entries() {
		if roleName.MatchString(group.Key) {
			k.Own.Found(cause.RoleUnknown, group.Value.Subject(),
				"KubeKey has no role "+quote.Value(group.Key)+", so these hosts get none")
		}
	}
	check("internalLoadbalancer domain externalDNS address port kubevip", nil, k.spec.GetFold("controlPlaneEndpoint"))
	check(`type version clusterName dnsDomain disableKubeProxy masqueradeAll
		maxPods podPidsLimit nodeCidrMaskSize nodeCidrMaskSizeIPv6
		apiserverCertExtraSans proxyMode autoRenewCerts nodelocaldns containerManager
		containerRuntimeEndpoint nodeFeatureDiscovery kata
		apiserverArgs controllerManagerArgs schedulerArgs kubeletArgs kubeProxyArgs
		featureGates kubeletConfiguration kubeProxyConfiguration
		audit nvidiaRuntime`, nil, k.kubernetes)
	check("plugin kubePodsCIDR kubeServiceCIDR calico flannel kubeovn multusCNI hybridnet", nil, network)
	check("ipipMode vxlanMode vethMTU ipv4NatOutgoing ipv6NatOutgoing defaultIPPOOL typha controller "+
		"ipAutoDetectionMethod", nil, network.GetFold("calico"))
}

// A dropped key is one that a program ignores, with how often it occurs.
type dropped struct {
	key   string
	first document.Value
	count int
}

// unknownKeys warns once of each key of the maps that is not known. The hint
// says, for some keys, what to write instead.
func (k *kubeKey3) unknownKeys(known string, hints map[string]string, maps ...document.Value) {
	const most = 20
	names := strings.Fields(known)
	var found []*dropped
	for _, v := range maps {
		for _, e := range v.Entries() {
			if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, e.Key) }) ||
				placeholder.In(e.Key) {
				continue
			}
			if !e.Value.Exists() { // it sets nothing, and may be the tail of an unquoted password
				continue
			}
			if i := slices.IndexFunc(found, func(d *dropped) bool { return d.key == e.Key }); i >= 0 {
				found[i].count++
			} else if len(found) < most {
				found = append(found, &dropped{e.Key, e.Value, 1})
			}
		}
	}
	for _, d := range found {
		message := "KubeKey has no key " + quote.Value(d.key) + " here, so it is ignored"
		if d.count > 1 {
			message += fmt.Sprintf(" (%d times)", d.count)
		}
		k.Own.Found(
			cause.FieldMisplaced.With(
				cause.Advice,
				cmp.Or(hints[d.key], "Correct its spelling or its indentation, or remove it."),
			),
			d.first.Subject(),
			message,
		)
	}
}

var roleName = regexp.MustCompile(
	`(?i)\A(masters|workers|etcds|nodes?|control[_ ]?planes?|control-planes|(?-i:Master|Worker|Etcd))\z`)
