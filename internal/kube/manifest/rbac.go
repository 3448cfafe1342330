// Package manifest turns documents into Kubernetes objects.
package manifest

import (
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubejoin/kubejoin/internal/text/document"
)

// maxMatches bounds aggregation selectors times ClusterRoles, since each of the
// one is matched against each of the other.
const maxMatches = 1_000_000

// IsRBAC reports whether RBAC reads objects of a kind.
func IsRBAC(group, kind string) bool {
	return group == rbacv1.GroupName &&
		slices.Contains([]string{"Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"}, kind)
}

// RBAC returns the RBAC objects among documents, and the values in them that
// are still templates. A value of the wrong type fails its file.
func RBAC(documents []document.Value) (objects []runtime.Object, templates []document.Value) {
	var r reader
	for _, doc := range documents {
		group, _, kind := doc.Type()
		if group != rbacv1.GroupName {
			continue
		}
		switch kind {
		case "Role":
			objects = append(objects, &rbacv1.Role{ObjectMeta: r.meta(doc), Rules: r.rules(doc)})
		case "ClusterRole":
			objects = append(objects, &rbacv1.ClusterRole{
				ObjectMeta: r.meta(doc), Rules: r.rules(doc), AggregationRule: r.aggregation(doc),
			})
		case "RoleBinding":
			objects = append(objects, &rbacv1.RoleBinding{
				ObjectMeta: r.meta(doc), RoleRef: r.ref(doc), Subjects: r.subjects(doc),
			})
		case "ClusterRoleBinding":
			objects = append(objects, &rbacv1.ClusterRoleBinding{
				ObjectMeta: r.meta(doc), RoleRef: r.ref(doc), Subjects: r.subjects(doc),
			})
		}
	}
	return objects, r.templates
}

type reader struct {
	templates               []document.Value
	selectors, clusterRoles int
}

func (r *reader) text(v document.Value) string {
	if v.IsTemplate() {
		r.templates = append(r.templates, v)
	}
	return v.Text()
}

func (r *reader) texts(v document.Value) (texts []string) {
	for _, item := range v.Items() {
		texts = append(texts, r.text(item))
	}
	return texts
}

func pairs(v document.Value) (m map[string]string) {
	for _, e := range v.Entries() {
		if m == nil {
			m = map[string]string{}
		}
		m[e.Key] = e.Value.Text()
	}
	return m
}

func (r *reader) meta(doc document.Value) metav1.ObjectMeta {
	m := doc.Get("metadata")
	name := m.Get("name").Text() // even a template will do: roleRef spells it the same way
	if name == "" {
		if name = m.Get("generateName").Text() + m.Place(); !m.Get("generateName").Exists() {
			m.Get("name").Fail("is missing")
		}
	}
	return metav1.ObjectMeta{Name: name, Namespace: r.text(m.Get("namespace")), Labels: pairs(m.Get("labels")),
		Annotations: pairs(m.Get("annotations"))}
}

func (r *reader) rules(doc document.Value) (rules []rbacv1.PolicyRule) {
	for _, v := range doc.Get("rules").Items() {
		rules = append(rules, rbacv1.PolicyRule{
			Verbs: r.texts(v.Get("verbs")), APIGroups: r.texts(v.Get("apiGroups")), Resources: r.texts(v.Get("resources")),
			ResourceNames: r.texts(v.Get("resourceNames")), NonResourceURLs: r.texts(v.Get("nonResourceURLs")),
		})
	}
	return rules
}

func (r *reader) aggregation(doc document.Value) *rbacv1.AggregationRule {
	v := doc.Get("aggregationRule")
	selectors := v.Get("clusterRoleSelectors").Items()
	r.selectors, r.clusterRoles = r.selectors+len(selectors), r.clusterRoles+1
	if r.selectors > maxMatches/r.clusterRoles {
		doc.Fail(fmt.Sprintf("is past the limit of %d for aggregation selectors times ClusterRoles", maxMatches))
	}
	if !v.Exists() {
		return nil
	}
	rule := &rbacv1.AggregationRule{}
	for _, s := range selectors {
		selector := metav1.LabelSelector{MatchLabels: pairs(s.Get("matchLabels"))}
		for _, e := range s.Get("matchExpressions").Items() {
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{
				Key: r.text(e.Get("key")), Operator: metav1.LabelSelectorOperator(r.text(e.Get("operator"))),
				Values: r.texts(e.Get("values")),
			})
		}
		rule.ClusterRoleSelectors = append(rule.ClusterRoleSelectors, selector)
	}
	return rule
}

func (r *reader) ref(doc document.Value) rbacv1.RoleRef {
	v := doc.Get("roleRef")
	return rbacv1.RoleRef{APIGroup: v.Get("apiGroup").Text(), Kind: r.text(v.Get("kind")), Name: v.Get("name").Text()}
}

func (r *reader) subjects(doc document.Value) (subjects []rbacv1.Subject) {
	for _, v := range doc.Get("subjects").Items() {
		subjects = append(subjects, rbacv1.Subject{
			Kind: r.text(v.Get("kind")), APIGroup: v.Get("apiGroup").Text(), Name: r.text(v.Get("name")),
			Namespace: r.text(v.Get("namespace")),
		})
	}
	return subjects
}
