package document

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubejoin/kubejoin/internal/text/budget"
	"github.com/kubejoin/kubejoin/internal/text/placeholder"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Value is a place in a document, whether or not anything is written there. A
// place that is absent has the line of its nearest ancestor. Everything inside a
// template is that template.
//
// Reading a value as the wrong type gives the zero result and sets [File.Err].
type Value struct {
	file *File
	node *yaml.Node
	path string
	line int
}

// Scalar returns a value that was read from another format than YAML.
func Scalar(file *File, line int, path, text string) Value {
	return Value{file: file, node: &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle,
		Value: text}, path: path, line: line}
}

// Plain is [Scalar] for a boolean or a number.
func Plain(file *File, line int, path, text string) Value {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: text}
	node.Tag = node.ShortTag()
	return Value{file: file, node: node, path: path, line: line}
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// Written reports whether the key is there, even with a null value.
func (v Value) Written() bool { return v.node != nil }

// Exists reports whether there is a value other than null.
func (v Value) Exists() bool { return v.node != nil && v.node.Tag != "!!null" }

// IsMap reports whether the value is a map.
func (v Value) IsMap() bool { return v.node != nil && v.node.Kind == yaml.MappingNode }

// IsList reports whether the value is a list.
func (v Value) IsList() bool { return v.node != nil && v.node.Kind == yaml.SequenceNode }

// IsScalar reports whether the value is a string, number or boolean.
func (v Value) IsScalar() bool { return v.Exists() && v.node.Kind == yaml.ScalarNode }

// IsTemplate reports whether the value is an unrendered template, or encrypted
// by Ansible Vault.
func (v Value) IsTemplate() bool { return v.IsScalar() && placeholder.In(v.node.Value) }

// Path returns the field path, such as spec.hosts[0].name.
func (v Value) Path() string { return quote.Printable(v.path) }

// Place returns "file:line".
func (v Value) Place() string {
	if v.file == nil {
		return ""
	}
	return Place(v.file.Name, v.file.line(v.line))
}

// Subject returns "file:line: path".
func (v Value) Subject() string {
	if v.path == "" {
		return v.Place()
	}
	return v.Place() + ": " + v.Path()
}

// Fail records that the value cannot be used, unless an earlier one could not.
func (v Value) Fail(problem string) {
	if v.file.err != nil {
		return
	}
	err := v.file.errorAt(v.line, "%s %s", cmp.Or(v.Path(), "the document"), problem)
	for f := v.file; f != nil; f = f.outer {
		if f.err == nil {
			f.err = err
		}
	}
}

// Spend draws on the run's budget for work that this value causes, and fails the
// file when that has run out.
func (v Value) Spend(units int) bool {
	if v.file == nil {
		return true
	}
	err := v.file.spend(v.line, units)
	for f := v.file; f != nil && err != nil; f = f.outer {
		f.err = cmp.Or(f.err, err)
	}
	return err == nil
}

// Text returns a scalar as it was written, so that 24 and "24" read alike.
func (v Value) Text() string {
	if !v.Exists() || !v.Spend(len(v.node.Value)/64) {
		return ""
	}
	if !v.IsScalar() {
		v.Fail("must be a single value, not a list or a map")
	}
	return v.node.Value
}

// Or returns Text, or fallback when that is empty.
func (v Value) Or(fallback string) string { return cmp.Or(v.Text(), fallback) }

// Is reports whether the value is the given scalar. It never fails.
func (v Value) Is(text string) bool { return v.Peek() == text }

// Peek returns Text for a scalar and "" for anything else. It never fails.
func (v Value) Peek() string {
	if !v.IsScalar() {
		return ""
	}
	return v.node.Value
}

// Bool reads the booleans of YAML 1.1, quoted or not.
func (v Value) Bool(fallback bool) bool {
	switch strings.ToLower(v.Text()) {
	case "true", "yes", "on", "y", "1":
		return true
	case "false", "no", "off", "n", "0":
		return false
	case "":
		return fallback
	}
	if !v.IsTemplate() {
		v.Fail("must be true or false")
	}
	return fallback
}

// Kind is the JSON type that Kubernetes' YAML reader gives a value.
type Kind string

// The kinds, as a message names them.
const (
	Null    Kind = "null"
	Boolean Kind = "true or false"
	Integer Kind = "a whole number"
	Float   Kind = "a number"
	String  Kind = "a string"
	List    Kind = "a list"
	Map     Kind = "a map"
)

var yaml11Boolean = regexp.MustCompile(`\A(y|Y|yes|Yes|YES|n|N|no|No|NO|on|On|ON|off|Off|OFF)\z`)

