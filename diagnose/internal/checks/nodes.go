package checks

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// stuckNodes lists the nodes of a whole cluster that do not work, by their causes.
func stuckNodes(s *snapshot.Snapshot) (o outcome) {
	groups := nodeGroups{}
	exists := map[string]bool{}
	for _, n := range s.Admin.Nodes.Value {
		exists[n.Name] = true
		if f, isWrong := conditionOf(n, false); isWrong && s.Now.Sub(n.Created) > startUp {
			groups.add(f, string(n.Pressure), n.Name)
		}
	}
	for _, p := range s.Admin.Troubled {
		if c, isFailing := troubleOf(p); isFailing && p.System && isVital(p.Name) {
			f := c.At("", "its container %s is in %s", quote.Text(p.Container), quote.Text(p.Waiting))
			groups.add(f, p.Container+" "+p.Waiting, p.Node)
		}
	}
	requests := map[string][]snapshot.Request{}
	for _, r := range s.Requests.Value.Items {
		if r.Node != "" && !exists[r.Node] && s.Admin.Nodes.OK() {
			requests[r.Node] = append(requests[r.Node], r)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if f, isStuck := stuckRequestOf(s.Now, requests[name]); isStuck {
			groups.add(f, "", name)
		}
	}
	return found(groups.warnings()...)
}

// nodeGroups holds nodes by what is wrong with them. A group has the finding of its first node.
type nodeGroups map[string]*nodeGroup

type nodeGroup struct {
	finding
	names []string
}

// add puts a node into the group of its cause. detail tells apart the groups of one cause.
func (g nodeGroups) add(f finding, detail, node string) {
	key := fmt.Sprint(f.Code, " ", f.ID, " ", detail)
	if g[key] == nil {
		g[key] = &nodeGroup{finding: f}
	}
	g[key].names = append(g[key].names, quote.Text(node))
}

func (g nodeGroups) warnings() (all []finding) {
	for _, key := range slices.Sorted(maps.Keys(g)) {
		f := g[key].finding
		f.Severity, f.Subject = kubejoin.Warning, nameNodes(g[key].names)
		all = append(all, f)
	}
	return all
}

func nameNodes(names []string) string {
	const few = 3
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	switch {
	case len(names) > few:
		return fmt.Sprintf("%d nodes, such as %s", len(names), quote.List(names[:few]))
	case len(names) > 1:
		return fmt.Sprintf("%d nodes: %s", len(names), quote.List(names))
	}
	return "node " + names[0]
}
