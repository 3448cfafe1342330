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
	pods      = "podSubnet"
	services  = "serviceSubnet"
	advertise = "advertiseAddress"
	endpoint  = "controlPlaneEndpoint"
	version   = "kubernetesVersion"
	maxPods   = "maxPods"
	proxy     = "proxyClusterCIDR"
	manager   = "controllerManagerArgs"
	apiServer = "apiServerArgs"

	mask     = "node-cidr-mask-size"
	mask4    = mask + "-ipv4"
	mask6    = mask + "-ipv6"
	allocate = "allocate-node-cidrs"

	// unknown stands for what the input does not hold. dualstack leaves it
	// alone, as it does any template, and the reader records the skip.
	unknown = "{{ unknown }}"
)

func managerArg(name string) string { return manager + "[" + name + "]" }

// Model is one cluster that the input describes.
type Model struct {
	Network dualstack.Network

	root    document.Value
	origins map[string]document.Value // by field path
	// computed marks arguments that the installer writes from a field of its own.
	computed map[string]bool
	// notes say how the installer arrived at a field.
	notes map[string]string
	// advice, if set, replaces the wording of dualstack.Repair's changes.
	advice func() []string
	// place, if set, finds a more exact origin for a finding.
	place func(dualstack.Problem) (document.Value, bool)
	// fixes replace those that the installer's fields cannot follow.
	fixes map[kubejoin.Code]string
	own   findings.List
}

func newModel(root document.Value) *Model {
	root.Spend(budget.Cluster)
	return &Model{
		root: root, origins: map[string]document.Value{}, computed: map[string]bool{}, notes: map[string]string{},
	}
}

// read returns a field's text or its default, and remembers where it is.
func (m *Model) read(field string, v document.Value, fallback string) string {
	m.origins[field] = v
	return v.Or(fallback)
}

func (m *Model) readMaxPods(v document.Value) {
	const kubeletDefault = "110"
	text := m.read(maxPods, v, kubeletDefault)
	if v.IsTemplate() {
		m.skipTemplate(v)
		return
	}
	var err error
	if m.Network.MaxPods, err = strconv.Atoi(text); err != nil {
		v.Fail("must be a whole number")
	}
}

func (m *Model) skipTemplate(v document.Value) {
	m.own.Skip("network/template", "%s: %s is still a template", v.Subject(), quote.Value(v.Text()))
}

// args remembers where a component's arguments are.
func (m *Model) args(list string, at document.Value, args []kubeadm.Arg) (plain dualstack.Args) {
	m.origins[list] = at
	for _, arg := range args {
		field := list + "[" + arg.Name + "]"
		m.origins[field], m.computed[field] = arg.At, false
		plain = append(plain, dualstack.Arg{Name: arg.Name, Value: arg.Value})
	}
	return plain
}

// compute returns an argument that the installer writes from a field.
func (m *Model) compute(name string, from document.Value, fallback string) dualstack.Arg {
	m.computed[managerArg(name)] = true
	return dualstack.Arg{Name: name, Value: m.read(managerArg(name), from, fallback)}
}

func (m *Model) addHost(host dualstack.Host, addresses, nodeIP document.Value) {
	if !m.root.Spend(budget.Host) && len(m.Network.Hosts) > 0 {
		return
	}
	prefix := "hosts[" + strconv.Itoa(len(m.Network.Hosts)) + "]."
	m.origins[prefix+"addresses"], m.origins[prefix+"nodeIP"] = addresses, nodeIP
	m.Network.Hosts = append(m.Network.Hosts, host)
}

// addKubelet adds a host of which only kubeadm's nodeRegistration is known.
func (m *Model) addKubelet(registration document.Value) {
	host, at := dualstack.Host{Name: registration.Get("name").Text()}, registration
	settings := kubelet.Settings{}
	for _, arg := range kubeadm.ExtraArgs(registration.Get("kubeletExtraArgs")) {
		settings.AddArgs([]kubelet.Arg{{Name: arg.Name, Value: arg.Value, Source: arg.At.Subject()}})
		switch arg.Name {
		case "node-ip":
			host.NodeIP, at = arg.Value, arg.At
		case "cloud-provider":
			host.CloudProvider = arg.Value
		}
	}
	m.addHost(host, at, at)
	m.checkKubelet(settings)
}

func (m *Model) refuse(v document.Value, message, fix string) {
	m.own.Found(cause.InstallerRefuses.FixedBy(fix), v.Subject(), message)
}

func (m *Model) origin(field string) document.Value {
	list, _, _ := strings.Cut(field, "[")
	for _, f := range []string{field, list} {
		if v, ok := m.origins[f]; ok && v.Place() != "" {
			return v
		}
	}
	return m.root
}

// name returns the installer's name for a field.
func (m *Model) name(field string) string {
	if list, arg, isArg := strings.Cut(strings.TrimSuffix(field, "]"), "["); isArg && !m.computed[field] {
		return quote.Text(arg) + " in " + cmp.Or(m.origins[list].Path(), list)
	}
	return cmp.Or(m.origins[field].Path(), field)
}

