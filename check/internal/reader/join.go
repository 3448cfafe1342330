package reader

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Join returns the reader of join parameters, in every form of package joinconfig.
func Join() Reader { return &joins{} }

type joins struct{ findings.List }

func (*joins) Kinds() string {
	return "a kubeadm join command, cloud-init, Ignition or a bootstrap Secret"
}

// mayHoldJoin is false for most files of a folder. Text without a colon may be base64.
func mayHoldJoin(f *File) bool {
	if f.Taken {
		return f.HasCommand && f.Mentions("join") || len(f.Select(func(_, kind string) bool {
			return kind == "JoinConfiguration" || kind == "Secret"
		})) > 0
	}
	gzipped := bytes.HasPrefix(f.Data, []byte{0x1f, 0x8b})
	return !f.Found || gzipped || !f.Mentions(":") ||
		f.Mentions("kubeadm", "write_files", "ignition", "multipart/") ||
		f.Mentions("Secret") && f.Mentions("value", "userData", "userdata")
}

func (j *joins) Read(ctx context.Context, f *File) (bool, error) {
	if len(f.Data) == 0 || !mayHoldJoin(f) {
		return false, nil
	}
	params, report, err := joinconfig.ParseFile(ctx, f.Name, f.Data, nil)
	switch mustParse := f.Taken || !f.Found || IsYAML(f.Name); {
	case errors.Is(err, joinconfig.ErrNoJoin), err != nil && !mustParse && f.Budget.Err() == nil:
		return false, nil
	case err != nil:
		return false, err
	}
	// The observation below takes the place of this one, and names the file.
	report.Checked = slices.DeleteFunc(report.Checked, func(o kubejoin.Observation) bool { return o.Check == "join" })
	j.Include(report)
	if params.Endpoint != "" || params.DiscoveryFile != "" || len(params.Pins) > 0 || !params.BootstrapToken().IsZero() {
		j.Saw("join", "the join parameters in %s", quote.Printable(f.Name))
	}
	return true, nil
}

func (j *joins) Check(_ context.Context, list *findings.List) error {
	list.Include(j.Report())
	return nil
}
