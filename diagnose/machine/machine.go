// Package machine lets a diagnosis examine the machine that it runs on.
//
//	report, err := diagnose.Run(ctx, diagnose.Config{Join: params, Machine: machine.Local()})
//
// It works out the kubelet that the join would start, and looks at the container
// runtime, the kernel, and what an earlier join left. It changes nothing. It runs
// only the machine's own kubeadm, kubelet, systemctl and journalctl, each with a
// timeout. What cannot be read, such as without root or on another system than
// Linux, is a skip.
//
// The kubelet is asked by giving it the join's flags and configuration, with one
// more flag that is out of range. It lists all that it refuses and exits, before it
// opens any file for writing.
//
// Only this package links gRPC.
package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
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
func Local() diagnose.Machine { return &machine{files: os.DirFS("/")} }

// Installed reports whether kubeadm or a kubelet is on the PATH.
func Installed() bool {
	return slices.ContainsFunc([]string{"kubeadm", "kubelet"}, func(name string) bool {
		_, err := exec.LookPath(name)
		return err == nil
	})
}

type machine struct{ files fs.FS }

// An examination is one look at a machine.
type examination struct {
	host.Query
	ctx   context.Context
	files fs.FS
	facts host.Facts
}

func (*machine) Hostname() string {
	name, _ := os.Hostname()
	return name
}

func (m *machine) Examine(ctx context.Context, q host.Query) *host.Facts {
	if goruntime.GOOS != "linux" {
		return &host.Facts{Unsupported: "only Linux machines can be examined"}
	}
	x := &examination{Query: q, ctx: ctx, files: m.files}
	f := &x.facts
	f.Hostname = m.Hostname()
	var wg sync.WaitGroup
	wg.Go(func() { f.Kubeadm = x.version("kubeadm", "version", "-o", "short") })
	wg.Go(x.readKernel)
	wg.Go(func() {
		state, _ := x.run("", "systemctl", "is-active", "kubelet")
		f.Earlier.Running = strings.TrimSpace(state.Stdout) == "active"
	})
	wg.Go(x.readLeftovers)

	f.Runtime.Candidates = x.listeningSockets()
	f.Unit = x.readUnit(x.kubeadmFlags(m.Hostname()))
	config := x.readSettings()
	kubelet := "kubelet"
	if unit := f.Unit.Value; unit.Program != "" && !unit.Wrapped {
		kubelet = unit.Program
	}
	wg.Go(func() { f.Kubelet = x.version(kubelet, "--version") })
	wg.Go(func() { f.Refusal = x.askKubelet(kubelet, config) })
	wg.Go(x.askRuntime)
	wg.Go(x.readCertificate)
	wg.Go(func() { f.FreeBytes = x.freeBytes(f.Settings.Get("--root-dir", "/var/lib/kubelet")) })
	f.Programs = map[string]bool{}
	for _, name := range slices.Concat(host.Tools(0), host.Tools(math.MaxInt)) {
		_, err := exec.LookPath(name)
		f.Programs[name] = err == nil
	}
	wg.Wait()
	return f
}

// maxOutput bounds what is kept of a program's output or a file.
const maxOutput = 4 << 20

func (x *examination) run(stdin, name string, args ...string) (program.Output, error) {
	ctx, cancel := context.WithTimeout(x.ctx, x.Timeout)
	defer cancel()
	out, err := program.Call{Path: name, Args: args, Stdin: stdin, Env: []string{"LC_ALL=C", "SYSTEMD_PAGER="},
		Limit: maxOutput}.Run(ctx)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = exec.ErrNotFound
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("%s did not finish within %s: %w", name, x.Timeout, err)
	}
	return out, err
}

var versionPattern = regexp.MustCompile(`v\d+\.\d+\.\d+`)

func (x *examination) version(name string, args ...string) fact.Fact[string] {
	out, err := x.run("", name, args...)
	version := versionPattern.FindString(out.Stdout)
	if err == nil && version == "" {
		err = fmt.Errorf("%s printed no version", name)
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
