package installer

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/check/internal/reader"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/kube/release"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// An ObjectReader is the reader of an installer whose files are Kubernetes-style
// objects.
type ObjectReader struct {
	// About names its files.
	About string
	// Group is in every file of the installer's, and reads picks its objects.
	Group string
	Reads func(group, kind string) bool
	// Wants, if set, picks among them by their content.
	Wants func(document.Value) bool
	// Models turns the objects of all files into clusters.
	Models func([]document.Value) []*Model

	objects []document.Value
	// patches are the files that a kustomization lays over others.
	patches map[string]bool
}

// Kinds implements reader.Reader.
func (r *ObjectReader) Kinds() string { return r.About }

// Read implements reader.Reader.
func (r *ObjectReader) Read(_ context.Context, f *reader.File) (bool, error) {
	if strings.HasPrefix(filepath.Base(f.Name), "kustomization.") {
		r.notePatches(f)
	}
	if !f.Mentions(r.Group) || r.Wants != nil && !f.Mentions("kind: Pod", `"Pod"`) {
		return false, nil
	}
	objects := slices.DeleteFunc(f.Select(r.Reads), func(doc document.Value) bool {
		return r.Wants != nil && !r.Wants(doc)
	})
	r.objects = append(r.objects, objects...)
	return len(objects) > 0, nil
}

// Check implements reader.Reader.
func (r *ObjectReader) Check(ctx context.Context, list *findings.List) error {
	whole := slices.DeleteFunc(r.objects, func(doc document.Value) bool {
		isPatch := r.patches[filepath.Clean(doc.FileName())]
		if isPatch {
			list.Skip("kustomize", "%s is a patch; check the output of kustomize build", quote.Text(doc.FileName()))
		}
		return isPatch
	})
	return CheckModels(ctx, r.Models(whole), list)
}

func (r *ObjectReader) notePatches(f *reader.File) {
	if r.patches == nil {
		r.patches = map[string]bool{}
	}
	for _, doc := range f.Documents() {
		for _, item := range slices.Concat(doc.Lenient().Get("patches").Items(),
			doc.Lenient().Get("patchesStrategicMerge").Items()) {
			r.patches[filepath.Join(filepath.Dir(f.Name), cmp.Or(item.Peek(), item.Get("path").Peek()))] = true
		}
	}
}

// CheckModels judges each cluster.
func CheckModels(ctx context.Context, models []*Model, list *findings.List) error {
	for _, m := range models {
		n := m.Network
		if ctx.Err() != nil || !m.Root.Spend(2*(len(n.ControllerManagerArgs)+len(n.APIServerArgs))) {
			break
		}
		if m.Minor() > release.Newest {
			list.Add(cause.UnknownRelease(m.Origin(Version).Subject(), m.Minor()))
		}
		list.Include(m.check())
		if m.knowsCIDRs() {
			list.Saw("network", "the network in %s%s", quote.Printable(m.Root.FileName()), m.defaults())
		}
	}
	return ctx.Err()
}
