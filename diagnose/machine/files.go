package machine

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// maxOutput bounds what is kept of a program's output or a file.
const maxOutput = 4 << 20

func relative(name string) string { return cmp.Or(strings.TrimPrefix(path.Clean("/"+name), "/"), ".") }

func (x *examination) stat(name string) (fs.FileInfo, error) { return fs.Stat(x.files, relative(name)) }

// isAbsent reports whether a file is known not to be there. One that we may not look for is not.
func (x *examination) isAbsent(name string) bool {
	_, err := x.stat(name)
	return errors.Is(err, fs.ErrNotExist)
}

func (x *examination) exists(name string) bool {
	_, err := x.stat(name)
	return err == nil
}

// willLack reports whether a file will be absent when the kubelet starts. Before a join, what kubeadm
// will write counts as there, by whichever links it is named.
func (x *examination) willLack(name string) bool {
	if !x.isAbsent(name) {
		return false
	}
	written := []string{
		cmp.Or(x.CACertPath, host.CACert), host.ConfigFile, host.FlagsFile, host.BootstrapConf,
		"/var/lib/kubelet/instance-config.yaml",
	}
	target := x.resolve(name)
	return !x.predicts() || !slices.ContainsFunc(written, func(file string) bool {
		return strings.HasPrefix(x.resolve(file)+"/", target+"/") // kubeadm makes the folders too
	})
}

// resolve follows the links in a path, which need not exist.
func (x *examination) resolve(name string) string {
	const mostLinks = 40
	done, rest := "/", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(done, rest[0])
		rest = rest[1:]
		target, err := fs.ReadLink(x.files, relative(next))
		if err != nil || links == mostLinks {
			done = next
			continue
		}
		if path.IsAbs(target) {
			done = "/"
		}
		links, rest = links+1, append(strings.Split(target, "/"), rest...)
	}
	return done
}

// read refuses what is no regular file, which could block, and what is too large.
func (x *examination) read(name string) (string, error) {
	info, err := x.stat(name)
	switch {
	case err != nil:
		return "", quote.FileError(name, err)
	case info.Mode()&fs.ModeCharDevice != 0: // a link to /dev/null masks a file
		return "", nil
	case !info.Mode().IsRegular() || info.Size() > maxOutput:
		return "", quote.FileError(name, errors.New("it is no regular file, or larger than 4 MiB"))
	}
	data, err := fs.ReadFile(x.files, relative(name))
	if err != nil {
		return "", quote.FileError(name, err)
	}
	return string(data), nil
}

// list returns the paths in a folder whose names have the suffix, in order.
func (x *examination) list(dir, suffix string) (names []string) {
	entries, _ := fs.ReadDir(x.files, relative(dir))
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), suffix) {
			names = append(names, path.Join(dir, entry.Name()))
		}
	}
	return names
}

// glob returns the paths that match a pattern, in order.
func (x *examination) glob(pattern string) []string {
	names, _ := fs.Glob(x.files, relative(pattern)) // a malformed pattern matches nothing
	for i, name := range names {
		names[i] = "/" + name
	}
	return names
}
