package machine

import (
	"errors"
	"io/fs"
	"path"

	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

func (x *examination) readFolders() {
	settings := x.facts.Settings
	names := []string{settings.Get("--root-dir", "/var/lib/kubelet"), settings.Get("podLogsDir", "/var/log/pods"),
		settings.Get("--cert-dir", "/var/lib/kubelet/pki")}
	if x.predicts() {
		names = append(names, path.Dir(host.ConfigFile), path.Dir(host.KubeletConf), path.Dir(host.CACert))
	}
	if x.predicts() && x.ControlPlane {
		names = append(names, host.Manifests)
	}
	for _, name := range names {
		x.facts.Folders = append(x.facts.Folders, x.folder(name))
	}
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
