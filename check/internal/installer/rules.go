package installer

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"k8s.io/cluster-bootstrap/token/util"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/check/internal/reader"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

const refusal = "kubeadm refuses this: "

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
		list.Error(kubejoin.CodeInstallerRefuses, v.Subject(), message, fix)
	}
	if line := emptyDocument(f.Text); line > 0 {
		list.Error(kubejoin.CodeInstallerRefuses, document.Place(f.Name, line),
			refusal+"the document that begins here has only comments or empty lines", "Remove the --- beside them.")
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
			refuse(doc, refusal+"each document needs an apiVersion and a kind", "Add them, or remove the --- before it.")
		case seen[kind] && isConfiguration:
			refuse(doc.Get("kind"), refusal+"the file has this kind twice", "Merge the two documents.")
		case group == kubeadm.Group && (!isConfiguration || !slices.Contains(kinds, short)):
			refuse(doc.Get("kind"), "kubeadm has no such kind, so the document has no effect", "Correct its spelling.")
		case short == "Kubelet" && version != "v1beta1", short == "KubeProxy" && version != "v1alpha1":
			refuse(doc.Get("apiVersion"), refusal+"it does not read this API version",
				"Use v1beta1 for the kubelet, and v1alpha1 for kube-proxy.")
		case group == kubeadm.Group && (short == "Init" || short == "Cluster"), short == "Kubelet", short == "KubeProxy":
			checkTypes(doc, list)
		}
		seen[kind] = true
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

func checkTypes(doc document.Value, list *findings.List) {
	wrong, ignored := kubeadm.Flaws(doc)
	for _, f := range wrong {
		list.Error(kubeadm.CodeOf(f), f.At.Subject(), refusal+"it must be "+f.Want, kubeadm.FixFor(f))
	}
	for _, f := range ignored {
		list.Warn(kubejoin.CodeUnknownField, f.At.Subject(),
			"kubeadm has no key "+quote.Value(f.Key)+" here, so it is ignored",
			"Correct its spelling or its indentation, or remove it.")
	}
}

// checkCluster applies kubeadm's validation of all but the network.
func (m *Model) checkCluster(cluster, initial document.Value) {
	cluster = cluster.Lenient()
	for _, doc := range []document.Value{cluster, initial} {
		if _, version, _ := doc.Type(); version != "" && !kubeadm.TakesFile(m.minor(), version) {
			m.refuse(doc.Get("apiVersion"), fmt.Sprintf("kubeadm 1.%d does not read this API version", m.minor()),
				"Use v1beta3 up to 1.30, and v1beta4 from 1.31.")
		}
	}
	for _, gate := range cluster.Get("featureGates").Entries() {
		m.checkGate(gate.Key, gate.Value)
	}
	m.checkVersion(cluster.Get("kubernetesVersion"))
	m.checkDomain(cluster.Get("networking", "dnsDomain"))
	if _, version, _ := cluster.Type(); version == "v1beta4" {
		m.checkAlgorithm(cluster.Get("encryptionAlgorithm"))
	}
	local := cluster.Get("etcd", "local")
	for _, name := range cluster.Get("apiServer", "certSANs").Items() {
		m.checkCertificateName(strings.ToLower(name.Peek()), name)
	}
	for _, name := range slices.Concat(local.Get("serverCertSANs").Items(), local.Get("peerCertSANs").Items()) {
		m.checkCertificateName(name.Peek(), name)
	}
	for _, owner := range []document.Value{cluster, cluster.Get("dns"), local} {
		m.checkRepository(owner.Get("imageRepository"))
	}
	m.checkAbsolute(cluster.Get("certificatesDir"))
	m.checkAbsolute(local.Get("dataDir"))
	if external := cluster.Get("etcd", "external"); external.Exists() && !external.IsTemplate() {
		if local.Exists() {
			m.refuse(external, refusal+"etcd is both local and external", "Remove one of them.")
		}
		m.checkExternalEtcd(external)
	}
	lists := []document.Value{local.Get("extraArgs")}
	for _, component := range []string{"apiServer", "controllerManager", "scheduler"} {
		lists = append(lists, cluster.Get(component, "extraArgs"))
	}
	if initial.Exists() {
		m.checkInit(initial.Lenient())
		lists = append(lists, initial.Lenient().Get("nodeRegistration", "kubeletExtraArgs"))
	}
	for _, list := range lists {
		for _, arg := range kubeadm.ExtraArgs(list) {
			if arg.Name == "" {
				m.own.Error(kubejoin.CodeArgumentInvalid, arg.At.Subject(), refusal+"the argument has no name",
					"Write each argument as {name: NAME, value: VALUE}.")
			}
		}
	}
}

func (m *Model) checkExternalEtcd(external document.Value) {
	ca, cert, key := external.Get("caFile"), external.Get("certFile"), external.Get("keyFile")
	for _, file := range []document.Value{ca, cert, key} {
		m.checkAbsolute(file)
	}
	if hasCert := cert.Peek() != ""; hasCert != (key.Peek() != "") || hasCert && ca.Peek() == "" {
		m.refuse(external, refusal+"a client certificate needs all of caFile, certFile and keyFile", "Add what is missing.")
	}
	for _, item := range external.Get("endpoints").Items() {
		u, err := url.Parse(literal(item))
		if literal(item) != "" && (err != nil || u.Scheme == "" || u.Scheme != "https" && ca.Peek() != "") {
			m.refuse(item, refusal+"it must be a URL, and with certificates one of https", "Write it as https://HOST:2379.")
		}
	}
}

func (m *Model) checkInit(initial document.Value) {
	node := initial.Get("nodeRegistration")
	m.checkRun(initial, kubeadm.Run{
		IgnoredChecks: node.Get("ignorePreflightErrors").Strings(), SkippedPhases: initial.Get("skipPhases").Strings(),
		PullPolicy: node.Get("imagePullPolicy").Peek(),
	})
	m.checkNodeName(node.Get("name"))
	m.checkCertificateKey(initial.Get("certificateKey"))
	if port := initial.Get("localAPIEndpoint", "bindPort"); port.Kind() == document.Integer {
		m.checkPort(port)
	}
	for _, t := range initial.Get("bootstrapTokens").Items() {
		m.checkBootstrapToken(t)
	}
}

func (m *Model) checkBootstrapToken(t document.Value) {
	refuse := func(v document.Value, message, fix string) {
		m.own.Error(kubejoin.CodeTokenMalformed, v.Subject(), refusal+message, fix)
	}
	m.checkToken(t.Get("token"))
	for _, group := range t.Get("groups").Items() {
		if name := literal(group); name != "" && util.ValidateBootstrapGroupName(name) != nil {
			refuse(group, "it is no bootstrap group", `Begin it with "system:bootstrappers:".`)
		}
	}
	usages := t.Get("usages")
	for _, usage := range usages.Items() {
		if name := literal(usage); name != "" && util.ValidateUsages([]string{name}) != nil {
			refuse(usage, "it is no usage of a token", "Write signing or authentication.")
		}
	}
	if slices.Equal(usages.Strings(), []string{"signing"}) { // since there are groups by default
		refuse(usages, "a token here needs the usage authentication", "Add it.")
	}
	if t.Get("expires").Exists() && !t.IsTemplate() {
		refuse(t.Get("expires"), "it cannot go with ttl, which has a default", "Write a ttl instead.")
	}
}
