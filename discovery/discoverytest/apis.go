package discoverytest

import (
	"reflect"
	"regexp"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// clusterWide matches the built-in kinds that have no namespace.
var clusterWide = regexp.MustCompile(
	`\A(Node|Namespace|PersistentVolume|ComponentStatus|Cluster.*|CertificateSigningRequest|` +
		`.*WebhookConfiguration|.*AdmissionPolicy.*|.*Class|CSI(Driver|Node)|VolumeAttachment|(Self)?Subject.*Review|` +
		`TokenReview|` +
		`FlowSchema|PriorityLevelConfiguration|IPAddress|ServiceCIDR|ResourceSlice)\z`)

// apiDiscovery answers the paths from which a client learns the API's groups and
// resources, and returns nil for any other.
func apiDiscovery(path string) runtime.Object {
	groups := &metav1.APIGroupList{}
	for _, gv := range scheme.Scheme.PrioritizedVersionsAllGroups() {
		if gv.Version != "v1" {
			continue
		}
		if path == "/apis/"+gv.String() || gv.Group == "" && path == "/api/v1" {
			return resourcesOf(gv)
		}
		if only := (metav1.GroupVersionForDiscovery{GroupVersion: gv.String(), Version: gv.Version}); gv.Group != "" {
			groups.Groups = append(groups.Groups, metav1.APIGroup{
				Name: gv.Group, Versions: []metav1.GroupVersionForDiscovery{only}, PreferredVersion: only,
			})
		}
	}
	return map[string]runtime.Object{"/api": &metav1.APIVersions{Versions: []string{"v1"}}, "/apis": groups}[path]
}

func resourcesOf(gv schema.GroupVersion) *metav1.APIResourceList {
	list := &metav1.APIResourceList{GroupVersion: gv.String()}
	for kind, goType := range scheme.Scheme.KnownTypes(gv) {
		if _, isObject := reflect.New(goType).Interface().(metav1.Object); isObject {
			plural, singular := meta.UnsafeGuessKindToResource(gv.WithKind(kind))
			list.APIResources = append(list.APIResources, metav1.APIResource{
				Name: plural.Resource, SingularName: singular.Resource, Kind: kind, Namespaced: !clusterWide.MatchString(kind),
				Verbs: metav1.Verbs{"create", "delete", "get", "list", "patch", "update"},
			})
		}
	}
	return list
}
