package check

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/check/internal/installer/kubespray"
	"github.com/kubejoin/kubejoin/check/internal/reader"
	"github.com/kubejoin/kubejoin/internal/text/charset"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

const maxFiles = 100_000

// machineFiles takes any path of this machine, which os.DirFS does not.
type machineFiles struct{}

func (machineFiles) Open(name string) (fs.File, error)     { return os.Open(name) }
func (machineFiles) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

type walker struct {
	*run
	tree  fs.FS
	seen  map[string]bool
	files int
}

func newWalker(r *run, tree fs.FS) *walker {
	return &walker{run: r, tree: tree, seen: map[string]bool{}}
}

func (w *walker) isFolder(name string) bool {
	info, err := fs.Stat(w.tree, name)
	return err == nil && info.IsDir()
}

func (w *walker) paths(names []string, stdin io.Reader) (err error) {
	var beside []string
	for _, name := range names {
		f := &reader.File{Name: name}
		switch {
		case name == "-" && stdin != nil:
			f.Name = reader.Stdin
			err = w.file(f, func() (io.ReadCloser, error) { return io.NopCloser(stdin), nil })
		case w.isFolder(name):
			err = w.folder(filepath.ToSlash(name))
		default:
			if err = w.file(f, w.opener(name)); err == nil {
				beside = append(beside, kubespray.VarsFolders(f)...)
			}
		}
		if err != nil {
			return err
		}
	}
	for _, dir := range beside {
		if w.isFolder(dir) {
			err = cmp.Or(err, w.folder(filepath.ToSlash(dir)))
		}
	}
	return err
}

func (w *walker) opener(name string) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) { return w.tree.Open(name) }
}

func (w *walker) file(f *reader.File, open func() (io.ReadCloser, error)) error {
	if w.seen[filepath.Clean(f.Name)] {
		return nil
	}
	w.seen[filepath.Clean(f.Name)] = true
	content, err := open()
	if err == nil {
		f.Data, err = charset.ReadAll(content)
		_ = content.Close()
	}
	if err != nil {
		return quote.FileError(f.Name, err)
	}
	return w.offer(f)
}

func isBackupOrHidden(base string) bool {
	return strings.HasPrefix(base, ".") || strings.HasSuffix(base, "~") ||
		slices.Contains([]string{".bak", ".orig", ".retry"}, path.Ext(base))
}

// folder follows links to files, and those to the folders of an inventory.
func (w *walker) folder(dir string) error {
	entries, err := fs.ReadDir(w.tree, dir)
	if err != nil {
		return quote.FileError(dir, err)
	}
	if kubespray.InVarsFolder(dir) { // even with nothing in it, it hides the file of its name from Ansible
		if err := w.offer(&reader.File{Name: path.Join(dir, ".folder"), Found: true}); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		if w.files++; w.files > maxFiles {
			return fmt.Errorf("%s: there are more than the limit of %d files", quote.Text(dir), maxFiles)
		}
		if isBackupOrHidden(entry.Name()) {
			continue
		}
		name := path.Join(dir, entry.Name())
		info, err := fs.Stat(w.tree, name)
		switch {
		case err != nil:
			if err = quote.FileError(name, err); !reader.IsYAML(name) {
				err = nil
			}
		case info.IsDir():
			if entry.IsDir() || kubespray.InVarsFolder(name) {
				err = w.folder(name)
			}
		case info.Mode().IsRegular() && (info.Size() <= charset.MaxSize/4 || reader.IsYAML(name)):
			err = w.file(&reader.File{Name: name, Found: true}, w.opener(name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