// Kind follows YAML 1.1, in which a plain yes or off is a boolean.
func (v Value) Kind() Kind {
	switch {
	case !v.Exists():
		return Null
	case v.IsList():
		return List
	case v.IsMap():
		return Map
	case v.node.Tag == "!!bool", v.node.Style == 0 && yaml11Boolean.MatchString(v.node.Value):
		return Boolean
	case v.node.Tag == "!!int":
		return Integer
	case v.node.Tag == "!!float":
		if n, err := strconv.ParseFloat(v.node.Value, 64); err == nil && n == math.Trunc(n) {
			return Integer
		}
		return Float
	}
	return String
}

// Entry is a key of a map, and its value.
type Entry struct {
	Key   string
	Value Value
}

// Entries returns a map's entries in order, with merge keys applied. Of a
// repeated key the last value counts.
func (v Value) Entries() []Entry {
	if !v.isMapOrEmpty() || !v.Spend(len(v.node.Content)/2) {
		return nil
	}
	var entries []Entry
	index := map[string]int{}
	pairs(v.node, func(key, value *yaml.Node) {
		entry := Entry{key.Value, v.child(key.Value, key, value)}
		if i, seen := index[key.Value]; seen {
			entries[i] = entry
			return
		}
		index[key.Value] = len(entries)
		entries = append(entries, entry)
	})
	return entries
}

// All returns each value of a key that a map may repeat.
func (v Value) All(name string) (values []Value) {
	for i := 0; v.IsMap() && i+1 < len(v.node.Content); i += 2 {
		if key := v.node.Content[i]; key.Value == name {
			values = append(values, v.child(name, key, resolve(v.node.Content[i+1])))
		}
	}
	return values
}

func (v Value) isMapOrEmpty() bool {
	if v.Exists() && !v.IsMap() && !v.IsTemplate() {
		v.Fail("must be a map")
	}
	return v.IsMap()
}

// pairs visits a map's pairs, weakest first.
func pairs(n *yaml.Node, visit func(key, value *yaml.Node)) {
	if n.Kind == yaml.SequenceNode { // the value of a merge key; its first map is the strongest
		for _, item := range slices.Backward(n.Content) {
			pairs(resolve(item), visit)
		}
		return
	}
	for i := 0; i+1 < len(n.Content); i += 2 {
		if n.Content[i].Tag == "!!merge" {
			pairs(resolve(n.Content[i+1]), visit)
		}
	}
	for i := 0; i+1 < len(n.Content); i += 2 {
		if n.Content[i].Tag != "!!merge" {
			visit(resolve(n.Content[i]), resolve(n.Content[i+1]))
		}
	}
}

// maxPath bounds a field path, of which each value holds its own.
const maxPath = 300

func (v Value) child(name string, key, value *yaml.Node) Value {
	if len(name) > 40 || strings.Contains(name, ".") { // a stray secret can be parsed as a key
		name = quote.Text(name)
	}
	if v.path != "" {
		name = v.path + "." + name
	}
	if len(name) > maxPath {
		name = "..." + strings.ToValidUTF8(name[len(name)-maxPath/2:], "")
	}
	child := Value{file: v.file, node: value, path: name, line: v.line}
	if key != nil {
		child.line = key.Line
	}
	return child
}

// Get descends through maps by keys.
func (v Value) Get(keys ...string) Value {
	return v.get(keys, func(a, b string) bool { return a == b })
}

// GetFold is Get for programs that ignore the case of keys.
func (v Value) GetFold(keys ...string) Value { return v.get(keys, strings.EqualFold) }

func (v Value) get(keys []string, equal func(a, b string) bool) Value {
	for _, name := range keys {
		var key, value *yaml.Node
		if v.isMapOrEmpty() && v.Spend(0) {
			visited := 0
			pairs(v.node, func(k, val *yaml.Node) {
				if visited++; equal(k.Value, name) {
					key, value = k, val
				}
			})
			v.Spend(visited / 32)
		} else if v.IsTemplate() {
			value = v.node
		}
		v = v.child(name, key, value)
	}
	return v
}

// Items returns the items of a list. A template is its own only item.
func (v Value) Items() []Value {
	if v.IsTemplate() {
		return []Value{v}
	}
	if !v.IsList() {
		if v.Exists() {
			v.Fail("must be a list")
		}
		return nil
	}
	if !v.Spend(len(v.node.Content) / 2) {
		return nil
	}
	items := make([]Value, len(v.node.Content))
	for i, n := range v.node.Content {
		items[i] = Value{file: v.file, node: resolve(n), path: v.path + "[" + strconv.Itoa(i) + "]", line: n.Line}
	}
	return items
}

