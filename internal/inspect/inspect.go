// Package inspect checks files offline. It tells each by its content, and hands
// it to the package that knows the kind.
package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/charset"
	"github.com/kubejoin/kubejoin/internal/document"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/installer"
	"github.com/kubejoin/kubejoin/internal/kubeadm"
	"github.com/kubejoin/kubejoin/internal/quote"
)

// Kinds lists what Check reads.
const Kinds = "kubeadm v1beta3 or v1beta4 documents, or the kubeadm-config ConfigMap; a KubeKey Cluster, Config or Inventory; " +
	"a Cluster API Cluster or KubeadmControlPlane; a kubespray inventory or vars file; RBAC manifests; " +
	"a kubeadm join command, cloud-init, Ignition or a bootstrap Secret"

// Result is the outcome of Check.
type Result struct {
	Report kubejoin.Report
	// Checked names what was checked. It is empty when no check could run.
	Checked []string
}

type inspection struct {
	findings.List
	checked []string
	files   []*document.File
	objects []document.Value
	models  []*installer.Model
	spray   kubespray
	known   int
}

// Check checks the inputs together, since one cluster may span several files.
// groups are those of the bootstrap token, for RBAC.
func Check(ctx context.Context, inputs []Input, groups []string) (Result, error) {
	x := &inspection{}
	for _, in := range inputs {
		if err := cmp.Or(ctx.Err(), x.read(in)); err != nil {
			return Result{}, err
		}
	}
	if x.known == 0 {
		return Result{}, errors.New("found no file of a known kind; the kinds are: " + Kinds)
	}
	models := slices.Concat(x.models, installer.KubeKey3(x.objects), installer.KubeKey4(x.objects), installer.ClusterAPI(x.objects), x.spray.models())
	if err := x.err(); err != nil {
		return Result{}, err
	}
	networks := 0
	for _, m := range models {
		if x.Include(m.Check()); m.Checked() {
			networks++
		}
	}
	if networks > 0 {
		x.checked = append(x.checked, fmt.Sprintf("the network of %d cluster(s)", networks))
	}
	if err := cmp.Or(x.checkRBAC(ctx, groups), x.err()); err != nil {
		return Result{}, err
	}
	if len(x.checked) == 0 && x.Report().Complete() {
		x.Skip("network/installer", "the input holds no cluster's ranges; for Cluster API, add the file with the Cluster")
	}
	return Result{x.Report(), x.checked}, nil
}

func (x *inspection) err() error {
	for _, file := range x.files {
		if err := file.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (x *inspection) read(in Input) error {
	text := charset.Decode(in.Data)
	if installer.IsINIInventory(text) && !strings.Contains(text, "apiVersion") {
		file := &document.File{Name: in.Name}
		x.files, x.known = append(x.files, file), x.known+1
		x.spray.addINI(file, text)
		return file.Err()
	}
	file, syntaxErr := document.Parse(in.Name, in.Data)
	known, carriesJoin := false, true
	if syntaxErr == nil {
		var err error
		if known, carriesJoin, err = x.readDocuments(in, file); err != nil {
			return err
		}
	}
	if carriesJoin {
		found, err := x.readJoin(in)
		if err != nil && (known || !in.Found || isYAML(in.Name)) {
			return err
		}
		known = known || found
	}
	switch {
	case known:
		x.known++
	case syntaxErr != nil && (!in.Found || isYAML(in.Name) || varsOwner(in.Name).name != "" && filepath.Ext(in.Name) == ""):
		return syntaxErr
	case !in.Found && strings.TrimSpace(text) == "":
		return fmt.Errorf("%s: it is empty; the kinds of file that are read: %s", quote.Text(in.Name), Kinds)
	case !in.Found:
		return fmt.Errorf("%s: unknown kind of file; the kinds that are read: %s", quote.Text(in.Name), Kinds)
	}
	return nil
}

func (x *inspection) readDocuments(in Input, file *document.File) (known, carriesJoin bool, err error) {
	x.files = append(x.files, file)
	objects := document.Objects(file.Documents)
	if x.spray.add(in, file, &x.List) {
		return true, false, file.Err()
	}
	models, err := installer.Kubeadm(objects)
	x.models, known = append(x.models, models...), len(models) > 0
	for _, doc := range objects {
		switch group, _, kind := doc.Type(); {
		case group == kubeadm.Group && kind == "JoinConfiguration", kind == "Secret":
			carriesJoin = true
		case group == rbacv1.GroupName && slices.Contains([]string{"Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"}, kind), installer.Reads(group, kind):
			known, x.objects = true, append(x.objects, doc)
		}
	}
	return known, carriesJoin || !known, cmp.Or(err, file.Err())
}

func (x *inspection) readJoin(in Input) (found bool, err error) {
	params, report, err := ParseJoin(in, nil)
	if errors.Is(err, joinconfig.ErrNoJoin) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	x.Include(report)
	if params.Endpoint != "" || params.DiscoveryFile != "" || len(params.Pins) > 0 || !params.BootstrapToken().IsZero() {
		x.checked = append(x.checked, "the join parameters in "+quote.Printable(in.Name))
	}
	return true, nil
}
