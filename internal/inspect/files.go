package inspect

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/internal/charset"
	"github.com/kubejoin/kubejoin/internal/quote"
)

// Limits on one run, beside those on one file.
const (
	maxFiles = 20_000
	maxBytes = 4 * charset.MaxSize
)

// Input is one file.
type Input struct {
	Name string
	Data []byte
	// Found says that it was met in a folder, where files of unknown kinds are
	// passed over.
	Found bool
}

// Stdin is the name of standard input in findings.
const Stdin = "(standard input)"

// Read returns a named file, or standard input for "-".
func Read(name string, stdin io.Reader) (in Input, err error) {
	if in.Name = name; name == "-" {
		in.Name = Stdin
		in.Data, err = charset.ReadAll(stdin)
	} else {
		in.Data, err = charset.ReadFile(name)
	}
	if pathErr := new(*fs.PathError); errors.As(err, pathErr) {
		err = (*pathErr).Err
	}
	if err != nil {
		return in, fmt.Errorf("%s: %w", quote.Text(in.Name), err)
	}
	return in, nil
}

// Gather reads files, folders and standard input. An inventory brings the
// group_vars and host_vars beside it, as it does in Ansible.
func Gather(names []string, stdin io.Reader) ([]Input, error) {
	g := &gatherer{seen: map[string]bool{}, stdin: stdin}
	for _, name := range names {
		if info, err := os.Stat(name); name != "-" && err == nil && info.IsDir() {
			if err := g.folder(name); err != nil {
				return nil, err
			}
		} else if err := g.file(name, false); err != nil {
			return nil, err
		}
	}
	for _, in := range slices.Clone(g.inputs) {
		if in.Found || in.Name == Stdin || !isInventory(in) {
			continue
		}
		for _, vars := range []string{groupVars, hostVars} {
			dir := filepath.Join(filepath.Dir(in.Name), vars)
			if info, err := os.Stat(dir); err == nil && info.IsDir() {
				if err := g.folder(dir); err != nil {
					return nil, err
				}
			}
		}
	}
	return g.inputs, nil
}

type gatherer struct {
	inputs       []Input
	seen         map[string]bool
	files, bytes int
	stdin        io.Reader
}

func (g *gatherer) file(name string, found bool) error {
	if g.seen[filepath.Clean(name)] {
		return nil
	}
	g.seen[filepath.Clean(name)] = true
	in, err := Read(name, g.stdin)
	if err != nil {
		return err
	}
	if g.bytes += len(in.Data); g.bytes > maxBytes {
		return fmt.Errorf("%s: the files together are larger than the limit of %d MiB", quote.Text(name), maxBytes>>20)
	}
	in.Found = found
	g.inputs = append(g.inputs, in)
	return nil
}

// folder follows links to files, and those to the folders of an inventory.
func (g *gatherer) folder(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return quote.Error(err)
	}
	for _, entry := range entries {
		if g.files++; g.files > maxFiles {
			return fmt.Errorf("%s: there are more than the limit of %d files", quote.Text(dir), maxFiles)
		}
		base, name := entry.Name(), filepath.Join(dir, entry.Name())
		info, err := os.Stat(name)
		switch {
		case strings.HasPrefix(base, ".") || strings.HasSuffix(base, "~") || slices.Contains([]string{".bak", ".orig", ".retry"}, filepath.Ext(base)):
			err = nil
		case err != nil:
			if err = quote.Error(err); !isYAML(name) {
				err = nil
			}
		case info.IsDir():
			if entry.IsDir() || base == groupVars || base == hostVars {
				err = g.folder(name)
			}
		case info.Mode().IsRegular() && (info.Size() <= charset.MaxSize/4 || isYAML(name)):
			err = g.file(name, true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isYAML reports whether a file in a folder is expected to parse. What it
// holds is still told by its content.
func isYAML(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}
