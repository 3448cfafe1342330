// Package check reads installers' files, join files and RBAC manifests offline,
// and says what would stop the cluster or a join. It is what kubejoin check does.
//
//	report, err := check.FS(ctx, os.DirFS("inventory/mycluster"), check.Options{})
//
// Each file is told by its content, and all are taken together. The report's
// Checked says what could be checked; when it is empty, nothing was. The error is
// for input that cannot be read, is of no known kind, or is past a limit.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/check/internal/installer/clusterapi"
	ofkubeadm "github.com/kubejoin/kubejoin/check/internal/installer/kubeadm"
	"github.com/kubejoin/kubejoin/check/internal/installer/kubekey"
	"github.com/kubejoin/kubejoin/check/internal/installer/kubespray"
	"github.com/kubejoin/kubejoin/check/internal/reader"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/kube/builtinrbac"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/budget"
	"github.com/kubejoin/kubejoin/internal/text/charset"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/intake"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/rbac"
)

// File is the content of a file. Name appears in findings, and tells where the
// file lies in an Ansible inventory.
type File struct {
	Name string
	Data []byte
}

// Options say what the files cannot. The zero value is a kubeadm cluster.
type Options struct {
	// Groups are the bootstrap token's, for RBAC. None means token.NodeGroup.
	Groups []string
	// WithoutKubeadm says that something else than kubeadm joins, so that the RBAC need
	// not let tokens read kubeadm's ConfigMaps or Nodes. Without Groups, the token is
	// then taken to be in the bootstrap groups that the bindings name.
	WithoutKubeadm bool
	// WithoutDiscovery says that nodes are given a kubeconfig, and that there is no cluster-info,
	// as in k0s. The RBAC then need not let it be read or signed. It implies WithoutKubeadm.
	WithoutDiscovery bool
	// Expectations are the caller's own, for RBAC. With WithoutKubeadm they replace ours.
	Expectations []rbac.Expectation
	// Stdin is what [Paths] reads for the name "-".
	Stdin io.Reader
}

// readers lists every reader. The last four look at what the others took.
func (o Options) readers() []reader.Reader {
	return []reader.Reader{
		ofkubeadm.Files(), ofkubeadm.StaticPods(), kubekey.V3(), kubekey.V4(), clusterapi.Reader(), kubespray.Reader(),
		ofkubeadm.Init(), reader.Log(), reader.Join(), reader.RBAC(o.expectations),
	}
}

// expectations gets the bootstrap groups that the bindings name.
func (o Options) expectations(bound []string) []rbac.Expectation {
	groups := o.Groups
	switch {
	case !o.WithoutKubeadm && !o.WithoutDiscovery:
		return append(rbac.WorkerJoin(groups...), o.Expectations...)
	case len(o.Expectations) > 0:
		return o.Expectations
	case len(groups) == 0:
		groups = append(bound, api.BootstrapDefaultGroup)[:max(len(bound), 1)]
	}
	needless := rbac.KubeadmJoin(groups...)
	if o.WithoutDiscovery {
		needless = slices.Concat(needless, rbac.Discovery(), rbac.Signer(rbac.ServiceAccounts))
	}
	return slices.DeleteFunc(rbac.WorkerJoin(groups...), func(e rbac.Expectation) bool {
		return slices.ContainsFunc(needless, func(own rbac.Expectation) bool { return own.Name == e.Name })
	})
}

// Files checks the files. Each must be of a known kind.
func Files(ctx context.Context, files []File, options Options) (kubejoin.Report, error) {
	return options.run(ctx, func(r *run) error {
		for _, f := range files {
			r.budget.Earn(len(f.Data))
			if err := r.offer(&reader.File{Name: f.Name, Data: f.Data}); err != nil {
				return err
			}
		}
		return nil
	})
}

// FS checks a tree of files, and passes over those of unknown kinds.
func FS(ctx context.Context, tree fs.FS, options Options) (kubejoin.Report, error) {
	if tree == nil {
		return kubejoin.Report{}, errors.New("no file system was given")
	}
	return options.run(ctx, func(r *run) error { return newWalker(r, tree).folder(".") })
}

// Paths checks files and folders of this machine. An Ansible inventory brings the
// group_vars and host_vars beside it.
func Paths(ctx context.Context, names []string, options Options) (kubejoin.Report, error) {
	return options.run(ctx, func(r *run) error { return newWalker(r, machineFiles{}).paths(names, options.Stdin) })
}

// maxKept bounds the files that readers take.
const maxKept = 4 * intake.MaxSize

// A run offers files to the readers one at a time, so that only what they take stays in memory.
type run struct {
	ctx     context.Context
	budget  *budget.Budget
	readers []reader.Reader
	taken   []*document.File
	kept    int
	list    findings.List
}

