package machine

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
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

// measure fills in what the kernel says of a folder that exists.
func measure(dir string, folder *host.Folder) error {
	const write = 2
	var stat syscall.Statfs_t
	if syscall.Statfs(dir, &stat) == nil {
		folder.Size, folder.Free = stat.Blocks*uint64(stat.Bsize), stat.Bavail*uint64(stat.Bsize)
		folder.Inodes, folder.FreeInodes = stat.Files, stat.Ffree
	}
	err := syscall.Access(dir, write)
	if errors.Is(err, syscall.EACCES) { // for want of root
		return nil
	}
	folder.ReadOnly = errors.Is(err, syscall.EROFS)
	return err
}
