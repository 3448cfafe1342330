package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/check/internal/reader"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/kube/builtinrbac"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/budget"
	"github.com/kubejoin/kubejoin/internal/text/charset"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/intake"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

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
	// unknown names the files of a folder that no reader took.
	unknown []string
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
	if len(r.unknown) > 0 {
		list.Skip("files", "these files are of no kind that is read: %s", quote.List(r.unknown))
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
	if err := r.offerWritten(f); err != nil {
		return err
	}
	for _, each := range r.readers {
		taken, err := each.Read(r.ctx, f)
		if err != nil && (r.passOver(f) || f.WritesConfig && strings.HasPrefix(f.Text, "#!")) { // a script is no YAML
			return nil
		}
		if err := cmp.Or(err, r.ctx.Err()); err != nil {
			return err
		}
		f.Taken = f.Taken || taken
	}
	if f.Taken && r.budget.Err() == nil {
		return r.keep(f)
	}
	return r.leave(f)
}

// offerWritten offers the files that a file writes.
func (r *run) offerWritten(f *reader.File) error {
	for _, written := range writtenConfigs(f) {
		f.WritesConfig = true
		if err := r.offer(written); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) keep(f *reader.File) error {
	values := f.Values()
	r.taken, r.kept = append(r.taken, values), r.kept+len(f.Data)
	if r.kept > maxKept {
		return fmt.Errorf("%s: the files together are larger than the limit of %d MiB", quote.Text(f.Name), maxKept>>20)
	}
	return values.Err()
}

var beginsAsKubeadms = regexp.MustCompile(`\A(?:\s|---|#[^!].*\n)*(?:kind:.*\n)?apiVersion: *["']?kubeadm\.k8s\.io/`)

// leave says why no reader took a file. In a folder that is an error only if the file was meant to parse.
func (r *run) leave(f *reader.File) error {
	name := quote.Text(f.Name)
	if !f.Found {
		f.Documents() // for the cause, if it is a syntax error
	}
	mustParse := !f.Found || reader.IsYAML(f.Name) || beginsAsKubeadms.MatchString(f.Text)
	switch {
	case r.budget.Err() != nil:
		return cmp.Or(f.SyntaxError(), f.Values().Err(), fmt.Errorf("%s: %w", name, r.budget.Err()))
	case f.WritesConfig, f.SyntaxError() != nil && r.passOver(f):
		return nil
	case f.SyntaxError() != nil && mustParse:
		return f.SyntaxError()
	case f.Found:
		if len(f.Data) > 0 {
			r.unknown = append(r.unknown, name)
		}
		return nil
	case strings.TrimSpace(f.Text) == "":
		return fmt.Errorf("%s: it is empty; the kinds of file that are read: %s", name, r.kinds())
	}
	return fmt.Errorf("%s: unknown kind of file; the kinds that are read: %s", name, r.kinds())
}