func (o Options) run(ctx context.Context, feed func(*run) error) (kubejoin.Report, error) {
	if err := builtinrbac.CheckGroups(o.Groups); err != nil {
		return kubejoin.Report{}, err
	}
	r := &run{budget: budget.New(0), readers: o.readers()}
	r.ctx = budget.Share(ctx, r.budget)
	if err := feed(r); err != nil {
		return kubejoin.Report{}, err
	}
	if len(r.taken) == 0 && r.list.Report().Complete() {
		return kubejoin.Report{}, errors.New("found no file of a known kind; the kinds are: " + r.kinds())
	}
	list := &r.list
	for _, each := range r.readers {
		if err := cmp.Or(each.Check(r.ctx, list), r.err()); err != nil {
			return kubejoin.Report{}, err
		}
	}
	if report := list.Report(); len(report.Checked) == 0 && report.Complete() && report.Err() == nil {
		list.Skip("network/installer", "the input holds no cluster's CIDRs; for Cluster API, add the file with the Cluster")
	}
	return findings.Counted(list.Report()), nil
}

func (r *run) err() error {
	for _, file := range r.taken {
		if err := file.Err(); err != nil {
			return err
		}
	}
	return cmp.Or(r.budget.Err(), r.ctx.Err())
}

func (r *run) kinds() string {
	var kinds []string
	for _, each := range r.readers {
		kinds = append(kinds, each.Kinds())
	}
	return strings.Join(kinds, "; ")
}

var ofAnsible = regexp.MustCompile(`(\A|/)(group|host)_vars/.*\.ya?ml\z`)

var jinjaElse = regexp.MustCompile(`(?m)^\s*\{%[-+]? *el(se|if)`)

var oldVersion = regexp.MustCompile(`kubeadm\.k8s\.io/v1(alpha\d|beta[12])`)

// passOver records a skip for a file in a folder that cannot be read, if it is a template or of an old API version.
func (r *run) passOver(f *reader.File) bool {
	switch name := quote.Text(f.Name); {
	case !f.Found || r.budget.Err() != nil || r.ctx.Err() != nil:
		return false
	case ofAnsible.MatchString(filepath.ToSlash(f.Name)): // Ansible parses it first, and fills in its templates later
		return false
	case oldVersion.MatchString(f.Text):
		r.list.Skip("api-version", "%s is of %s, and only v1beta3 and v1beta4 are read", name, oldVersion.FindString(f.Text))
	case f.Mentions("{{", "{%", "${"):
		r.list.Skip("template", "%s is a template, and cannot be read as it is", name)
	default:
		return false
	}
	return true
}

func (r *run) offer(f *reader.File) error {
	name := quote.Text(f.Name)
	if len(f.Data) > intake.MaxSize {
		return fmt.Errorf("%s: %w", name, intake.ErrTooLarge)
	}
	if f.IsProse() {
		return nil
	}
	if err := intake.RefuseArchive(f.Data); err != nil && !f.Found {
		return fmt.Errorf("%s: %w", name, err)
	}
	f.Text, f.Budget = charset.Decode(f.Data), r.budget
	if f.Mentions(kubeadm.Group+"/") && jinjaElse.MatchString(f.Text) {
		r.list.Skip("template", "%s has Jinja branches, and it is not known which count", name)
		return nil
	}
	for _, each := range r.readers {
		taken, err := each.Read(r.ctx, f)
		if err != nil && r.passOver(f) {
			return nil
		}
		if err = cmp.Or(err, r.ctx.Err()); err != nil {
			return err
		}
		f.Taken = f.Taken || taken
	}
	if !f.Taken && !f.Found {
		f.Documents() // for the cause, if it is a syntax error
	}
	switch values := f.Values(); {
	case r.budget.Err() != nil:
		return cmp.Or(f.SyntaxError(), values.Err(), fmt.Errorf("%s: %w", name, r.budget.Err()))
	case f.Taken:
		if r.taken, r.kept = append(r.taken, values), r.kept+len(f.Data); r.kept > maxKept {
			return fmt.Errorf("%s: the files together are larger than the limit of %d MiB", name, maxKept>>20)
		}
		return values.Err()
	case f.SyntaxError() != nil && r.passOver(f):
		return nil
	case f.SyntaxError() != nil && (!f.Found || reader.IsYAML(f.Name)):
		return f.SyntaxError()
	case f.Found:
		return nil
	case strings.TrimSpace(f.Text) == "":
		return fmt.Errorf("%s: it is empty; the kinds of file that are read: %s", name, r.kinds())
	}
	return fmt.Errorf("%s: unknown kind of file; the kinds that are read: %s", name, r.kinds())
}
