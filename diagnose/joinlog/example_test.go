package joinlog_test

import (
	"fmt"
	"strings"

	"github.com/kubejoin/kubejoin/diagnose/joinlog"
)

func ExampleExplain() {
	const output = `[preflight] Running pre-flight checks
error execution phase preflight: [preflight] Some fatal errors occurred:
	[ERROR Port-10250]: Port 10250 is in use`
	report, err := joinlog.Explain(strings.NewReader(output))
	fmt.Println(report.Findings[0].Code, report.Findings[0].Subject, err)
	// Output: port-in-use line 3 <nil>
}

func ExampleExplainFiles() {
	report, err := joinlog.ExplainFiles(
		joinlog.File{Name: "kubeadm.log", Content: strings.NewReader("The kubelet is not healthy after 4m0s")},
		joinlog.File{Name: "kubelet.log", Content: strings.NewReader("running with swap on is not supported")})
	fmt.Println(report.Findings[0].Code, report.Findings[0].Subject, err)
	// Output: swap-enabled kubelet.log:1 <nil>
}
