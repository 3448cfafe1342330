// Package schema checks a document's keys and types as Kubernetes' decoders do,
// without linking the programs whose files they are.
package schema

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/placeholder"
)

// Types gives, for each named type, its fields as "key:type" words. A type is one
// of those names, []T, {}T for a map, or string, bool, int, int64, float,
// duration, time, quantity or any. A key without a type is a string.
type Types map[string]string

// A Flaw is a value that the decoder refuses, or a key that it ignores.
type Flaw struct {
	At document.Value
	// Want says what the value must be. It is empty for an unknown Key.
	Want string
	Key  string
}

// maxFlaws bounds the flaws of each kind in one document.
const maxFlaws = 20

// Check returns the wrong values and the unknown keys. A template passes as any type.
func (t Types) Check(doc document.Value, typeName string) (wrong, unknown []Flaw) {
	t.walk(doc, typeName, func(f Flaw) {
		if f.Want != "" && len(wrong) < maxFlaws {
			wrong = append(wrong, f)
		} else if f.Want == "" && len(unknown) < maxFlaws {
			unknown = append(unknown, f)
		}
	})
	return wrong, unknown
}

func (t Types) walk(v document.Value, typeName string, found func(Flaw)) {
	if !v.Exists() || v.IsTemplate() {
		return
	}
	item, isList := strings.CutPrefix(typeName, "[]")
	value, isMap := strings.CutPrefix(typeName, "{}")
	fields, isStruct := t[typeName]
	switch {
	case isList && !v.IsList():
		found(Flaw{At: v, Want: string(document.List)})
	case isList:
		for _, each := range v.Items() {
			t.walk(each, item, found)
		}
	case (isMap || isStruct) && !v.IsMap():
		found(Flaw{At: v, Want: string(document.Map)})
	case isMap || isStruct:
		for _, e := range v.Entries() {
			if known := cmp.Or(fieldType(fields, e.Key), value); isMap || known != typeName {
				t.walk(e.Value, known, found)
			} else if e.Value.Exists() && !placeholder.In(e.Key) { // a null may be the tail of an unquoted password
				found(Flaw{At: e.Value, Key: e.Key})
			}
		}
	default:
		if want := scalarFlaw(v, typeName); want != "" {
			found(Flaw{At: v, Want: want})
		}
	}
}

func fieldType(fields, key string) string {
	for field := range strings.FieldsSeq(fields) {
		if name, typeName, _ := strings.Cut(field, ":"); name == key {
			return cmp.Or(typeName, "string")
		}
	}
	return ""
}

var quantity = regexp.MustCompile(`\A\s*[-+]?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?\d+)?\s*\z`)

// IsQuantity reports whether a text is such as 100m or 1.5Gi.
func IsQuantity(text string) bool { return quantity.MatchString(text) }

func scalarFlaw(v document.Value, typeName string) (want string) {
	kind := v.Kind()
	ok := true
	switch typeName {
	case "string":
		ok, want = kind == document.String, "a string; put a number, true or false in quotation marks"
	case "bool":
		ok, want = kind == document.Boolean, "true or false, without quotation marks"
	case "int", "int64":
		n, _ := strconv.ParseFloat(v.Peek(), 64)
		fits := typeName == "int64" || n >= math.MinInt32 && n <= math.MaxInt32
		ok, want = kind == document.Integer && fits, "a whole number, without quotation marks"
	case "float":
		ok, want = kind == document.Integer || kind == document.Float, "a number, without quotation marks"
	case "duration":
		_, err := time.ParseDuration(v.Peek())
		ok, want = kind == document.String && err == nil, "a duration such as 5m0s"
	case "time":
		_, err := time.Parse(time.RFC3339, v.Peek())
		ok, want = err == nil, "a time such as 2030-01-02T15:04:05Z"
	case "quantity":
		ok, want = IsQuantity(v.Peek()), "a quantity such as 100Mi"
	}
	if ok {
		return ""
	}
	return want
}
