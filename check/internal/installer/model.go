// Package installer turns installers' files into the network that each would
// really pass on, and words the findings in that installer's own fields.
package installer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/text/budget"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/placeholder"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// The field paths of package dualstack, and the flags that installers write.
const (
	Pods      = "podSubnet"
	Services  = "serviceSubnet"
	Advertise = "advertiseAddress"
	Endpoint  = "controlPlaneEndpoint"
	Version   = "kubernetesVersion"
	MaxPods   = "maxPods"
	Proxy     = "proxyClusterCIDR"
	Manager   = "controllerManagerArgs"
	APIServer = "apiServerArgs"

	Mask     = "node-cidr-mask-size"
	Mask4    = Mask + "-ipv4"
	Mask6    = Mask + "-ipv6"
	Allocate = "allocate-node-cidrs"

	// Unknown stands for what the input does not hold. dualstack leaves it
	// alone, as it does any template, and the reader records the skip.
	Unknown = "{{ unknown }}"
)

// UnknownNetwork returns a network of which the input says nothing.
func UnknownNetwork() dualstack.Network {
	return dualstack.Network{PodSubnet: Unknown, ServiceSubnet: Unknown, AllowTemplates: true}
}

// ManagerArg returns the field path of an argument of the controller manager.
func ManagerArg(name string) string { return Manager + "[" + name + "]" }

// Model is one cluster that the input describes.
type Model struct {
	Network dualstack.Network

	Root    document.Value
	Origins map[string]document.Value // by field path
	// Computed marks arguments that the installer writes from a field of its own.
	Computed map[string]bool
	// Notes say how the installer arrived at a field.
	Notes map[string]string
	// Advice, if set, replaces the wording of dualstack.Repair's changes.
	Advice func() []string
	// Place, if set, finds a more exact origin for a finding.
	Place func(dualstack.Problem) (document.Value, bool)
	// Fixes replace those that the installer's fields cannot follow.
	Fixes map[kubejoin.Code]string
	Own   findings.List
}

// NewModel returns a cluster whose defaults are placed at root.
func NewModel(root document.Value) *Model {
	root.Spend(budget.Cluster)
	return &Model{
		Network: dualstack.Network{AllowTemplates: true},
		Root:    root, Origins: map[string]document.Value{}, Computed: map[string]bool{}, Notes: map[string]string{},
	}
}

// Read returns a field's text or its default, and remembers where it is.
func (m *Model) Read(field string, v document.Value, fallback string) string {
	m.Origins[field] = v
	return v.Or(fallback)
}

// ReadMaxPods reads the kubelet's limit on Pods.
func (m *Model) ReadMaxPods(v document.Value) {
	const kubeletDefault = "110"
	text := m.Read(MaxPods, v, kubeletDefault)
	if v.IsTemplate() {
		m.SkipTemplate(v)
		return
	}
	var err error
	if m.Network.MaxPods, err = strconv.Atoi(text); err != nil {
		v.Fail("must be a whole number")
	}
}

// SkipTemplate records that a value is still a template.
func (m *Model) SkipTemplate(v document.Value) {
	m.Own.Skip("network/template", "%s: %s is still a template", v.Subject(), quote.Value(v.Text()))
}

// Args remembers where a component's arguments are.
func (m *Model) Args(list string, at document.Value, args []kubeadm.Arg) (plain dualstack.Args) {
	m.Origins[list] = at
	for _, arg := range args {
		field := list + "[" + arg.Name + "]"
		m.Origins[field], m.Computed[field] = arg.At, false
		plain = append(plain, dualstack.Arg{Name: arg.Name, Value: arg.Value})
	}
	return plain
}

// Compute returns an argument that the installer writes from a field.
func (m *Model) Compute(name string, from document.Value, fallback string) dualstack.Arg {
	m.Computed[ManagerArg(name)] = true
	return dualstack.Arg{Name: name, Value: m.Read(ManagerArg(name), from, fallback)}
}

