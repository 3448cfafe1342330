package kubeadm

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin/internal/kube/release"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/internal/text/schema"
)

// A Stored is one of the ConfigMaps in kube-system that kubeadm join decodes.
type Stored struct{ Name, Key, Group, Version, Kind string }

// The three ConfigMaps.
var (
	StoredCluster = Stored{ConfigMap, ClusterKey, Group, "", "ClusterConfiguration"}
	StoredKubelet = Stored{"kubelet-config", "kubelet", "kubelet.config.k8s.io", "v1beta1", "KubeletConfiguration"}
	StoredProxy   = Stored{"kube-proxy", "config.conf", "kubeproxy.config.k8s.io", "v1alpha1", "KubeProxyConfiguration"}
)

// UnknownKeys returns the keys of a document from [Stored.Decode] that kubeadm ignores.
func (s Stored) UnknownKeys(doc document.Value) []schema.Flaw {
	_, unknown := s.types(doc).Check(doc, s.Kind)
	return unknown
}

func (s Stored) types(doc document.Value) schema.Types {
	if s != StoredCluster {
		return componentTypes()
	}
	_, version, _ := doc.Type()
	return types(version)
}

// Minor returns the 34 of v1.34.3, or zero.
func Minor(version string) int {
	m := minorPattern.FindStringSubmatch(version)
	if m == nil {
		return 0
	}
	minor, _ := strconv.Atoi(m[1])
	return minor
}

var minorPattern = regexp.MustCompile(`(?:\A|[^0-9.])1\.(\d{1,4})`)

// Reads reports whether kubeadm of a minor version reads a ConfigMap of an API version. Zero
// stands for any release that is still in use.
func Reads(minor int, apiVersion string) bool {
	switch apiVersion {
	case "v1beta2":
		return minor > 0 && minor <= 25
	case "v1beta3":
		return release.V1beta3.Has(minor)
	case "v1beta4":
		return minor == 0 || minor >= 28 // in a user's file, only from 1.31
	}
	return false
}

// Decode returns the document that kubeadm join takes from a ConfigMap's data, or
// why it stops. It is as strict as kubeadm, which ignores unknown keys, and uses
// defaults where a component's key holds no document of that component. The
// result then does not exist.
func (s Stored) Decode(data map[string]string) (document.Value, error) {
	text, present := data[s.Key]
	if !present {
		return document.Value{}, fmt.Errorf("it lacks the key %s", s.Key)
	}
	file, err := document.Parse(s.Name, text)
	if err != nil {
		return document.Value{}, err
	}
	for _, doc := range file.Documents {
		group, version, kind := doc.Type()
		switch {
		case kind == "" && s != StoredCluster, version == "":
			return doc, fmt.Errorf("%s: the document lacks its apiVersion or its kind", doc.Place())
		case group != s.Group && s != StoredCluster:
			continue
		case group != s.Group, s.Version != "" && version != s.Version, s.Version == "" &&
			!strings.HasPrefix(version, "v1beta"):
			return doc, fmt.Errorf("%s: kubeadm does not read %s", doc.Get("apiVersion").Subject(),
				quote.Value(group+"/"+version))
		case kind != s.Kind && kind != "":
			return doc, fmt.Errorf("%s is not %s", doc.Get("kind").Subject(), s.Kind)
		}
		if wrong, _ := s.types(doc).Check(doc, s.Kind); len(wrong) > 0 {
			return doc, fmt.Errorf("%s must be %s", wrong[0].At.Subject(), wrong[0].Want)
		}
		return doc, nil
	}
	return document.Value{}, nil
}
