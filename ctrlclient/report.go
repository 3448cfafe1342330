package ctrlclient

import (
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubejoin/kubejoin"
)

// Condition returns a report as a condition, for meta.SetStatusCondition.
//
// With an error it is False. Else it is Unknown if the report has no verdict, as an empty one has
// not, and True if it has. The reason is that of the first error or warning, or else NotChecked
// or NoErrors. The message leaves out times, so the same state gives the same condition.
func Condition(conditionType string, report kubejoin.Report) metav1.Condition {
	const longest = 32 << 10 // the API server's limit on a message
	c := metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: "NoErrors"}
	if report.Err() != nil {
		c.Status = metav1.ConditionFalse
	} else if !report.Conclusive() {
		c.Status, c.Reason, c.Message = metav1.ConditionUnknown, "NotChecked", "nothing was checked"
		if n := len(report.Skipped); n > 0 {
			c.Message = report.Skipped[n-1].Check + ": " + report.Skipped[n-1].Reason
		}
	}
	if inOrder := kubejoin.Merge(report).Findings; len(inOrder) > 0 && inOrder[0].Severity >= kubejoin.Warning {
		first := inOrder[0]
		c.Reason, c.Message = first.Code.Reason(), first.Subject+": "+changing.ReplaceAllString(first.Message, "...")
		c.Message = strings.TrimSpace(c.Message + ". " + first.Fix)
	}
	c.Message = strings.ToValidUTF8(c.Message[:min(len(c.Message), longest)], "")
	return c
}

// changing matches what differs between two looks at one state: times, durations, our own port, and the name of a dry
// run.
var changing = regexp.MustCompile(
	`\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-][\d:]+)?|\b(\d+h)?(\d+m)?\d+(\.\d+)?m?s\b|:\d+->|\bcsr-\w{5}\b`)

func detail(f kubejoin.Finding) string { return strings.TrimSpace(f.Message + ". " + f.Fix) }

// FieldErrors returns a report of dualstack.Check as the errors and the warnings of an
// admission webhook. paths says where the object has each field of dualstack.Network,
// such as podSubnet or serviceSubnet. Any other field is taken to lie under root. A field in
// paths that the check had to skip gets a warning.
func FieldErrors(report kubejoin.Report, root *field.Path, paths map[string]*field.Path) (errs field.ErrorList,
	warnings []string) {
	for _, f := range report.Findings {
		path, isMapped := mappedPath(f.Subject, paths)
		if !isMapped {
			path = root.Child(f.Subject)
		}
		switch f.Severity {
		case kubejoin.Error:
			errs = append(errs, field.Invalid(path, field.OmitValueType{}, detail(f)).WithOrigin(string(f.Code)))
		case kubejoin.Warning:
			warnings = append(warnings, path.String()+": "+f.Message)
		case kubejoin.Info:
		}
	}
	for _, skip := range report.Skipped {
		if path, isMapped := mappedPath(skip.Check, paths); isMapped {
			warnings = append(warnings, path.String()+" was not checked: "+skip.Reason)
		}
	}
	return errs, warnings
}

// mappedPath returns where the object has a field of dualstack.Network, such as hosts[0].nodeIP.
func mappedPath(networkField string, paths map[string]*field.Path) (*field.Path, bool) {
	name := networkField[:strings.IndexAny(networkField+".", ".[")]
	if paths[name] == nil {
		return nil, false
	}
	return field.NewPath(paths[name].String() + networkField[len(name):]), true
}