// AddHost adds a host, and remembers where its addresses are.
func (m *Model) AddHost(host dualstack.Host, addresses, nodeIP document.Value) {
	if !m.Root.Spend(budget.Host) && len(m.Network.Hosts) > 0 {
		return
	}
	prefix := "hosts[" + strconv.Itoa(len(m.Network.Hosts)) + "]."
	m.Origins[prefix+"addresses"], m.Origins[prefix+"nodeIP"] = addresses, nodeIP
	m.Network.Hosts = append(m.Network.Hosts, host)
}

// AddKubelet adds a host of which only kubeadm's nodeRegistration is known.
func (m *Model) AddKubelet(registration document.Value) {
	m.checkTaints(registration.Lenient().Get("taints"))
	host, at := dualstack.Host{Name: registration.Get("name").Text()}, registration
	for _, arg := range kubeadm.ExtraArgs(registration.Get("kubeletExtraArgs")) {
		switch arg.Name {
		case "node-ip":
			host.NodeIP, at = arg.Value, arg.At
		case "cloud-provider":
			host.CloudProvider = arg.Value
		}
	}
	m.AddHost(host, at, at)
	m.CheckKubelet(KubeletArgs(registration))
}

// KubeletArgs returns the settings that a nodeRegistration gives its kubelet.
func KubeletArgs(registration document.Value) kubelet.Settings {
	settings := kubelet.Settings{}
	for _, arg := range kubeadm.ExtraArgs(registration.Get("kubeletExtraArgs")) {
		settings.AddArgs([]kubelet.Arg{{Name: arg.Name, Value: arg.Value, Source: arg.At.Subject()}})
	}
	return settings
}

// Refuse records a value at which kubeadm or the installer stops.
func (m *Model) Refuse(v document.Value, message, fix string) {
	if m.Root.Spend(budget.Finding) {
		m.Own.Found(cause.InstallerRule.With(cause.Advice, fix), v.Subject(), message)
	}
}

// Origin returns where a field was read.
func (m *Model) Origin(field string) document.Value {
	list, _, _ := strings.Cut(field, "[")
	for _, f := range []string{field, list} {
		if v, ok := m.Origins[f]; ok && v.Place() != "" {
			return v
		}
	}
	return m.Root
}

// Name returns the installer's name for a field.
func (m *Model) Name(field string) string {
	if list, arg, isArg := strings.Cut(strings.TrimSuffix(field, "]"), "["); isArg && !m.Computed[field] {
		return quote.Text(arg) + " in " + cmp.Or(m.Origins[list].Path(), list)
	}
	return cmp.Or(m.Origins[field].Path(), field)
}

// Step words one change in the installer's fields.
func (m *Model) Step(c dualstack.Change) string {
	if c.Value == "" && m.Computed[c.Field] {
		return ""
	}
	if c.Value == "" {
		return "remove " + m.Name(c.Field)
	}
	if m.Origins[c.Field].IsList() {
		return fmt.Sprintf("set %s to [%s]", m.Name(c.Field), strings.ReplaceAll(strconv.Quote(c.Value), ",", `", "`))
	}
	return "set " + m.Name(c.Field) + " to " + quote.Value(c.Value)
}

func sentence(steps []string) string {
	text := strings.Join(slices.DeleteFunc(steps, func(s string) bool { return s == "" }), "; ")
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + text[1:] + "."
}

var fieldInFix = regexp.MustCompile(`\b(` + Pods + `|` + Services + `|` + Advertise + `)\b|(` + Manager + `|` +
	APIServer + `)\[[a-z-]+\]`)

// knowsCIDRs reports whether any CIDR is known, so that rules could run.
func (m *Model) knowsCIDRs() bool {
	return !placeholder.In(m.Network.PodSubnet) && m.Network.PodSubnet != "" || !placeholder.In(m.Network.ServiceSubnet)
}

// defaults says which CIDRs the input leaves to the installer.
func (m *Model) defaults() string {
	var left []string
	for _, f := range [][3]string{{Pods, "pod", m.Network.PodSubnet}, {Services, "service", m.Network.ServiceSubnet}} {
		if v, read := m.Origins[f[0]]; read && !v.Exists() && !placeholder.In(f[2]) && (f[2] != "" || f[0] == Services) {
			left = append(left, f[1])
		}
	}
	if len(left) == 0 {
		return ""
	}
	return " (with the default " + strings.Join(left, " and ") + " CIDR)"
}

