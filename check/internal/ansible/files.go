package ansible

import (
	"path/filepath"
	"slices"
	"strings"
)

// The folders of variables beside an inventory.
const (
	GroupVars = "group_vars"
	HostVars  = "host_vars"
)

// An Owner is the group or host that a file of variables belongs to.
type Owner struct {
	// Dir holds the inventory, and Kind is GroupVars or HostVars.
	Dir, Kind, Name string
}

// A VarsFile is a path under group_vars or host_vars.
type VarsFile struct {
	Owner
	// Rank orders the places of one owner. Ansible reads only the first that exists.
	Rank int
	// Ignored says that Ansible does not read a file of this name.
	Ignored bool
}

// VarsFileAt returns the zero value for a path that is in neither folder.
func VarsFileAt(name string) (f VarsFile) {
	endings := []string{"", ".yml", ".yaml", ".json"}
	parts := strings.Split(filepath.ToSlash(filepath.Clean(name)), "/")
	i := len(parts) - 2
	for i >= 0 && parts[i] != GroupVars && parts[i] != HostVars {
		i--
	}
	if i < 0 {
		return f
	}
	f.Owner = Owner{filepath.Clean(filepath.FromSlash(strings.Join(parts[:i], "/"))), parts[i], parts[i+1]}
	f.Rank = max(slices.Index(endings, filepath.Ext(f.Name)), 0)
	if f.Rank > 0 {
		f.Name = strings.TrimSuffix(f.Name, endings[f.Rank])
	}
	for depth, part := range parts[i+2:] {
		ending := slices.Index(endings, filepath.Ext(part))
		isFolder := i+2+depth < len(parts)-1
		f.Ignored = f.Ignored || ending < 0 || isFolder && ending > 0 || part[0] == '.' || strings.HasSuffix(part, "~")
	}
	return f
}
