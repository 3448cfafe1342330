// Package release is the table of what differs between releases of Kubernetes. Rows up to
// [Ran] are held against the real programs. Later ones were read in upstream's source.
package release

// The minor versions of the newest release that tests run, and of the newest that the table knows.
const (
	Ran    = 34
	Newest = 37
)
