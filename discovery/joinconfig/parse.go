package joinconfig

import (
	"context"
	"errors"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/text/budget"
)

// ErrNoJoin means that the input is none of the forms that [Parse] reads, or
// describes no join.
var ErrNoJoin = errors.New("found no kubeadm join command or JoinConfiguration, by itself or in cloud-init, Ignition " +
	"or a bootstrap Secret")

// Parse reads join parameters, telling their form by the content. Any form may
// be gzipped or in base64.
//
// The report names damage with its position. What can be read as it was meant
// is; a parameter that is malformed or still a template stays zero. Of several
// commands the last is returned, which is the worker's in the output of kubeadm
// init. The error is for input that cannot be read at all, or is past a limit.
//
// What cannot be read never weakens trust: InsecureSkipPinning is set only by a
// value that is true, and never beside a pin that is malformed or a template.
func Parse(data []byte) (Params, kubejoin.Report, error) {
	if len(data) == 0 {
		return Params{}, kubejoin.Report{}, ErrNoJoin
	}
	return ParseFile(context.Background(), "", data, nil)
}

// ParseFile is [Parse] for the content of a named file, with arguments of kubeadm join laid
// over it: pins are added and all else is replaced. Positions and errors have the file's name.
//
// args are words as a shell splits them, and may begin with "kubeadm join". With nil data,
// ParseFile reads the arguments alone.
func ParseFile(ctx context.Context, name string, data []byte, args []string) (Params, kubejoin.Report, error) {
	if err := ctx.Err(); err != nil {
		return Params{}, kubejoin.Report{}, err
	}
	w := fromArguments(args)
	if data != nil {
		u, whole := &unwrapper{budget.For(ctx, len(data))}, source{name: name}
		found, err := u.open(data, whole)
		if spent := u.budget.Err(); spent != nil && !errors.Is(err, spent) {
			err = whole.fail(spent)
		}
		if err == nil && len(found) == 0 {
			err = whole.fail(ErrNoJoin)
		}
		if err != nil {
			return Params{}, kubejoin.Report{}, err
		}
		last := lastOf(found)
		last.overlay(w)
		w = last
	}
	params, report := w.params()
	return params, findings.Counted(report), nil
}

// lastOf returns the last join, with the errors of the others.
func lastOf(found []*written) *written {
	last := found[len(found)-1]
	for _, other := range found[:len(found)-1] {
		_, report := other.params()
		for _, f := range report.Findings {
			if f.Severity == kubejoin.Error && f.Code != kubejoin.CodeJoinParamsIncomplete {
				last.Include(kubejoin.Report{Findings: []kubejoin.Finding{f}})
			}
		}
		if other.token.text != last.token.text || other.endpoint.text != last.endpoint.text {
			last.Skip("join/other", "%s describes another join; the one at %s was taken", other.at, last.at)
		}
	}
	return last
}
