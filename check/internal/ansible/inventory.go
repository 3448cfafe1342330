// Package ansible reads inventories, and resolves literal variables in Ansible's
// order of precedence.
package ansible

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin/internal/text/document"
)

// Vars are variables by name.
type Vars map[string]document.Value

// Add copies the entries of a map. Later ones win.
func (v *Vars) Add(from document.Value) {
	for _, e := range from.Entries() {
		v.set(e.Key, e.Value)
	}
}

func (v *Vars) set(name string, value document.Value) {
	if *v == nil {
		*v = Vars{}
	}
	(*v)[name] = value
}

// Host is a machine of the inventory.
type Host struct {
	Name string
	// At is where it is first mentioned.
	At document.Value
	// Files are its host_vars.
	Files Vars

	inline Vars
	groups []*Group
}

// Group is a group of the inventory.
type Group struct {
	// Files are its group_vars.
	Files Vars

	name              string
	number            int
	declared          bool
	inline            Vars
	hosts             []*Host
	parents, children []*Group
}

// Inventory is a set of hosts, groups and variables. The zero value is empty.
type Inventory struct {
	// Extra outranks every other variable, as -e does.
	Extra Vars

	hosts    map[string]*Host
	groups   map[string]*Group
	lineages map[string][]*Group
}

// Group returns a group, which it makes if need be.
func (inv *Inventory) Group(name string) *Group {
	if inv.groups == nil {
		inv.groups = map[string]*Group{}
	}
	if inv.groups[name] == nil {
		inv.groups[name] = &Group{name: name, number: len(inv.groups)}
	}
	return inv.groups[name]
}

// Has reports whether the inventory declares a group, even an empty one.
func (inv *Inventory) Has(name string) bool {
	return inv.groups[name] != nil && inv.groups[name].declared
}

func (inv *Inventory) declare(name string) *Group {
	inv.Group(name).declared = true
	return inv.Group(name)
}

// Host returns a host, or nil.
func (inv *Inventory) Host(name string) *Host { return inv.hosts[name] }

// Adopt makes child a member of parent.
func (inv *Inventory) Adopt(parent, child string) {
	p, c := inv.Group(parent), inv.Group(child)
	p.children, c.parents = append(p.children, c), append(c.parents, p)
}

// Fill puts the members of other groups into a group, as group_by does. Unlike
// Adopt, it changes no group's depth.
func (inv *Inventory) Fill(name string, from ...string) {
	group := inv.Group(name)
	for _, other := range from {
		for _, host := range inv.Members(other) {
			host.groups, group.hosts = append(host.groups, group), append(group.hosts, host)
		}
	}
}

// priority counts only where the inventory itself sets it.
func (g *Group) priority() int {
	if n, err := strconv.Atoi(g.inline["ansible_group_priority"].Peek()); err == nil {
		return n
	}
	return 1
}

var hostRange = regexp.MustCompile(`\[(?:(\d{1,9}):(\d{1,9})|([a-zA-Z]):([a-zA-Z]))(?::(\d{1,9}))?\]`)

// add puts the hosts of a pattern, such as node[01:20], into a group.
func (inv *Inventory) add(group *Group, pattern string, at document.Value, vars Vars) {
	if len(pattern) > 512 {
		at.Fail("has a host name of more than 512 characters")
		return
	}
	if m := hostRange.FindStringSubmatchIndex(pattern); m != nil {
		part := hostRange.FindStringSubmatch(pattern)
		from, _ := strconv.Atoi(part[1])
		to, _ := strconv.Atoi(part[2])
		step, _ := strconv.Atoi(part[5])
		format := "%0" + strconv.Itoa(len(part[1])) + "d"
		if part[3] != "" {
			from, to, format = int(part[3][0]), int(part[4][0]), "%c"
		}
		if from > to {
			at.Fail("has a host range that runs backwards")
		}
		for i := from; i <= to && at.Err() == nil; i += max(step, 1) {
			inv.add(group, pattern[:m[0]]+fmt.Sprintf(format, i)+pattern[m[1]:], at, vars)
		}
		return
	}
	if !at.Spend(2 + len(vars)) {
		return
	}
	if strings.Count(pattern, ":") == 1 { // host:port
		pattern, _, _ = strings.Cut(pattern, ":")
	}
	if inv.hosts == nil {
		inv.hosts = map[string]*Host{}
	}
	host := inv.hosts[pattern]
	if host == nil {
		host = &Host{Name: pattern, At: at}
		inv.hosts[pattern] = host
	}
	for name := range maps.Keys(vars) {
		host.inline.set(name, vars[name])
	}
	host.groups, group.hosts = append(host.groups, group), append(group.hosts, host)
}

