package check

import (
	"cmp"
	"errors"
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
	"github.com/kubejoin/kubejoin/internal/text/budget"
	"github.com/kubejoin/kubejoin/internal/text/intake"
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
	// links are those to folders that the walk is inside of.
	links []fs.FileInfo
	// folders are all that were read, and linked those among them that a link led to.
	folders, linked []fs.FileInfo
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
		if _, absent := fs.Stat(w.tree, dir); !errors.Is(absent, fs.ErrNotExist) {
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
		f.Data, err = intake.ReadAll(content)
		_ = content.Close()
	}
	if err != nil {
		return quote.FileError(f.Name, err)
	}
	if len(w.links) == 0 || !kubespray.InVarsFolder(f.Name) { // there, links may lead to one file many times
		w.budget.Earn(len(f.Data))
	}
	return w.offer(f)
}

func isBackupOrHidden(base string) bool {
	return strings.HasPrefix(base, ".") || strings.HasSuffix(base, "~") ||
		slices.Contains([]string{".bak", ".orig", ".retry"}, path.Ext(base))
}

// folder follows links. Outside an inventory's variables, it reads no folder twice.
func (w *walker) folder(dir string) error {
	entries, err := fs.ReadDir(w.tree, dir)
	if err != nil {
		return quote.FileError(dir, err)
	}
	if info, err := fs.Stat(w.tree, dir); err == nil {
		w.folders = append(w.folders, info)
	}
	if kubespray.InVarsFolder(dir) { // even with nothing in it, it hides the file of its name from Ansible
		if err := w.offer(&reader.File{Name: path.Join(dir, ".folder"), Found: true}); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		w.files++
		if w.files > maxFiles {
			return fmt.Errorf("%s: there are more than the limit of %d files", quote.Text(dir), maxFiles)
		}
		if isBackupOrHidden(entry.Name()) {
			continue
		}
		if err := w.entry(path.Join(dir, entry.Name()), entry); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) entry(name string, entry fs.DirEntry) error {
	info, err := fs.Stat(w.tree, name)
	holdsVars := kubespray.InVarsFolder(name)
	mustRead := reader.IsYAML(name) || holdsVars
	switch {
	case err != nil && mustRead:
		return quote.FileError(name, err)
	case err != nil:
	case info.IsDir() && !entry.IsDir() && holdsVars:
		return w.link(name, info)
	case info.IsDir() && !holdsVars && w.wasLinked(info, entry):
		return nil
	case entry.IsDir():
		return w.folder(name)
	case info.IsDir():
		w.linked = append(w.linked, info)
		return w.link(name, info)
	case info.Mode().IsRegular() && (info.Size() <= intake.MaxSize/4 || mustRead):
		return w.file(&reader.File{Name: name, Found: true}, w.opener(name))
	case holdsVars:
		return fmt.Errorf("%s: it is no regular file", quote.Text(name))
	}
	w.unknown = append(w.unknown, quote.Text(name))
	return nil
}

// wasLinked reports whether a folder has been read already: through a link or, if this is a link, in any way.
func (w *walker) wasLinked(info fs.FileInfo, entry fs.DirEntry) bool {
	earlier := w.linked
	if !entry.IsDir() {
		earlier = w.folders
	}
	return slices.ContainsFunc(earlier, func(other fs.FileInfo) bool { return os.SameFile(other, info) })
}

func (w *walker) link(name string, target fs.FileInfo) error {
	if slices.ContainsFunc(w.links, func(above fs.FileInfo) bool { return os.SameFile(above, target) }) {
		return fmt.Errorf("%s: the link leads back to a folder that holds it", quote.Text(name))
	}
	if err := w.budget.Spend(budget.Cluster); err != nil {
		return fmt.Errorf("%s: %w", quote.Text(name), err)
	}
	w.links = append(w.links, target)
	defer func() { w.links = w.links[:len(w.links)-1] }()
	return w.folder(name)
}