// check returns the findings of package dualstack with files, lines and the
// installer's field names, and the reader's own.
func (m *Model) check() kubejoin.Report {
	m.checkJoinArguments()
	result := dualstack.Analyze(m.Network)
	report := kubejoin.Report{Skipped: m.skips(result.Unknowns)}
	repair := ""
	for _, p := range result.Problems {
		at := m.Origin(p.Subject)
		if m.Place != nil {
			if exact, ok := m.Place(p); ok {
				at = exact
			}
		}
		if note := m.Notes[p.Subject]; note != "" && p.Code == kubejoin.CodeNodeMaskFlagConflict {
			p.Message += ". " + note
		}
		if len(p.Changes) > 0 && repair == "" {
			m.Root.Spend(budget.Cluster + budget.Host*len(m.Network.Hosts))
			repair = m.repair(p.Changes)
		}
		if len(p.Changes) > 0 {
			p.Fix = cmp.Or(repair, p.Fix)
		} else {
			p.Fix = cmp.Or(m.Fixes[p.Code], fieldInFix.ReplaceAllStringFunc(p.Fix, m.Name))
		}
		p.Subject = at.Subject()
		report.Findings = append(report.Findings, p.Finding)
	}
	return kubejoin.Merge(report, m.Own.Report())
}

// repair words the changes in the installer's fields.
func (m *Model) repair(changes []dualstack.Change) string {
	if m.Advice != nil {
		return sentence(m.Advice())
	}
	var steps []string
	for _, c := range changes {
		steps = append(steps, m.Step(c))
	}
	return sentence(steps)
}

func (m *Model) skips(unknowns []dualstack.Unknown) (placed []kubejoin.Skip) {
	const most = 20
	for _, s := range unknowns {
		if strings.Contains(s.Template, Unknown) {
			continue
		}
		check := "network/" + s.Check
		if s.Template != "" {
			check = "network/template"
		}
		placed = append(placed, kubejoin.Skip{Check: check, Reason: m.Origin(s.Check).Subject() + ": " + s.Reason})
	}
	placed = kubejoin.Merge(kubejoin.Report{Skipped: placed}).Skipped
	if len(placed) > most {
		placed[most-1].Reason += fmt.Sprintf("; %d more values are too", len(placed)-most)
		placed = placed[:most]
	}
	return placed
}

// Family returns the CIDR of one family from a list that Repair wrote.
func Family(list string, ipv6 bool) string {
	for item := range strings.SplitSeq(list, ",") {
		if strings.Contains(item, ":") == ipv6 {
			return item
		}
	}
	return ""
}

// AddPair adds a host whose first address, if it has one, is the node's.
func (m *Model) AddPair(name string, first, second document.Value) {
	host := dualstack.Host{Name: name, NodeIP: cmp.Or(first.Text(), second.Text())}
	if first.Text() == "" {
		m.AddHost(host, second, second)
		return
	}
	host.Addresses = []string{second.Text()}
	m.AddHost(host, second, first)
}

// ReadComponents reads what Cluster API shares with kubeadm's ClusterConfiguration.
func (m *Model) ReadComponents(cluster document.Value) {
	forManager, forAPIServer := cluster.Get("controllerManager", "extraArgs"), cluster.Get("apiServer", "extraArgs")
	m.Network.ControlPlaneEndpoint = m.Read(Endpoint, cluster.Get("controlPlaneEndpoint"), "")
	m.Network.ControllerManagerArgs = m.Args(Manager, forManager, kubeadm.ExtraArgs(forManager))
	apiServerArgs := kubeadm.ExtraArgs(forAPIServer)
	m.Network.APIServerArgs = m.Args(APIServer, forAPIServer, apiServerArgs)
	m.checkAPIServerFlags(apiServerArgs)
}
