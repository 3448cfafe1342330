package reader

import (
	"context"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/kube/manifest"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/rbac"
)

// RBAC returns the reader that takes all RBAC objects of the input as one
// cluster's, and checks them against the expectations. Those may depend on the
// bootstrap groups that the bindings name.
func RBAC(expectations func(bound []string) []rbac.Expectation) Reader {
	return &policies{expectations: expectations}
}

type policies struct {
	expectations func(bound []string) []rbac.Expectation
	objects      []document.Value
	// named says that a file of them was named, and not merely met in a folder.
	named bool
}

func (*policies) Kinds() string { return "RBAC manifests" }

func (p *policies) Read(_ context.Context, f *File) (bool, error) {
	if !f.Mentions(rbacv1.GroupName) {
		return false, nil
	}
	objects := f.Select(manifest.IsRBAC)
	p.objects, p.named = append(p.objects, objects...), p.named || !f.Found && len(objects) > 0
	return len(objects) > 0, nil
}

func (p *policies) Check(ctx context.Context, list *findings.List) error {
	objects, templates := manifest.RBAC(p.objects)
	if len(objects) == 0 || slices.ContainsFunc(p.objects, func(doc document.Value) bool { return doc.Err() != nil }) {
		return nil // the run reports a file's error
	}
	policy := rbac.PolicyOf(objects...)
	named := subjects(policy)
	expectations := p.expectations(slices.DeleteFunc(slices.Clone(named), func(name string) bool {
		return !strings.HasPrefix(name, "system:bootstrappers:")
	}))
	if !slices.ContainsFunc(named, concernsJoin) && len(templates) == 0 {
		list.Skip("rbac", "the RBAC objects name no anonymous or bootstrap identity, so they were taken for an add-on's")
		return nil
	}
	isDump := slices.ContainsFunc(policy.ClusterRoleBindings, func(b rbacv1.ClusterRoleBinding) bool {
		return b.Name == "cluster-admin"
	})
	ofInstaller := slices.ContainsFunc(list.Report().Checked,
		func(o kubejoin.Observation) bool { return o.Check == "network" })
	if ofInstaller && !p.named && !isDump {
		list.Skip("rbac",
			"the RBAC objects lie among an installer's files, and kubeadm adds its own; name them to have them checked")
		return nil
	}
	if len(templates) > 0 { // a template may grant what seems to be missing
		list.Skip("rbac/template", "%s is still a template (one of %d), so only excess permissions were checked",
			templates[0].Subject(), len(templates))
		expectations = slices.DeleteFunc(slices.Clone(expectations), func(e rbac.Expectation) bool { return !e.Forbidden })
	}
	report, err := rbac.Check(ctx, rbac.Offline(policy), expectations...)
	report.Checked = nil // the observation below counts the objects
	list.Include(report)
	list.Saw("rbac", "%d RBAC objects", len(objects))
	return err
}

func concernsJoin(subject string) bool {
	return strings.HasPrefix(subject, "system:bootstrap") || subject == "system:anonymous" ||
		subject == "system:unauthenticated"
}

// subjects returns the names in all bindings.
func subjects(policy rbac.Policy) (names []string) {
	add := func(list []rbacv1.Subject) {
		for _, s := range list {
			names = append(names, s.Name)
		}
	}
	for _, b := range policy.RoleBindings {
		add(b.Subjects)
	}
	for _, b := range policy.ClusterRoleBindings {
		add(b.Subjects)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
