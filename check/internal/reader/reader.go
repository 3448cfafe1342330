// Package reader is the interface behind which package check finds its readers,
// and the two readers that are no installer's: join files and RBAC.
package reader

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/text/budget"
	"github.com/kubejoin/kubejoin/internal/text/document"
)

// Reader reads one family of files. It is offered every file of a run, and then
// checks those that it took, together, since one cluster may span several.
type Reader interface {
	// Kinds names the files that it reads, for a message.
	Kinds() string
	// Read takes what it knows of a file, and keeps nothing else of it.
	Read(context.Context, *File) (taken bool, err error)
	// Check adds its findings and skips, and says with Saw what it checked.
	Check(context.Context, *findings.List) error
}

// Stdin is the name of standard input in findings.
const Stdin = "(standard input)"

// File is one file of a run. It is parsed only if a reader asks.
type File struct {
	Name string
	Data []byte
	// Text is Data as UTF-8.
	Text string
	// Found says that it was met in a folder, where files of unknown kinds are
	// passed over. Taken says that an earlier reader took it.
	Found, Taken bool
	// Inventory is set by the reader that takes it for an Ansible inventory.
	Inventory bool
	// HasCommand is set by the reader that finds kubeadm init in it.
	HasCommand bool
	// WritesConfig says that it is user data or a script that writes a configuration for kubeadm init.
	WritesConfig bool
	Budget       *budget.Budget

	parsed  *document.File
	objects []document.Value
	syntax  error
}

// Mentions reports whether the text holds one of the words. A reader asks this
// first, so that an unrelated file is not parsed.
func (f *File) Mentions(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(f.Text, word) })
}

// IsProse reports whether a file in a folder is a manual or a program's source, whose
// commands are only examples.
func (f *File) IsProse() bool {
	const kinds = ".md .markdown .rst .adoc .html .go .py .js .ts .rb .java .rs .proto .puml .plantuml .svg"
	return f.Found && (slices.Contains(strings.Fields(kinds), strings.ToLower(filepath.Ext(f.Name))) ||
		strings.HasPrefix(strings.ToUpper(filepath.Base(f.Name)), "README"))
}

// Documents returns the file's YAML or JSON documents, or none if it is not valid.
func (f *File) Documents() []document.Value {
	if f.parsed == nil && f.syntax == nil {
		f.parsed, f.syntax = document.ParseWithin(f.Budget, f.Name, f.Text)
		if f.syntax == nil {
			f.objects = document.Objects(f.parsed.Documents)
		}
	}
	if f.syntax != nil {
		return nil
	}
	return f.parsed.Documents
}

// Objects returns the documents, with each List replaced by its items.
func (f *File) Objects() []document.Value {
	f.Documents()
	return f.objects
}

// Select returns the objects of the kinds that wanted picks.
func (f *File) Select(wanted func(group, kind string) bool) (objects []document.Value) {
	for _, doc := range f.Objects() {
		if group, _, kind := doc.Type(); wanted(group, kind) {
			objects = append(objects, doc)
		}
	}
	return objects
}

// SyntaxError says why Documents gave none, if it was called.
func (f *File) SyntaxError() error { return f.syntax }

// Err returns the first value that a reader could not use.
func (f *File) Err() error {
	if f.parsed == nil {
		return nil
	}
	return f.parsed.Err()
}

// Values returns what holds the file's values and their first error, for a
// format that is not YAML too. It lets go of the documents that no reader took.
func (f *File) Values() *document.File {
	if f.parsed == nil {
		f.parsed = document.NewFile(f.Budget, f.Name)
	}
	f.parsed.Documents = nil
	return f.parsed
}

// IsYAML reports whether a file in a folder is expected to parse. What it holds
// is still told by its content.
func IsYAML(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}
