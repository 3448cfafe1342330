package kubelet

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/internal/text/schema"
)

// A Flaw is a setting with which the kubelet exits.
type Flaw struct {
	Field string
	Setting
	Problem string
}

type rules struct {
	Settings
	minor int
	flaws []Flaw
	// unjudged are the fields of which the tables say nothing.
	unjudged []string
}

func (r *rules) refuse(field, format string, args ...any) {
	r.flaws = append(r.flaws, Flaw{field, r.Settings[field], fmt.Sprintf(format, args...)})
}

// Validation returns the flaws that the kubelet of a minor version finds when it
// validates its flags and its configuration. It knows the common ones. A kubelet
// that is at hand can be asked instead.
func (s Settings) Validation(minor int) []Flaw {
	r := &rules{Settings: s, minor: minor}
	r.flags()
	r.gates()
	r.gatedFields()
	r.labels()
	r.numbers()
	r.oneOf("hairpinMode", "promiscuous-bridge hairpin-veth none")
	r.oneOf("topologyManagerPolicy", "none best-effort restricted single-numa-node")
	r.oneOf("topologyManagerScope", "container pod")
	r.oneOf("logging.format", "text json")
	if minor >= 30 {
		r.oneOf("memorySwap.swapBehavior", "NoSwap LimitedSwap")
	}
	for kind, cgroup := range map[string]string{
		"system-reserved": "systemReservedCgroup", "kube-reserved": "kubeReservedCgroup",
	} {
		if slices.Contains(strings.Split(s.Get("enforceNodeAllocatable", ""), ","), kind) && s.Get(cgroup, "") == "" {
			r.refuse("enforceNodeAllocatable", "it has %s, and %s is not set", kind, cgroup)
		}
	}
	return r.flaws
}

// Unjudged returns the flags and feature gates of which it is not known whether that kubelet has them.
func (s Settings) Unjudged(minor int) []string {
	r := &rules{Settings: s, minor: minor}
	r.flags()
	r.gates()
	return r.unjudged
}

// Startup returns the flaws that the kubelet meets only after that validation.
func (s Settings) Startup(minor int) []Flaw {
	r := &rules{Settings: s}
	builtIn := minor < 29 || minor < 31 && !s.Bool("featureGates.DisableCloudProviders", true)
	if name := s.Get("--cloud-provider", ""); name != "" && name != "external" && !builtIn {
		r.refuse("--cloud-provider", "no cloud provider is built in any more; only external is taken")
	}
	r.oneOf("cgroupDriver", "cgroupfs systemd")
	r.oneOf("authorization.mode", "Webhook AlwaysAllow")
	r.oneOf("cpuManagerPolicy", "none static")
	r.oneOf("tlsMinVersion", "VersionTLS10 VersionTLS11 VersionTLS12 VersionTLS13")
	r.eviction()
	for _, field := range []string{"kubeReserved", "systemReserved"} {
		for _, key := range s.under(field) {
			if value := s.Get(field+"."+key, ""); !slices.Contains([]string{"cpu", "memory", "ephemeral-storage", "pid"}, key) {
				r.refuse(field+"."+key, "only cpu, memory, ephemeral-storage and pid can be reserved")
			} else if !schema.IsQuantity(value) || strings.HasPrefix(value, "-") {
				r.refuse(field+"."+key, "%s is not a quantity such as 100m or 1Gi", quote.Value(value))
			}
		}
	}
	reservesCPU := s.Get("kubeReserved.cpu", "")+s.Get("systemReserved.cpu", "")+s.Get("reservedSystemCPUs", "") != ""
	if s.Get("cpuManagerPolicy", "") == "static" && !reservesCPU {
		r.refuse("cpuManagerPolicy",
			"the static policy needs reserved CPU, in kubeReserved, systemReserved or reservedSystemCPUs")
	}
	if size := s.Get("containerLogMaxSize", "10Mi"); !schema.IsQuantity(size) {
		r.refuse("containerLogMaxSize", "%s is not a quantity such as 10Mi", quote.Value(size))
	}
	if r.number("containerLogMaxFiles", 5) <= 1 {
		r.refuse("containerLogMaxFiles", "it must be more than 1")
	}
	return r.flaws
}

func (r *rules) oneOf(field, allowed string) {
	if value := r.Get(field, ""); value != "" && !slices.Contains(strings.Fields(allowed), value) {
		r.refuse(field, "%s is not one of: %s", quote.Value(value), strings.ReplaceAll(allowed, " ", ", "))
	}
}

func (r *rules) number(field string, fallback int) int {
	if n, err := strconv.Atoi(r.Get(field, "")); err == nil {
		return n
	}
	return fallback
}