// Strings returns the texts of a list's items.
func (v Value) Strings() []string {
	var texts []string
	for _, item := range v.Items() {
		texts = append(texts, item.Text())
	}
	return texts
}

// Type returns the API group, version and kind of a Kubernetes-style object.
func (v Value) Type() (group, version, kind string) {
	if !v.IsMap() {
		return "", "", ""
	}
	group, version, found := strings.Cut(v.Get("apiVersion").Peek(), "/")
	if !found {
		group, version = "", group
	}
	return group, version, v.Get("kind").Peek()
}

// Embedded parses the documents that a string holds. Their lines are those of
// the outer file where the string is a literal block, and else the string's own.
func (v Value) Embedded() ([]Value, error) {
	return v.embed(v.Text(), v.IsScalar() && v.node.Style&yaml.LiteralStyle != 0)
}

// Decoded is Embedded for content that the caller decoded from the string.
func (v Value) Decoded(content string) ([]Value, error) {
	return v.embed(content, false)
}

func (v Value) embed(text string, literal bool) ([]Value, error) {
	f := &File{Name: v.file.Name, offset: v.file.line(v.line), pinned: v.file.pinned || !literal, outer: v.file,
		budget: v.file.budget}
	if err := f.spend(1, budget.Wrapping); err != nil {
		return nil, err
	}
	err := f.parse(text)
	return f.Documents, err
}

// Objects returns the documents, with each List replaced by its items.
func Objects(documents []Value) []Value {
	var objects []Value
	for _, doc := range documents {
		_, _, kind := doc.Type()
		switch {
		case strings.HasSuffix(kind, "List") && doc.Get("items").IsList():
			objects = append(objects, Objects(typedItems(doc, strings.TrimSuffix(kind, "List")))...)
		case doc.IsList() && slices.ContainsFunc(doc.Items(), func(item Value) bool {
			_, _, k := item.Type()
			return k != ""
		}):
			objects = append(objects, Objects(doc.Items())...)
		default:
			objects = append(objects, doc)
		}
	}
	return objects
}

// typedItems gives the items of a RoleList and its like the type that the API
// server leaves out of them.
func typedItems(list Value, kind string) []Value {
	items := list.Get("items").Items()
	scalar := func(s string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: s} }
	defaults := []*yaml.Node{scalar("apiVersion"), scalar(list.Get("apiVersion").Peek()), scalar("kind"), scalar(kind)}
	for i, item := range items {
		if item.IsMap() && kind != "" {
			items[i].node = &yaml.Node{Kind: yaml.MappingNode, Content: slices.Concat(defaults, item.node.Content)}
		}
	}
	return items
}

// Lenient returns the same value, but reading it as the wrong type fails no file.
// It is for a reader that has reported wrong types by itself.
func (v Value) Lenient() Value {
	scratch := *v.file
	scratch.outer, scratch.Documents = nil, nil
	v.file = &scratch
	return v
}

// Err returns [File.Err] of the value's file.
func (v Value) Err() error { return v.file.err }

// Absent returns a place that is not written, with the given path and v's line.
func (v Value) Absent(path string) Value { return Value{file: v.file, path: path, line: v.line} }

// FileName returns the name of the value's file.
func (v Value) FileName() string { return v.file.Name }

// Renamed returns the same value under another path.
func (v Value) Renamed(path string) Value {
	v.path = path
	return v
}

// Overridden returns the values, at any depth, that a later key of the same name in their map replaces by another.
func (v Value) Overridden() (lost []Value) {
	if v.IsList() {
		for _, item := range v.Items() {
			lost = append(lost, item.Overridden()...)
		}
	}
	if !v.IsMap() || !v.Spend(len(v.node.Content)/2) {
		return lost
	}
	last := map[string]Value{}
	for i := 0; i+1 < len(v.node.Content); i += 2 {
		key := v.node.Content[i]
		value := v.child(key.Value, key, resolve(v.node.Content[i+1]))
		earlier, repeats := last[key.Value]
		isSame := earlier.IsScalar() && value.IsScalar() && earlier.Peek() == value.Peek()
		if repeats && earlier.Exists() && !isSame && key.Value != "<<" {
			lost = append(lost, earlier)
		}
		last[key.Value] = value
		if v.node.Content[i+1].Kind != yaml.AliasNode {
			lost = append(lost, value.Overridden()...)
		}
	}
	return lost
}
