//go:build !linux

package machine

import (
	"errors"

	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
)

func inotifyLeft() fact.Fact[bool] { return fact.Of(false, errors.ErrUnsupported) }

func measure(string, *host.Folder) error { return errors.ErrUnsupported }
