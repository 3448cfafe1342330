package machine

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// readFolders looks at the folders that are written. ofImages is the container runtime's, or "".
func (x *examination) readFolders(ofImages string) {
	settings := x.facts.Settings
	names := []string{x.facts.RootDir(), settings.Get("podLogsDir", "/var/log/pods"),
		settings.Get("--cert-dir", "/var/lib/kubelet/pki")}
	if x.predicts() {
		names = append(names, path.Dir(host.ConfigFile), path.Dir(host.KubeletConf), path.Dir(host.CACert))
	}
	if x.predicts() && x.ControlPlane {
		names = append(names, host.Manifests)
	}
	if ofImages != "" {
		names = append(names, ofImages)
	}
	mounts, _ := x.table("/proc/self/mounts", 0)
	for _, name := range names {
		folder := x.folder(name)
		folder.HoldsImages, folder.Mount = name == ofImages, mountOf(x.resolve(name), mounts)
		x.facts.Folders = append(x.facts.Folders, folder)
	}
}

// mountOf returns the deepest mount point above a folder.
func mountOf(folder string, mounts [][]string) (deepest string) {
	for _, row := range mounts {
		point := strings.ReplaceAll(row[1], `\040`, " ")
		if len(point) > len(deepest) && strings.HasPrefix(folder+"/", strings.TrimSuffix(point, "/")+"/") {
			deepest = point
		}
	}
	return deepest
}

// folder looks at the nearest part of a path that exists.
func (x *examination) folder(name string) host.Folder {
	folder := host.Folder{Path: name}
	for dir := path.Join("/", name); ; dir = path.Dir(dir) {
		info, err := x.stat(dir)
		target, notLink := fs.ReadLink(x.files, relative(dir))
		switch {
		case err != nil && notLink == nil && !errors.Is(err, fs.ErrPermission):
			folder.Flaw = host.Flaw{Place: dir, Problem: "it is a link to " + quote.Text(target) + ", which is not there"}
		case err != nil && dir != "/":
			continue
		case err == nil && !info.IsDir():
			folder.Flaw = host.Flaw{Place: dir, Problem: "it is a file"}
		default:
			if err := measure(dir, &folder); err != nil {
				folder.Flaw = host.Flaw{Place: dir, Problem: err.Error()}
			}
		}
		return folder
	}
}

// readCheckpoints finds the files of the kubelet's managers that are no longer JSON, as after a loss of power.
func (x *examination) readCheckpoints() {
	root := x.facts.RootDir()
	for _, name := range append(x.list(root, "_state"), x.list(root+"/device-plugins", "_checkpoint")...) {
		if text, err := x.read(name); err == nil && !json.Valid([]byte(text)) {
			x.facts.TornCheckpoints = append(x.facts.TornCheckpoints, name)
		}
	}
}
