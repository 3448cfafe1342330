package kubejoin_test

import (
	"fmt"

	"github.com/kubejoin/kubejoin"
)

func ExampleCode_Reason() {
	fmt.Println(kubejoin.CodeSignerForbidden.Reason(), kubejoin.CodeCAPinMismatch.Reason())
	// Output: SignerForbidden CAPinMismatch
}
