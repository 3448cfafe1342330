package replay

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// rewrite passes each value of a JSON document through change, the innermost first.
func rewrite(t testing.TB, data []byte, change func(value any) any) []byte {
	var document any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&document))
	data, err := json.Marshal(walk(document, change))
	require.NoError(t, err)
	return data
}

func walk(value any, change func(any) any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			value[key] = walk(inner, change)
		}
	case []any:
		for i, inner := range value {
			value[i] = walk(inner, change)
		}
	}
	return change(value)
}

// linesKey is the only key of an object that stands for a text of several lines.
const linesKey = "lines"

func splitLines(value any) any {
	if text, isText := value.(string); isText && strings.Contains(text, "\n") {
		return map[string]any{linesKey: strings.Split(text, "\n")}
	}
	return value
}

func joinLines(value any) any {
	object, _ := value.(map[string]any)
	list, isText := object[linesKey].([]any)
	if !isText {
		return value
	}
	lines := make([]string, len(list))
	for i, line := range list {
		lines[i], _ = line.(string)
	}
	return strings.Join(lines, "\n")
}
