package kubeadm

import (
	"math"
	"regexp"
	"strconv"
)

var patchPattern = regexp.MustCompile(`1\.\d+\.(\d{1,4})`)

// SortsArguments reports whether a release orders repeated arguments by their values.
// The patch releases that stopped doing so are from their change logs, and were not run.
func SortsArguments(version string) bool {
	minor, patch := Minor(version), 0
	if m := patchPattern.FindStringSubmatch(version); m != nil {
		patch, _ = strconv.Atoi(m[1])
	}
	return minor > 0 && (minor < 32 || patch < map[int]int{32: 12, 33: 8, 34: 4, 35: 1}[minor])
}

// TakesFile reports whether kubeadm of a minor version takes a user's file of an API version.
func TakesFile(minor int, apiVersion string) bool {
	return Reads(minor, apiVersion) && (apiVersion != "v1beta4" || minor == 0 || minor >= 31)
}

// HasGate reports whether kubeadm of a minor version has one of its own feature gates.
// Zero stands for any release from 1.26. Beyond 1.34 an unknown gate may be a new one.
func HasGate(minor int, name string) bool {
	const open = math.MaxInt
	span, known := map[string][2]int{
		"IPv6DualStack": {16, 23}, "UnversionedKubeletConfigMap": {23, 25}, "CoreDNS": {9, 13},
		"DynamicKubeletConfig": {9, 13},
		"PublicKeysECDSA":      {19, open}, "RootlessControlPlane": {22, open}, "EtcdLearnerMode": {27, 32},
		"UpgradeAddonsBeforeControlPlane": {28, 30}, "WaitForAllControlPlaneComponents": {30, 34},
		"ControlPlaneKubeletLocalMode": {31, open}, "NodeLocalCRISocket": {32, open},
	}[name]
	if minor == 0 {
		return span[1] >= 26
	}
	return span[0] <= minor && minor <= span[1] || !known && minor > 34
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
