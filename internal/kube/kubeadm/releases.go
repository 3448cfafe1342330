package kubeadm

import (
	"regexp"
	"strconv"

	"github.com/kubejoin/kubejoin/internal/kube/release"
)

var patchPattern = regexp.MustCompile(`1\.\d+\.(\d{1,4})`)

// IsPatched reports whether a version has a change of package release.
func IsPatched(version string, came map[int]int) bool {
	patch := 0
	if m := patchPattern.FindStringSubmatch(version); m != nil {
		patch, _ = strconv.Atoi(m[1])
	}
	return release.IsPatched(Minor(version), patch, came)
}

// SortsArguments reports whether a release orders repeated arguments by their values.
func SortsArguments(version string) bool {
	return Minor(version) > 0 && !IsPatched(version, release.ArgumentsKeepOrder)
}

// TakesFile reports whether kubeadm of a minor version takes a user's file of an API version.
func TakesFile(minor int, apiVersion string) bool {
	return Reads(minor, apiVersion) && (apiVersion != "v1beta4" || minor == 0 || minor >= 31)
}

// HasGate reports whether kubeadm of a minor version has one of its own feature gates.
// Zero stands for any release from 1.26. Beyond 1.34 an unknown gate may be a new one.
func HasGate(minor int, name string) bool {
	span, known := release.KubeadmGates()[name]
	if minor == 0 {
		return span.To >= 26
	}
	return span.Has(minor) || !known && minor > release.Ran
}

// lostFlag returns from which minor version kubeadm is known to refuse one of its old
// flags for logging, or zero for any other flag.
func lostFlag(name string) (minor int) {
	switch name {
	case "log-dir", "log-file", "log-file-max-size", "one-output", "skip-log-headers":
		return 31
	case "add-dir-header", "skip-headers":
		return 34
	}
	return 0
}
