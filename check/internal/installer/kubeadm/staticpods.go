package kubeadm

import (
	"path"
	"path/filepath"
	"slices"

	"github.com/kubejoin/kubejoin/check/internal/installer"
	"github.com/kubejoin/kubejoin/check/internal/reader"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/commandline"
	"github.com/kubejoin/kubejoin/internal/text/document"
)

// StaticPods returns the reader of the control plane's own manifests.
func StaticPods() reader.Reader {
	return &installer.ObjectReader{
		About: "the static Pods of kube-apiserver and kube-controller-manager", Group: "kube-", Models: staticPodModels,
		Reads: func(group, kind string) bool { return group == "" && kind == "Pod" },
		Wants: func(pod document.Value) bool { name, _ := commandOf(pod); return name != "" },
	}
}

// commandOf returns which of the two components a Pod runs, and its words.
func commandOf(pod document.Value) (component string, words []document.Value) {
	for _, container := range pod.Lenient().Get("spec", "containers").Items() {
		words = slices.Concat(container.Get("command").Items(), container.Get("args").Items())
		if len(words) > 0 && slices.Contains([]string{"kube-apiserver", "kube-controller-manager"},
			path.Base(words[0].Peek())) {
			return path.Base(words[0].Peek()), words[1:]
		}
	}
	return "", nil
}

// staticPodModels takes the Pods of one folder for one cluster's, until a component comes again.
func staticPodModels(objects []document.Value) (models []*installer.Model) {
	byDir := map[string]*installer.Model{}
	for _, pod := range objects {
		component, words := commandOf(pod)
		list, dir := installer.APIServer, filepath.Dir(pod.FileName())
		if component == "kube-controller-manager" {
			list = installer.Manager
		}
		m := byDir[dir]
		if m == nil || m.Origins[list].Exists() {
			m = installer.NewModel(pod)
			m.Network.WithoutKubeadm, m.Network.ServiceSubnet = true, installer.Unknown
			byDir[dir], models = m, append(models, m)
		}
		args := flagsOf(kubeadm.Bounded(pod, words))
		for _, arg := range args {
			switch arg.Name {
			case "cluster-cidr":
				m.Network.PodSubnet, m.Origins[installer.Pods] = arg.Value, arg.At
			case "service-cluster-ip-range":
				m.Network.ServiceSubnet, m.Origins[installer.Services] = arg.Value, arg.At
			}
		}
		if plain := m.Args(list, pod, args); list == installer.Manager {
			m.Network.ControllerManagerArgs = plain
		} else {
			m.Network.APIServerArgs = plain
		}
	}
	return models
}

func flagsOf(words []document.Value) (args []kubeadm.Arg) {
	var texts []string
	for _, word := range words {
		texts = append(texts, word.Peek())
	}
	flags, _ := commandline.Flags(texts)
	for _, f := range flags {
		args = append(args, kubeadm.Arg{Name: f.Name, Value: f.Value, At: words[f.Index]})
	}
	return args
}
