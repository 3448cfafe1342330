package jws_test

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejoin/kubejoin/jws"
	"github.com/kubejoin/kubejoin/token"
)

func ExampleSign() {
	t, _ := token.Parse("abcdef.0123456789abcdef")
	fmt.Println(jws.Sign([]byte("apiVersion: v1\nkind: Config\n"), t))
	// Output: eyJhbGciOiJIUzI1NiIsImtpZCI6ImFiY2RlZiJ9..vH_kT4yiol-nrAWgjfCYqvum5wsKETXe0S7OOp1VgnE <nil>
}

func ExampleVerify() {
	t, _ := token.Generate()
	signature, _ := jws.Sign([]byte("before"), t)
	fmt.Println(errors.Is(jws.Verify(signature, []byte("after"), t), jws.ErrMismatch))
	// Output: true
}

func ExampleSignConfigMap() {
	t, _ := token.Parse("abcdef.0123456789abcdef")
	clusterInfo := &corev1.ConfigMap{Data: map[string]string{"kubeconfig": "..."}}
	fmt.Println(jws.VerifyConfigMap(clusterInfo, t))
	changed, _ := jws.SignConfigMap(clusterInfo, t)
	fmt.Println(changed, jws.SignedIDs(clusterInfo), jws.VerifyConfigMap(clusterInfo, t))
	// Output:
	// cluster-info has no signature for token abcdef
	// true [abcdef] <nil>
}
