// Package placeholder recognises values that a template engine has yet to fill.
package placeholder

import (
	"regexp"
	"strings"
)

var pattern = regexp.MustCompile(`\{\{|\{%|#\{|\$[({A-Za-z_@*1-9]|<%|\A<[^<>]+>|:<[^<>]+>\z`)

// In reports whether s holds a Jinja, Go, Ruby, shell or envsubst template, or a
// <placeholder> from a manual.
func In(s string) bool { return strings.ContainsAny(s, "{$<") && pattern.MatchString(s) }