// Members returns the hosts of a group and of its descendants, in order.
func (inv *Inventory) Members(name string) (hosts []*Host) {
	seenHost, seenGroup := map[*Host]bool{}, map[*Group]bool{}
	for queue := []*Group{inv.Group(name)}; len(queue) > 0; queue = queue[1:] {
		if group := queue[0]; !seenGroup[group] {
			seenGroup[group], queue = true, append(queue, group.children...)
			for _, host := range group.hosts {
				if !seenHost[host] {
					seenHost[host], hosts = true, append(hosts, host)
				}
			}
		}
	}
	return hosts
}

// Unlike leaves out each host that has the groups of an earlier one, unless either has
// variables of its own that are not ignored.
func (inv *Inventory) Unlike(hosts []*Host, ignored func(name string) bool) (unlike []*Host) {
	seen := map[string]bool{}
	for _, host := range hosts {
		key := host.groupKey()
		for _, vars := range []Vars{host.Files, host.inline} {
			for name := range vars {
				if !ignored(name) {
					key = "\xff" + host.Name
				}
			}
		}
		if !seen[key] {
			seen[key], unlike = true, append(unlike, host)
		}
	}
	return unlike
}

func (h *Host) groupKey() string {
	var key []byte
	for _, group := range h.groups {
		key = binary.AppendUvarint(key, uint64(group.number))
	}
	return string(key)
}

// StandIn returns a host that is in no list and belongs to the given groups.
func (inv *Inventory) StandIn(groups ...string) *Host {
	host := &Host{}
	for _, name := range groups {
		host.groups = append(host.groups, inv.Group(name))
	}
	return host
}

// Var returns a host's variable. Call it only once the groups are complete.
func (inv *Inventory) Var(host *Host, name string) (document.Value, bool) {
	for _, vars := range []Vars{inv.Extra, host.Files, host.inline} {
		if v, ok := vars[name]; ok {
			return v, true
		}
	}
	if host.Name != "" && host.At.Err() != nil {
		return document.Value{}, false
	}
	lineage := inv.lineage(host)
	host.At.Spend((len(lineage) + len(host.groups)) / 32)
	for _, group := range lineage {
		if v, ok := group.Files[name]; ok {
			return v, true
		}
	}
	for _, group := range lineage {
		if v, ok := group.inline[name]; ok {
			return v, true
		}
	}
	return document.Value{}, false
}

// lineage returns a host's groups that have variables, strongest first: the
// deepest, then by priority, then the last by name.
func (inv *Inventory) lineage(host *Host) []*Group {
	key := host.groupKey()
	if known, ok := inv.lineages[key]; ok {
		return known
	}
	depths := map[*Group]int{inv.Group("all"): 0}
	var depth func(g *Group, level int) int
	depth = func(g *Group, level int) int {
		if _, seen := depths[g]; !seen && level < document.MaxDepth {
			depths[g] = 1
			host.At.Spend(3 + len(g.parents)/16)
			for _, parent := range g.parents {
				depths[g] = max(depths[g], depth(parent, level+1)+1)
			}
		}
		return depths[g]
	}
	for _, group := range host.groups {
		depth(group, 0)
	}
	lineage := slices.DeleteFunc(slices.Collect(maps.Keys(depths)), func(g *Group) bool {
		return len(g.Files)+len(g.inline) == 0
	})
	slices.SortFunc(lineage, func(a, b *Group) int {
		return cmp.Or(cmp.Compare(depths[b], depths[a]), cmp.Compare(b.priority(), a.priority()), cmp.Compare(b.name, a.name))
	})
	if inv.lineages == nil {
		inv.lineages = map[string][]*Group{}
	}
	inv.lineages[key] = lineage
	return lineage
}
