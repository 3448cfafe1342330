package installer

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"k8s.io/cluster-bootstrap/token/util"

	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/document"
)

// CheckCluster applies kubeadm's validation of all but the network.
func (m *Model) CheckCluster(cluster, initial document.Value) {
	cluster = cluster.Lenient()
	for _, doc := range []document.Value{cluster, initial} {
		if _, version, _ := doc.Type(); version != "" && !kubeadm.TakesFile(m.Minor(), version) {
			m.Refuse(doc.Get("apiVersion"), fmt.Sprintf("kubeadm 1.%d does not read this API version", m.Minor()),
				"Use v1beta3 up to 1.30, and v1beta4 from 1.31.")
		}
	}
	for _, gate := range cluster.Get("featureGates").Entries() {
		m.CheckGate(gate.Key, gate.Value)
	}
	m.CheckVersion(cluster.Get("kubernetesVersion"))
	m.CheckDomain(cluster.Get("networking", "dnsDomain"))
	if _, version, _ := cluster.Type(); version == "v1beta4" {
		m.checkAlgorithm(cluster.Get("encryptionAlgorithm"))
	}
	local := cluster.Get("etcd", "local")
	for _, name := range cluster.Get("apiServer", "certSANs").Items() {
		m.CheckCertificateName(strings.ToLower(name.Peek()), name)
	}
	for _, name := range slices.Concat(local.Get("serverCertSANs").Items(), local.Get("peerCertSANs").Items()) {
		m.CheckCertificateName(name.Peek(), name)
	}
	for _, owner := range []document.Value{cluster, cluster.Get("dns"), local} {
		m.CheckRepository(owner.Get("imageRepository"))
	}
	m.CheckAbsolute(cluster.Get("certificatesDir"))
	m.CheckAbsolute(local.Get("dataDir"))
	if external := cluster.Get("etcd", "external"); external.Exists() && !external.IsTemplate() {
		if local.Exists() {
			m.Refuse(external, kubeadm.Refuses+"etcd is both local and external", "Remove one of them.")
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
		kubeadm.JudgeArgs(list, &m.Own)
	}
}

func (m *Model) checkExternalEtcd(external document.Value) {
	ca, cert, key := external.Get("caFile"), external.Get("certFile"), external.Get("keyFile")
	for _, file := range []document.Value{ca, cert, key} {
		m.CheckAbsolute(file)
	}
	if hasCert := cert.Peek() != ""; hasCert != (key.Peek() != "") || hasCert && ca.Peek() == "" {
		m.Refuse(external, kubeadm.Refuses+"a client certificate needs all of caFile, certFile and keyFile",
			"Add what is missing.")
	}
	for _, item := range external.Get("endpoints").Items() {
		u, err := url.Parse(Literal(item))
		if Literal(item) != "" && (err != nil || u.Scheme == "" || u.Scheme != "https" && ca.Peek() != "") {
			m.Refuse(item, kubeadm.Refuses+"it must be a URL, and with certificates one of https",
				"Write it as https://HOST:2379.")
		}
	}
}

func (m *Model) checkInit(initial document.Value) {
	node := initial.Get("nodeRegistration")
	m.CheckRun(initial, kubeadm.Run{
		IgnoredChecks: node.Get("ignorePreflightErrors").Strings(), SkippedPhases: initial.Get("skipPhases").Strings(),
		PullPolicy: node.Get("imagePullPolicy").Peek(),
	})
	m.CheckNodeName(node.Get("name"))
	m.CheckCertificateKey(initial.Get("certificateKey"))
	if port := initial.Get("localAPIEndpoint", "bindPort"); port.Kind() == document.Integer {
		m.CheckPort(port)
	}
	for _, t := range initial.Get("bootstrapTokens").Items() {
		m.checkBootstrapToken(t)
	}
}

func (m *Model) checkBootstrapToken(t document.Value) {
	refuse := func(v document.Value, message, fix string) {
		m.Own.Found(cause.TokenFieldInvalid.With(cause.Advice, fix), v.Subject(), kubeadm.Refuses+message)
	}
	m.CheckToken(t.Get("token"))
	for _, group := range t.Get("groups").Items() {
		if name := Literal(group); name != "" && util.ValidateBootstrapGroupName(name) != nil {
			refuse(group, "it is no bootstrap group", `Begin it with "system:bootstrappers:".`)
		}
	}
	usages := t.Get("usages")
	for _, usage := range usages.Items() {
		if name := Literal(usage); name != "" && util.ValidateUsages([]string{name}) != nil {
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
