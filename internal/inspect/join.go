package inspect

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/quote"
)

var position = regexp.MustCompile(`\Aline (\d+)(?:, column (\d+))?`)

// ParseJoin is joinconfig.ParseWithArgs with the file's name in each position.
func ParseJoin(in Input, args []string) (joinconfig.Params, kubejoin.Report, error) {
	name := quote.Printable(in.Name)
	placed := func(s string) string {
		m := position.FindStringSubmatch(s)
		switch {
		case m == nil:
			return s
		case m[2] == "":
			return name + ":" + m[1] + s[len(m[0]):]
		}
		return name + ":" + m[1] + ":" + m[2] + s[len(m[0]):]
	}
	params, report, err := joinconfig.ParseWithArgs(in.Data, args)
	if err != nil && position.MatchString(err.Error()) {
		return params, report, errors.New(placed(err.Error()))
	} else if err != nil {
		return params, report, fmt.Errorf("%s: %w", name, err)
	}
	for i, f := range report.Findings {
		report.Findings[i].Subject = placed(f.Subject)
	}
	for i, s := range report.Skipped {
		report.Skipped[i].Reason = placed(s.Reason)
	}
	return params, report, nil
}
