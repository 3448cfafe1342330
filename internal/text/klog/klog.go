// Package klog reads the log formats of Kubernetes' components: klog's text, and the JSON of
// --logging-format=json.
package klog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// IsFlagDump reports whether a line is one of those in which a component lists its flags at --v=2. They
// say nothing of what happens.
func IsFlagDump(line string) bool {
	return strings.Contains(line, `] FLAG: --`) || strings.Contains(line, `] "FLAG: --`)
}

// FromJSON returns the line that klog would have written as text for a line of JSON, with a process ID
// of 0. It reports false for anything else.
func FromJSON(line string) (string, bool) {
	var fields map[string]json.RawMessage
	if !strings.HasPrefix(line, `{"ts":`) || json.Unmarshal([]byte(line), &fields) != nil {
		return "", false
	}
	stamp, err := strconv.ParseFloat(string(fields["ts"]), 64)
	if err != nil || fields["msg"] == nil {
		return "", false
	}
	const secondsEnd = 1e11 // releases before 1.20 count seconds, and later ones milliseconds
	if stamp < secondsEnd {
		stamp *= 1000
	}
	level := "E" // only information has a verbosity
	if fields["v"] != nil {
		level = "I"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s%s       0 %s] ", level, time.UnixMicro(int64(stamp*1000)).UTC().Format("0102 15:04:05.000000"),
		path.Base(cmp.Or(plain(fields["caller"]), "a.go:0")))
	text.WriteString(strconv.Quote(strings.TrimSpace(plain(fields["msg"]))))
	if fields["err"] != nil {
		text.WriteString(" err=" + strconv.Quote(plain(fields["err"])))
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains([]string{"ts", "caller", "msg", "v", "err", "errCauses", "errVerbose"}, key) {
			text.WriteString(" " + key + "=" + strconv.Quote(plain(fields[key])))
		}
	}
	return text.String(), true
}

// plain returns a value as klog's text shows it.
func plain(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	var object struct{ Namespace, Name string }
	if json.Unmarshal(value, &object) == nil && object.Name != "" {
		return strings.TrimPrefix(object.Namespace+"/"+object.Name, "/")
	}
	return string(value)
}
