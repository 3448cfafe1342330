package inspect

import (
	"context"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubejoin/kubejoin/internal/manifest"
	"github.com/kubejoin/kubejoin/rbac"
)

// checkRBAC takes all RBAC objects of the input as one cluster's.
func (x *inspection) checkRBAC(ctx context.Context, groups []string) error {
	objects, templates := manifest.RBAC(x.objects)
	if err := x.err(); len(objects) == 0 || err != nil {
		return err
	}
	policy := rbac.PolicyOf(objects...)
	if (len(x.checked) > 0 || !x.Report().Complete()) && !concernsJoin(policy) {
		x.Skip("rbac", "the RBAC objects name no anonymous or bootstrap identity, so they were taken for an add-on's")
		return nil
	}
	report, err := rbac.Check(ctx, rbac.Offline(policy), rbac.WorkerJoin(groups...)...)
	if err != nil {
		return err
	}
	if len(templates) > 0 { // a template may grant what seems to be missing
		x.Skip("rbac/template", "%s is still a template (one of %d), so only excess rights were checked", templates[0].Subject(), len(templates))
		if report, err = rbac.Check(ctx, rbac.Offline(policy), rbac.Limits(groups...)...); err != nil {
			return err
		}
	}
	x.Include(report)
	x.checked = append(x.checked, "RBAC")
	return nil
}

func concernsJoin(policy rbac.Policy) bool {
	joins := func(s rbacv1.Subject) bool {
		return strings.HasPrefix(s.Name, "system:bootstrap") || s.Name == "system:anonymous" || s.Name == "system:unauthenticated"
	}
	return slices.ContainsFunc(policy.RoleBindings, func(b rbacv1.RoleBinding) bool { return slices.ContainsFunc(b.Subjects, joins) }) ||
		slices.ContainsFunc(policy.ClusterRoleBindings, func(b rbacv1.ClusterRoleBinding) bool { return slices.ContainsFunc(b.Subjects, joins) })
}
