// Package version names this release of kubejoin.
package version

// Release is the last release at or before this source. A library reads only the reports of a command with the same.
const Release = "v0.3.0"
