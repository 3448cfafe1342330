//go:build !linux

package machine

import (
	"errors"

	"github.com/kubejoin/kubejoin/internal/fact"
)

func inotifyLeft() fact.Fact[bool] { return fact.Of(false, errors.ErrUnsupported) }

func available(string) (uint64, error) { return 0, errors.ErrUnsupported }
