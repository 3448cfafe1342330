package machine

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"syscall"

	"github.com/kubejoin/kubejoin/internal/fact"
)

// inotifyLeft takes as many instances as a kubelet starts with, and gives them back.
func inotifyLeft() fact.Fact[bool] {
	const needed = 3
	if os.Geteuid() != 0 { // the limit is for each user
		return fact.Of(false, fs.ErrPermission)
	}
	for range needed {
		fd, err := syscall.InotifyInit1(syscall.IN_CLOEXEC)
		if errors.Is(err, syscall.EMFILE) {
			return fact.Of(false, nil)
		} else if err != nil {
			return fact.Of(false, err)
		}
		defer func() { _ = syscall.Close(fd) }()
	}
	return fact.Of(true, nil)
}

func available(dir string) (uint64, error) {
	var stat syscall.Statfs_t
	err := syscall.Statfs(dir, &stat)
	if stat.Blocks == 0 { // the file system does not count
		return math.MaxUint64, err
	}
	return stat.Bfree * uint64(stat.Bsize), err // root may use the reserved blocks too
}