func (m *Model) step(c dualstack.Change) string {
	if c.Value == "" && m.computed[c.Field] {
		return ""
	}
	if c.Value == "" {
		return "remove " + m.name(c.Field)
	}
	if m.origins[c.Field].IsList() {
		return fmt.Sprintf("set %s to [%s]", m.name(c.Field), strings.ReplaceAll(strconv.Quote(c.Value), ",", `", "`))
	}
	return "set " + m.name(c.Field) + " to " + quote.Value(c.Value)
}

func sentence(steps []string) string {
	text := strings.Join(slices.DeleteFunc(steps, func(s string) bool { return s == "" }), "; ")
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + text[1:] + "."
}

var fieldInFix = regexp.MustCompile(`\b(` + pods + `|` + services + `|` + advertise + `)\b|(` + manager + `|` +
	apiServer + `)\[[a-z-]+\]`)

// knowsCIDRs reports whether any CIDR is known, so that rules could run.
func (m *Model) knowsCIDRs() bool {
	return !placeholder.In(m.Network.PodSubnet) && m.Network.PodSubnet != "" || !placeholder.In(m.Network.ServiceSubnet)
}

// defaults says which CIDRs the input leaves to the installer.
func (m *Model) defaults() string {
	var left []string
	for _, f := range [][3]string{{pods, "pod", m.Network.PodSubnet}, {services, "service", m.Network.ServiceSubnet}} {
		if v, read := m.origins[f[0]]; read && !v.Exists() && !placeholder.In(f[2]) && (f[2] != "" || f[0] == services) {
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
		at := m.origin(p.Subject)
		if m.place != nil {
			if exact, ok := m.place(p); ok {
				at = exact
			}
		}
		if note := m.notes[p.Subject]; note != "" && p.Code == kubejoin.CodeNodeMaskFlagConflict {
			p.Message += ". " + note
		}
		if len(p.Changes) > 0 && repair == "" {
			m.root.Spend(budget.Cluster + budget.Host*len(m.Network.Hosts))
			repair = m.repair(p.Changes)
		}
		if len(p.Changes) > 0 {
			p.Fix = cmp.Or(repair, p.Fix)
		} else {
			p.Fix = cmp.Or(m.fixes[p.Code], fieldInFix.ReplaceAllStringFunc(p.Fix, m.name))
		}
		p.Subject = at.Subject()
		report.Findings = append(report.Findings, p.Finding)
	}
	return kubejoin.Merge(report, m.own.Report())
}

// repair words the changes in the installer's fields.
func (m *Model) repair(changes []dualstack.Change) string {
	if m.advice != nil {
		return sentence(m.advice())
	}
	var steps []string
	for _, c := range changes {
		steps = append(steps, m.step(c))
	}
	return sentence(steps)
}

func (m *Model) skips(unknowns []dualstack.Unknown) (placed []kubejoin.Skip) {
	const most = 20
	for _, s := range unknowns {
		if strings.Contains(s.Template, unknown) {
			continue
		}
		check := "network/" + s.Check
		if s.Template != "" {
			check = "network/template"
		}
		placed = append(placed, kubejoin.Skip{Check: check, Reason: m.origin(s.Check).Subject() + ": " + s.Reason})
	}
	if placed = kubejoin.Merge(kubejoin.Report{Skipped: placed}).Skipped; len(placed) > most {
		placed[most-1].Reason += fmt.Sprintf("; %d more values are too", len(placed)-most)
		placed = placed[:most]
	}
	return placed
}

// family returns the CIDR of one family from a list that Repair wrote.
func family(list string, ipv6 bool) string {
	for item := range strings.SplitSeq(list, ",") {
		if strings.Contains(item, ":") == ipv6 {
			return item
		}
	}
	return ""
}

// addPair adds a host whose first address, if it has one, is the node's.
func (m *Model) addPair(name string, first, second document.Value) {
	host := dualstack.Host{Name: name, NodeIP: cmp.Or(first.Text(), second.Text())}
	if first.Text() == "" {
		m.addHost(host, second, second)
		return
	}
	host.Addresses = []string{second.Text()}
	m.addHost(host, second, first)
}

// readComponents reads what Cluster API shares with kubeadm's ClusterConfiguration.
func (m *Model) readComponents(cluster document.Value) {
	forManager, forAPIServer := cluster.Get("controllerManager", "extraArgs"), cluster.Get("apiServer", "extraArgs")
	m.Network.ControlPlaneEndpoint = m.read(endpoint, cluster.Get("controlPlaneEndpoint"), "")
	m.Network.ControllerManagerArgs = m.args(manager, forManager, kubeadm.ExtraArgs(forManager))
	m.Network.APIServerArgs = m.args(apiServer, forAPIServer, kubeadm.ExtraArgs(forAPIServer))
}
