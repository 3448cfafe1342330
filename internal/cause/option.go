package cause

import (
	"context"
	"strings"
)

// An Option is a setting of a diagnosis, as a text refers to it.
type Option string

// The options that texts name.
const (
	WithAdmin     Option = "{admin}"
	WithRehearsal Option = "{rehearse}"
	WithMachine   Option = "{machine}"
	WithCA        Option = "{ca}"
	WithTimeout   Option = "{timeout}"
)

type commandKey struct{}

// InCommand returns a context whose reports name the command's flags, not the library's fields.
func InCommand(ctx context.Context) context.Context {
	return context.WithValue(ctx, commandKey{}, true)
}

// Options returns what puts the caller's own names for the options into a text.
func Options(ctx context.Context) *strings.Replacer {
	if ctx.Value(commandKey{}) != nil {
		return strings.NewReplacer("{admin}", "--kubeconfig", "{rehearse}", "--rehearse", "{machine}", "--machine",
			"{ca}", "--ca-file", "{timeout}", "--request-timeout")
	}
	return strings.NewReplacer("{admin}", "Config.Admin", "{rehearse}", "Config.Rehearse", "{machine}", "Config.Machine",
		"{ca}", "Config.CAData", "{timeout}", "Config.RequestTimeout")
}
