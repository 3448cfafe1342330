package ansible

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/kubejoin/kubejoin/internal/text/document"
)

// AddYAML reads an inventory in YAML.
func (inv *Inventory) AddYAML(doc document.Value) {
	for _, e := range doc.Entries() {
		inv.addGroup(e.Key, e.Value)
	}
}

func (inv *Inventory) addGroup(name string, v document.Value) {
	group := inv.declare(name)
	group.inline.Add(v.Get("vars"))
	if hosts := v.Get("hosts"); hosts.IsScalar() {
		inv.add(group, hosts.Text(), hosts, nil)
	} else {
		for _, e := range hosts.Entries() {
			var vars Vars
			vars.Add(e.Value)
			inv.add(group, e.Key, e.Value, vars)
		}
	}
	for _, e := range v.Get("children").Entries() {
		inv.Adopt(name, e.Key)
		inv.addGroup(e.Key, e.Value)
	}
}

var (
	section = regexp.MustCompile(`\A\[\s*([^:\[\]\s]+)(?::(\w+))?\s*\]\s*(?:[#;].*)?\z`)
	// A word of a host line: quotes and templates may hold spaces.
	iniWord = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\{\{(?:[^{}]|\{[^{}]*\})*\}\}|[^\s\p{Zs}])+`)
)

// AddINI reads an inventory in Ansible's INI dialect, which general INI parsers
// do not: a host line is a name and any number of key=value words. Errors go to
// file.Err.
func (inv *Inventory) AddINI(file *document.File, text string) {
	name, kind := "ungrouped", "hosts"
	number := 0
	for line := range strings.SplitSeq(text, "\n") {
		number++
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || line[0] == ';' || file.Err() != nil {
			continue
		}
		at := document.Scalar(file, number, "the line", "")
		if m := section.FindStringSubmatch(line); m != nil {
			name, kind = m[1], cmp.Or(m[2], "hosts")
			if kind != "hosts" && kind != "vars" && kind != "children" {
				at.Fail("names a section type other than vars or children")
			}
			inv.declare(name)
			continue
		}
		switch {
		case line[0] == '[' && !strings.Contains(line, "]"):
			at.Fail("opens a section and does not close it")
		case kind == "children":
			inv.Adopt(name, strings.Fields(line)[0])
		case kind == "vars":
			key, value, ok := strings.Cut(line, "=")
			if !ok {
				at.Fail("is in a vars section, and is not key=value")
			}
			key = strings.TrimSpace(key)
			inv.Group(name).inline.set(key, literal(file, number, key, value))
		default:
			inv.addHostLine(inv.Group(name), file, number, line)
		}
	}
}

func (inv *Inventory) addHostLine(group *Group, file *document.File, number int, line string) {
	words := iniWord.FindAllString(line, -1)
	at := document.Scalar(file, number, "the line", "")
	var vars Vars
	for _, word := range words[1:] {
		if word[0] == '#' || word[0] == ';' {
			break
		}
		key, value, ok := strings.Cut(word, "=")
		if !ok {
			at.Fail("has a word after the host's name that is not key=value")
		}
		vars.set(key, literal(file, number, key, unquote(value)))
	}
	inv.add(group, unquote(words[0]), at, vars)
}

var pythonLiteral = regexp.MustCompile(`\A(?:(True|False|-?(?:0|[1-9]\d*))|("[^"]*"|'[^']*'|\{[^#]*\}))\s*(?:#.*)?\z`)

// literal reads a value as Ansible does: as a Python literal if it is one, and else as
// text, with any comment. So false is text. A Python dictionary is also a YAML map.
func literal(file *document.File, line int, key, text string) document.Value {
	text = strings.TrimSpace(text)
	if m := pythonLiteral.FindStringSubmatch(text); m != nil && m[1] != "" {
		return document.Plain(file, line, key, m[1])
	} else if m != nil {
		text = unquote(m[2])
	}
	v := document.Scalar(file, line, key, text)
	if strings.HasPrefix(v.Text(), "{") && !v.IsTemplate() && strings.HasSuffix(key, "_args") {
		if docs, err := v.Embedded(); err == nil && len(docs) == 1 {
			return docs[0].Renamed(key)
		}
	}
	return v
}

func unquote(s string) string {
	s = strings.TrimSpace(s)
	if len(s) >= 2 && s[0] == s[len(s)-1] && (s[0] == '"' || s[0] == '\'') {
		return s[1 : len(s)-1]
	}
	return s
}
