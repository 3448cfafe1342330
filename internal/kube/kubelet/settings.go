// Package kubelet works out what a kubelet would run with, from its configuration
// files and its flags, and knows which of that it refuses.
package kubelet

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin/internal/text/commandline"
	"github.com/kubejoin/kubejoin/internal/text/document"
)

// A Setting is one value and the place that set it.
type Setting struct {
	Value string
	// Source is a file and line, or a field.
	Source string
	// Flag is the flag that set it, or "" for a configuration file.
	Flag string
}

// Settings has the fields of a KubeletConfiguration by their paths, such as
// featureGates.NodeSwap, and the flags that are no field by "--" and their name.
// The items of a list are joined with commas.
type Settings map[string]Setting

// An Arg is one flag of the kubelet's command line.
type Arg struct {
	Name, Value, Source string
}

// AddConfig lays a KubeletConfiguration over the settings.
func (s Settings) AddConfig(doc document.Value) { s.Add("", doc.Lenient()) }

// Add sets one field, and all that lies under it.
func (s Settings) Add(path string, v document.Value) {
	switch v.Kind() {
	case document.Null:
	case document.Map:
		for _, e := range v.Entries() {
			s.Add(strings.TrimPrefix(path+"."+e.Key, "."), e.Value)
		}
	case document.List:
		s[path] = Setting{Value: strings.Join(v.Strings(), ","), Source: v.Subject()}
	case document.Boolean:
		s[path] = Setting{Value: strconv.FormatBool(v.Bool(false)), Source: v.Subject()}
	default:
		s[path] = Setting{Value: v.Peek(), Source: v.Subject()}
	}
}

// fieldOf returns the field that a flag sets, where a rule here reads that field.
func fieldOf(flag string) string {
	for pair := range strings.FieldsSeq(`
		fail-swap-on:failSwapOn fail-cgroupv1:failCgroupV1 cgroup-driver:cgroupDriver cgroups-per-qos:cgroupsPerQOS
		register-node:registerNode resolv-conf:resolvConf client-ca-file:authentication.x509.clientCAFile port:port
		tls-cert-file:tlsCertFile tls-private-key-file:tlsPrivateKeyFile healthz-port:healthzPort max-pods:maxPods
		container-runtime-endpoint:containerRuntimeEndpoint protect-kernel-defaults:protectKernelDefaults
		image-gc-high-threshold:imageGCHighThresholdPercent image-gc-low-threshold:imageGCLowThresholdPercent
		enforce-node-allocatable:enforceNodeAllocatable system-reserved-cgroup:systemReservedCgroup
		kube-reserved-cgroup:kubeReservedCgroup serialize-image-pulls:serializeImagePulls hairpin-mode:hairpinMode
		cpu-manager-policy:cpuManagerPolicy reserved-cpus:reservedSystemCPUs authorization-mode:authorization.mode
		topology-manager-policy:topologyManagerPolicy container-log-max-files:containerLogMaxFiles
		container-log-max-size:containerLogMaxSize tls-min-version:tlsMinVersion tls-cipher-suites:tlsCipherSuites
		image-service-endpoint:imageServiceEndpoint rotate-certificates:rotateCertificates
		feature-gates:featureGates. eviction-hard:evictionHard. eviction-soft:evictionSoft.
		eviction-soft-grace-period:evictionSoftGracePeriod. kube-reserved:kubeReserved. system-reserved:systemReserved.`) {
		if name, field, _ := strings.Cut(pair, ":"); name == flag {
			return field
		}
	}
	return "--" + flag
}

// AddArgs lays flags over the settings. Feature gates and labels add up; a flag for
// another map replaces what the configuration had.
func (s Settings) AddArgs(args []Arg) {
	for _, arg := range args {
		field, set := fieldOf(arg.Name), Setting{arg.Value, arg.Source, arg.Name}
		if arg.Name == "node-labels" {
			field += "."
		}
		if !strings.HasSuffix(field, ".") {
			s[field] = set
			continue
		}
		maps.DeleteFunc(s, func(key string, old Setting) bool {
			return strings.HasPrefix(key, field) && old.Flag == "" && arg.Name != "feature-gates"
		})
		for item := range strings.SplitSeq(arg.Value, ",") {
			if i := strings.IndexAny(item+"=", "=<"); item != "" {
				set.Value = strings.TrimSpace(item[min(i+1, len(item)):])
				s[field+strings.TrimSpace(item[:i])] = set
			}
		}
	}
}

// Get returns a value, or the kubelet's default if it is not set or empty.
func (s Settings) Get(field, fallback string) string { return cmp.Or(s[field].Value, fallback) }

// Bool returns a switch, or the kubelet's default.
func (s Settings) Bool(field string, fallback bool) bool {
	if on, err := strconv.ParseBool(s[field].Value); err == nil {
		return on
	}
	return fallback
}

// under returns the keys of a map, in order.
func (s Settings) under(field string) (keys []string) {
	for path := range s {
		if key, ok := strings.CutPrefix(path, field+"."); ok {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// ParseArgs reads a command line. sourceOf gives the place of each word.
func ParseArgs(words []string, sourceOf func(int) string) (args []Arg) {
	flags, _ := commandline.Flags(words)
	for _, f := range flags {
		args = append(args, Arg{f.Name, f.Value, sourceOf(f.Index)})
	}
	return args
}

// Files returns the fields that name a file which the kubelet reads at its start.
func Files() []string {
	return []string{
		"authentication.x509.clientCAFile", "tlsCertFile", "tlsPrivateKeyFile", "resolvConf",
		"--image-credential-provider-config", "--image-credential-provider-bin-dir",
	}
}
