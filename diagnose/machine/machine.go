// Package machine lets a diagnosis examine the machine that it runs on.
//
//	report, err := diagnose.Run(ctx, diagnose.Config{Join: params, Machine: machine.Local()})
//
// Before a join, it asks the installed kubeadm, kubelet, systemd and container runtime what
// they make of it. Afterwards, and with no join in the configuration, it looks at the node as it
// runs. It changes no file, image or unit. What cannot be read is a skip.
//
// docs/machine.md lists all that it runs and reads. Only this package links gRPC.
package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	goruntime "runtime"
	"slices"
	"strings"
	"sync"

	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/internal/conn/program"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Local returns this machine, for diagnose.Config.
func Local() diagnose.Machine {
	sockets := []string{defaultSocket, "unix:///var/run/crio/crio.sock", "unix:///var/run/cri-dockerd.sock"}
	return host.Seal(&machine{os.DirFS("/"), sockets})
}

// Installed reports whether kubeadm or a kubelet is on the PATH.
func Installed() bool {
	return slices.ContainsFunc([]string{"kubeadm", "kubelet"}, func(name string) bool {
		_, err := exec.LookPath(name)
		return err == nil
	})
}

type machine struct {
	files fs.FS
	// sockets are those that kubeadm tries.
	sockets []string
}

// An examination is one look at a machine.
type examination struct {
	host.Query
	ctx   context.Context
	files fs.FS
	facts host.Examination
}

func (*machine) Hostname() string {
	name, _ := os.Hostname()
	return name
}

func (m *machine) Examine(ctx context.Context, q host.Query) *host.Examination {
	if goruntime.GOOS != "linux" {
		return &host.Examination{Facts: host.Facts{Unsupported: "only Linux machines can be examined"}}
	}
	x := &examination{Query: q, ctx: ctx, files: m.files}
	f := &x.facts
	f.Scope, f.Hostname = q.Scope, m.Hostname()
	asksPrograms := q.Scope == host.BeforeJoin || q.Scope == host.AsItRuns
	var wg sync.WaitGroup
	defer wg.Wait()
	if asksPrograms {
		wg.Go(x.askKubeadm)
	}

	f.Runtime.Candidates = slices.DeleteFunc(slices.Clone(m.sockets), func(s string) bool { return x.connect(s) != nil })
	shown := x.show(unitName)[0]
	x.readState(shown)
	f.Unit = x.readUnit(shown, x.kubeadmFlags(f.Hostname))
	config := x.readSettings()
	x.readCredentials()
	if q.Scope == host.Glance {
		return f
	}

	if asksPrograms {
		wg.Go(func() { x.askKubelet(config) })
	}
	for _, read := range []func(){x.readKernel, x.readFolders, x.readJournal, x.askHealth, x.askRuntime} {
		wg.Go(read)
	}
	return f
}

// predicts reports whether the settings are those that a join would write, and not those on disk.
func (x *examination) predicts() bool { return x.Scope == host.BeforeJoin }

// maxOutput bounds what is kept of a program's output or a file.
const maxOutput = 4 << 20

func (x *examination) run(stdin, name string, args ...string) (program.Output, error) {
	limit := max(x.Timeout, host.ProgramTime)
	ctx, cancel := context.WithTimeout(x.ctx, limit)
	defer cancel()
	out, err := program.Call{Path: name, Args: args, Stdin: stdin, Env: []string{"LC_ALL=C", "SYSTEMD_PAGER="},
		Limit: maxOutput}.Run(ctx)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = exec.ErrNotFound
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("%s did not finish within %s: %w", name, limit, err)
	}
	return out, err
}

var versionPattern = regexp.MustCompile(`v\d+\.\d+\.\d+`)

func (x *examination) version(name string, args ...string) fact.Fact[string] {
	out, err := x.run("", name, args...)
	version := versionPattern.FindString(out.Stdout)
	switch said := strings.TrimSpace(out.Stderr); {
	case version != "":
		err = nil
	case err == nil:
		return fact.Without[string]("%s printed no version", quote.Text(name))
	case !errors.Is(err, exec.ErrNotFound) && !errors.Is(err, context.DeadlineExceeded) && x.ctx.Err() == nil:
		return fact.Fact[string]{
			Asked:   true,
			Failure: &fact.Failure{Kind: fact.Refused, Text: quote.Text(cmp.Or(said, err.Error()))},
		}
	}
	return fact.Of(version, err)
}

func relative(name string) string { return cmp.Or(strings.TrimPrefix(path.Clean("/"+name), "/"), ".") }

func (x *examination) stat(name string) (fs.FileInfo, error) { return fs.Stat(x.files, relative(name)) }

// read refuses what is no regular file, which could block, and what is too large.
func (x *examination) read(name string) (string, error) {
	info, err := x.stat(name)
	if err == nil && info.Mode()&fs.ModeCharDevice != 0 { // a link to /dev/null masks a file
		return "", nil
	}
	if err == nil && (!info.Mode().IsRegular() || info.Size() > maxOutput) {
		err = errors.New("it is no regular file, or larger than 4 MiB")
	}
	var data []byte
	if err == nil {
		data, err = fs.ReadFile(x.files, relative(name))
	}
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
