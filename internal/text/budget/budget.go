// Package budget bounds the work of reading input, whatever its wrappings,
// aliases and ranges expand to. A run has one budget, which grows only with the
// bytes that it is given.
package budget

import (
	"context"
	"errors"
)

// A unit is about the work of reading one YAML value: a microsecond or two, and
// 200 bytes.
const (
	base         = 400_000
	bytesPerUnit = 2
)

// What other work costs, in units.
const (
	// Host is a machine of an installer's file.
	Host = 8
	// Cluster is one run of the network rules.
	Cluster = 400
	// Finding is the wording of one.
	Finding = 30
	// Wrapping is one layer of gzip, base64, MIME or embedded YAML.
	Wrapping = 40
)

// Text returns the cost of searching so many bytes.
func Text(bytes int) int { return bytes / 8 }

// ErrSpent is the error of every call after the budget has run out.
var ErrSpent = errors.New("the input is past the limit on work for its size: " +
	"it has too many values, or its aliases, ranges or compressed parts expand too far")

// Budget is not safe for concurrent use. The zero value is a fresh one.
type Budget struct {
	spent int
	err   error
}

// Earn adds the allowance for bytes that the user gave, before any decoding.
func (b *Budget) Earn(bytes int) { b.spent -= bytes / bytesPerUnit }

// Spend takes units, or fails.
func (b *Budget) Spend(units int) error {
	if b.spent += units; b.spent > base {
		b.err = ErrSpent
	}
	return b.err
}

// TextLeft returns how many bytes of text could still be paid for.
func (b *Budget) TextLeft() int { return max(base-b.spent, 0) * 8 }

// Err returns ErrSpent once Spend has failed.
func (b *Budget) Err() error { return b.err }

type key struct{}

// Share returns a context whose readers all draw on b. Its owner calls Earn.
func Share(ctx context.Context, b *Budget) context.Context { return context.WithValue(ctx, key{}, b) }

// For returns the shared budget, or else a new one for input of that size.
func For(ctx context.Context, bytes int) *Budget {
	if b, ok := ctx.Value(key{}).(*Budget); ok {
		return b
	}
	return New(bytes)
}

// New returns the budget for input of that size.
func New(bytes int) *Budget {
	b := &Budget{}
	b.Earn(bytes)
	return b
}
