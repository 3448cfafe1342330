// Package fact holds the outcome of a look at something, as plain data.
package fact

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/conn/refusal"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// A Fact is a value, unless Failure says why it could not be had. The zero value was not asked for.
type Fact[T any] struct {
	Asked   bool     `json:",omitzero"`
	Value   T        `json:",omitzero"`
	Failure *Failure `json:",omitzero"`
}

// A Kind is a way to fail.
type Kind string

// The kinds. After the last two, something may be broken in a way that was not seen.
const (
	// Absent is an answer: there is no such object, file or program.
	Absent Kind = "absent"
	// Forbidden is for want of a permission, and Rejected for want of credentials that work.
	Forbidden Kind = "forbidden"
	Rejected  Kind = "rejected"
	// Refused is a write that admission or validation does not take.
	Refused Kind = "refused"
	// Unseen is what cannot be looked at from here, or for an earlier failure.
	Unseen   Kind = "unseen"
	TimedOut Kind = "timed out"
	Broken   Kind = "broken"
)

// A Failure says why there is no value.
type Failure struct {
	Kind Kind
	// Text is safe to show.
	Text string
	// Code is set where the failure itself names a cause, and By to a webhook or a policy that refused.
	Code kubejoin.Code `json:",omitzero"`
	By   string        `json:",omitzero"`
}

// Is reports whether a failure, which may be nil, is of a kind.
func (f *Failure) Is(kind Kind) bool { return f != nil && f.Kind == kind }

// Has reports whether a failure, which may be nil, has one of the codes.
func (f *Failure) Has(codes ...kubejoin.Code) bool { return f != nil && slices.Contains(codes, f.Code) }

// Of returns the fact of a call's results.
func Of[T any](value T, err error) Fact[T] { return Fact[T]{true, value, FailureOf(err)} }

// Known returns a fact that was had.
func Known[T any](value T) Fact[T] { return Of(value, nil) }

// Without returns a fact that cannot be had from here.
func Without[T any](format string, args ...any) Fact[T] {
	return Fact[T]{Asked: true, Failure: &Failure{Kind: Unseen, Text: fmt.Sprintf(format, args...)}}
}

// FailureOf classifies the error of a request, a file or a program.
func FailureOf(err error) *Failure {
	if err == nil {
		return nil
	}
	f := &Failure{Kind: Unseen, Text: quote.Text(err.Error()), By: refusal.Admitter(err)}
	if failure := new(*transport.Failure); errors.As(err, failure) {
		f.Kind, f.Text, f.Code = Broken, (*failure).Text, (*failure).Code
	}
	switch status := new(apierrors.APIStatus); {
	case errors.Is(err, fs.ErrPermission) && f.Code == "":
		f.Kind, f.Text = Forbidden, "only root can see this; run it with sudo"
	case apierrors.IsNotFound(err), errors.Is(err, fs.ErrNotExist), errors.Is(err, exec.ErrNotFound):
		f.Kind = Absent
	case apierrors.IsUnauthorized(err), refusal.Anonymous(err):
		f.Kind = Rejected
	case f.By != "", apierrors.IsInvalid(err):
		f.Kind = Refused
	case apierrors.IsForbidden(err):
		f.Kind = Forbidden
	case transport.Silent(err), errors.Is(err, context.Canceled):
		f.Kind = TimedOut
	case errors.As(err, status):
		f.Kind = Broken
	}
	return f
}

// OK reports whether there is a value.
func (f Fact[T]) OK() bool { return f.Asked && f.Failure == nil }

// Absent reports whether what was asked for is seen not to exist.
func (f Fact[T]) Absent() bool { return f.Failure.Is(Absent) }

// Or returns the other fact, if this one does not settle the question and that one was asked.
func (f Fact[T]) Or(other Fact[T]) Fact[T] {
	if f.OK() || f.Absent() || !other.Asked {
		return f
	}
	return other
}

// Outcome returns all but the value.
func (f Fact[T]) Outcome() (asked bool, failure *Failure) { return f.Asked, f.Failure }