func (r *rules) duration(field string) time.Duration {
	d, _ := time.ParseDuration(r.Get(field, ""))
	return d
}

// blame returns the first of two fields that is set.
func (r *rules) blame(first, second string) string {
	if _, set := r.Settings[first]; set {
		return first
	}
	return second
}

func (r *rules) numbers() {
	for field := range strings.FieldsSeq(`maxPods podsPerCore registryPullQPS registryBurst eventRecordQPS eventBurst
		kubeAPIQPS kubeAPIBurst maxOpenFiles nodeLeaseDurationSeconds`) {
		if r.number(field, 0) < 0 {
			r.refuse(field, "it must not be negative")
		}
	}
	const highField, lowField = "imageGCHighThresholdPercent", "imageGCLowThresholdPercent"
	for field, most := range map[string]int{
		"port": 65535, "readOnlyPort": 65535, "healthzPort": 65535, highField: 100, lowField: 100,
	} {
		if n := r.number(field, 0); n < 0 || n > most {
			r.refuse(field, "it must be from 0 to %d", most)
		}
	}
	if high, low := r.number(highField, 85), r.number(lowField, 80); low >= high {
		r.refuse(r.blame(lowField, highField), "%s (%d) must be less than %s (%d)", lowField, low, highField, high)
	}
	if r.duration("shutdownGracePeriodCriticalPods") > r.duration("shutdownGracePeriod") {
		r.refuse("shutdownGracePeriodCriticalPods", "it must not be longer than shutdownGracePeriod")
	}
	if r.number("maxParallelImagePulls", 1) > 1 && r.Bool("serializeImagePulls", false) {
		r.refuse("maxParallelImagePulls", "it can be more than 1 only if serializeImagePulls is false")
	}
}

var percentage = regexp.MustCompile(`\A(100(\.0*)?|\d?\d(\.\d*)?)%\z`)

func (r *rules) eviction() {
	signals := strings.Fields(`memory.available allocatableMemory.available nodefs.available nodefs.inodesFree
		imagefs.available imagefs.inodesFree containerfs.available containerfs.inodesFree pid.available`)
	for _, field := range []string{"evictionHard", "evictionSoft"} {
		for _, signal := range r.under(field) {
			switch value := r.Get(field+"."+signal, ""); {
			case !slices.Contains(signals, signal):
				r.refuse(field+"."+signal, "there is no such eviction signal")
			case !percentage.MatchString(value) && !schema.IsQuantity(value):
				r.refuse(field+"."+signal, "%s is neither a quantity nor a percentage", quote.Value(value))
			case field == "evictionSoft" && value != "0%" && value != "100%" &&
				r.Get("evictionSoftGracePeriod."+signal, "") == "":
				r.refuse(field+"."+signal, "evictionSoftGracePeriod has no period for it")
			}
		}
	}
}

// gatedFields are those that a release knows, and takes only behind a gate that is off by default.
func (r *rules) gatedFields() {
	for _, f := range []struct {
		field, gate string
		from, until int
	}{
		{"imageMaximumGCAge", "ImageMaximumGCAge", 29, 29},
		{"crashLoopBackOff.maxContainerRestartPeriod", "KubeletCrashLoopBackOffMax", 32, 34},
		{"imagePullCredentialsVerificationPolicy", "KubeletEnsureSecretPulledImages", 33, 34},
		{"preloadedImagesVerificationAllowlist", "KubeletEnsureSecretPulledImages", 33, 34},
	} {
		isSet := r.Get(f.field, "0s") != "0s"
		if isSet && r.minor >= f.from && r.minor <= f.until &&
			!r.Bool("featureGates."+f.gate, r.Bool("featureGates.AllAlpha", false)) {
			r.refuse(f.field, "the kubelet of 1.%d takes it only with the feature gate %s", r.minor, f.gate)
		}
	}
}

var (
	reservedLabel = regexp.MustCompile(`\A(.*\.)?(kubernetes|k8s)\.io/`)
	kubeletLabel  = regexp.MustCompile(`\A((.*\.)?(kubelet|node)\.kubernetes\.io/.*|kubernetes\.io/(hostname|os|arch)|` +
		`beta\.kubernetes\.io/(os|arch|instance-type)|(topology|failure-domain\.beta)\.kubernetes\.io/(region|zone))\z`)
)

// MaySetLabel reports whether a kubelet may give its own Node a label.
func MaySetLabel(key string) bool {
	return !reservedLabel.MatchString(key) || kubeletLabel.MatchString(key)
}

func (r *rules) labels() {
	for _, key := range r.under("--node-labels") {
		if !MaySetLabel(key) {
			r.refuse("--node-labels."+key, "a kubelet may not give itself the label %s; set it with kubectl after the join",
				quote.Value(key))
		}
	}
}
