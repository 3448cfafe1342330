package checks

import (
	"cmp"
	"strconv"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// folders finds the folders that cannot be written, and the file systems that are too full. A file
// system gets one finding, however many of the folders it holds.
func folders(s *snapshot.Snapshot) (o outcome) {
	machine := s.Host.Value
	told := map[string]bool{}
	for i, folder := range machine.Folders {
		f, isWrong := flawOfFolder(folder)
		if !isWrong {
			f, isWrong = shortage(machine.Settings, folder, i == 0)
		}
		place := cmp.Or(folder.Mount, strconv.FormatUint(folder.Size, 10)) // without a mount, the size tells it
		if f.Is(cause.FolderUnusable) {
			place = f.Subject
		}
		if isWrong && !told[place] {
			told[place], o.findings = true, append(o.findings, f)
		}
	}
	return o
}

func flawOfFolder(folder host.Folder) (f finding, isWrong bool) {
	switch {
	case folder.ReadOnly:
		mount := quote.Text(cmp.Or(folder.Mount, folder.Flaw.Place))
		return cause.MountReadOnly.With(cause.Folder, mount).At(mount,
			"this file system is read-only, so nothing can be written in %s", quote.Text(folder.Path)), true
	case folder.Flaw != host.Flaw{}:
		return cause.FolderUnusable.At(
			quote.Text(folder.Flaw.Place),
			"nothing can be written there: %s",
			folder.Flaw.Problem,
		), true
	}
	return finding{}, false
}

// shortage holds a file system against the kubelet's eviction thresholds. Those of images hold for the
// container runtime's folder even where that is on the kubelet's own file system.
func shortage(settings kubelet.Settings, folder host.Folder, isKubelets bool) (f finding, isShort bool) {
	var leastSpace, leastInodes uint64
	switch {
	case isKubelets:
		leastSpace, leastInodes = settings.EvictsBelow(
			kubelet.NodeSpace,
			folder.Size,
		), settings.EvictsBelow(
			kubelet.NodeInodes,
			folder.Inodes,
		)
	case folder.HoldsImages:
		leastSpace, leastInodes = settings.EvictsBelow(
			kubelet.ImageSpace,
			folder.Size,
		), settings.EvictsBelow(
			kubelet.ImageInodes,
			folder.Inodes,
		)
	}
	subject, inodesLow := quote.Text(
		folder.Path,
	), cause.InodesLow.With(
		cause.Folder,
		quote.Text(cmp.Or(folder.Mount, folder.Path)),
	)
	switch {
	case folder.Inodes > 0 && folder.FreeInodes == 0:
		return inodesLow.At(subject, "its file system has no free inodes"), true
	case folder.Size > 0 && folder.Free < 1<<20:
		return cause.HostLimitReached.At(subject, "its file system has no free space"), true
	case folder.Inodes > 0 && folder.FreeInodes < leastInodes:
		return inodesLow.At(subject, "its file system has %d free inodes, and below %d the kubelet evicts Pods",
			folder.FreeInodes, leastInodes), true
	case folder.Size > 0 && folder.Free < leastSpace:
		return cause.DiskPressure.At(subject, "its file system has %d MiB free, and below %d MiB the kubelet evicts Pods",
			folder.Free>>20, leastSpace>>20), true
	}
	return finding{}, false
}
