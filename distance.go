// Code generated from internal/cause by "go test ./internal/cause -update". DO NOT EDIT.

package kubejoin

// distance is 0 for a cause, 1 for a symptom, and 2 for what a failure leaves behind.
func (c Code) distance() int {
	switch c {
	case "signature-missing":
		return 1
	case "leftover-files":
		return 2
	case "kubelet-not-running":
		return 1
	case "node-certificate-missing":
		return 1
	case "node-not-registered":
		return 1
	case "join-failed":
		return 1
	case "control-plane-not-running":
		return 1
	case "node-not-ready":
		return 1
	}
	return 0
}
