// Package kubejoin defines [Report] and [Finding], the result of every check in this
// module. Each finding has a stable [Code].
//
// # The path of a join
//
// A node holds a token, reads cluster-info anonymously, checks its signature
// and the CA pin, and then uses the token to read its configuration and ask
// for a certificate, which RBAC must allow. The signature is written by
// kube-controller-manager, which a bad network flag kills. Each step is a
// package:
//
//   - [github.com/kubejoin/kubejoin/token] makes tokens and keeps them in a cluster.
//   - [github.com/kubejoin/kubejoin/jws] signs and verifies cluster-info.
//   - [github.com/kubejoin/kubejoin/discovery] publishes cluster-info, and
//     turns an endpoint, a token and a pin into a bootstrap kubeconfig.
//   - [github.com/kubejoin/kubejoin/discovery/clientcert] gets a client certificate with it.
//   - [github.com/kubejoin/kubejoin/discovery/joinconfig] reads and writes what a node is told.
//   - [github.com/kubejoin/kubejoin/rbac] checks and fixes who may do what.
//   - [github.com/kubejoin/kubejoin/dualstack] checks a network before the cluster is built.
//   - [github.com/kubejoin/kubejoin/diagnose] names the step that failed.
//   - [github.com/kubejoin/kubejoin/diagnose/machine] lets it see the joining machine.
//   - [github.com/kubejoin/kubejoin/diagnose/joinlog] names the cause from a log.
//   - [github.com/kubejoin/kubejoin/check] reads installers' files offline.
//   - [github.com/kubejoin/kubejoin/discovery/discoverytest] is a cluster for unit tests.
//
// # Reports and errors
//
// A check returns a Report. An error beside it means that the call was wrong
// or cancelled. What could not be looked at is a [Skip], never a pass.
//
// No token secret, certificate key or private key appears in an error, a
// finding or a log line. Methods that hand one out say so.
//
// # Compatibility
//
// Exported names, codes and JSON fields are kept in every later release. The
// wording of messages is not: branch on codes.
package kubejoin
