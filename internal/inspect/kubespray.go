package inspect

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/internal/ansible"
	"github.com/kubejoin/kubejoin/internal/charset"
	"github.com/kubejoin/kubejoin/internal/document"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/installer"
)

const (
	groupVars = "group_vars"
	hostVars  = "host_vars"
)

// An owner is the group or host that a file of variables belongs to.
type owner struct {
	dir, kind, name string
}

func varsOwner(name string) owner {
	parts := strings.Split(filepath.ToSlash(filepath.Clean(name)), "/")
	for i := len(parts) - 2; i >= 0; i-- {
		if parts[i] == groupVars || parts[i] == hostVars {
			o := owner{filepath.Clean(filepath.FromSlash(strings.Join(parts[:i], "/"))), parts[i], parts[i+1]}
			if i+2 == len(parts) && isYAML(name) {
				o.name = strings.TrimSuffix(o.name, filepath.Ext(o.name))
			}
			return o
		}
	}
	return owner{}
}

func isInventory(in Input) bool {
	text := charset.Decode(in.Data)
	if installer.IsINIInventory(text) {
		return true
	}
	if strings.Contains(text, "apiVersion") {
		return false
	}
	file, err := document.Parse(in.Name, in.Data)
	return err == nil && slices.ContainsFunc(file.Documents, installer.IsYAMLInventory)
}

type inventory struct {
	ansible.Inventory
	root document.Value
}

type ownedVars struct {
	owner
	doc document.Value
}

// kubespray collects Ansible's files until all are read.
type kubespray struct {
	inventories []*inventory
	owned       []ownedVars
	loose       []document.Value
	hosts       int
}

func (k *kubespray) addINI(file *document.File, text string) {
	inv := &inventory{root: document.Scalar(file, 1, "", "")}
	inv.AddINI(file, text)
	k.keep(inv)
}

func (k *kubespray) keep(inv *inventory) {
	k.inventories = append(k.inventories, inv)
	if k.hosts += inv.Len(); k.hosts > ansible.MaxHosts {
		inv.root.Fail(fmt.Sprintf("is, with the inventories before it, past the limit of %d hosts", ansible.MaxHosts))
	}
}

// add takes the file if it is an inventory or holds variables.
func (k *kubespray) add(in Input, file *document.File, list *findings.List) (taken bool) {
	o := varsOwner(in.Name)
	for _, doc := range file.Documents {
		_, _, kind := doc.Type()
		switch {
		case o.name != "" && strings.HasPrefix(doc.Peek(), "$ANSIBLE_VAULT"):
			list.Skip("network/vault", "%s is encrypted", doc.Place())
		case o.name != "" && doc.IsMap() && kind == "" && (in.Found || installer.IsVars(doc) || o.kind == hostVars):
			k.owned = append(k.owned, ownedVars{o, doc})
		case installer.IsYAMLInventory(doc):
			inv := &inventory{root: doc}
			if file.Err() == nil {
				inv.AddYAML(doc)
				k.keep(inv)
			}
		case installer.IsVars(doc):
			k.loose = append(k.loose, doc)
		default:
			continue
		}
		taken = true
	}
	return taken
}

// models gives each inventory the variables beside it. Other files of variables
// go with the inventory if there is only one, and else stand alone.
func (k *kubespray) models() (models []*installer.Model) {
	byDir := map[string][]*inventory{}
	for _, inv := range k.inventories {
		dir := filepath.Dir(inv.root.FileName())
		byDir[dir] = append(byDir[dir], inv)
	}
	sole := len(k.inventories) == 1
	for _, vars := range k.owned {
		if len(byDir[vars.dir]) == 0 && sole && k.inventories[0].root.FileName() == Stdin {
			byDir[vars.dir] = k.inventories[:1]
		} else if len(byDir[vars.dir]) == 0 {
			byDir[vars.dir] = []*inventory{{root: vars.doc}}
			k.inventories = append(k.inventories, byDir[vars.dir]...)
		}
		for _, inv := range byDir[vars.dir] {
			if vars.kind == groupVars {
				inv.Group(vars.name).Files.Add(vars.doc)
			} else if host := inv.Host(vars.name); host != nil {
				host.Files.Add(vars.doc)
			}
		}
	}
	sole = len(k.inventories) == 1
	for _, doc := range k.loose {
		inv := &inventory{root: doc}
		if sole {
			inv = k.inventories[0]
		} else {
			k.inventories = append(k.inventories, inv)
		}
		inv.Extra.Add(doc)
	}
	for _, inv := range k.inventories {
		models = append(models, installer.Kubespray(&inv.Inventory, inv.root))
	}
	return models
}
