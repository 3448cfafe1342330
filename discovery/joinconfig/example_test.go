package joinconfig_test

import (
	"context"
	"fmt"
	"log"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/token"
)

func ExampleParse() {
	params, report, _ := joinconfig.Parse([]byte(`$ sudo kubeadm join 192.0.2.10:6443 --token abcdef.0123456789abcdef \`))
	fmt.Println(params.Endpoint, params.Token)
	fmt.Println(report.Err())
	// Output:
	// 192.0.2.10:6443 abcdef.****************
	// join-command-damaged: line 1, column 69: the command is cut off after a \
}

func ExampleParams_JoinConfiguration() {
	t, _ := token.Parse("abcdef.0123456789abcdef")
	text, _ := joinconfig.Params{DiscoveryFile: "/etc/kubernetes/discovery.conf",
		TLSBootstrapToken: t}.JoinConfiguration(joinconfig.V1beta4)
	fmt.Print(string(text))
	// Output:
	// apiVersion: kubeadm.k8s.io/v1beta4
	// discovery:
	//   file:
	//     kubeConfigPath: /etc/kubernetes/discovery.conf
	//   tlsBootstrapToken: abcdef.0123456789abcdef
	// kind: JoinConfiguration
}

func ExampleParams_Command() {
	t, _ := token.Parse("abcdef.0123456789abcdef")
	fmt.Println(joinconfig.Params{DiscoveryFile: "/etc/my cluster.conf", TLSBootstrapToken: t}.Command())
	// Output: kubeadm join --discovery-file '/etc/my cluster.conf' --tls-bootstrap-token abcdef.0123456789abcdef <nil>
}

func ExampleParams_Compare() {
	booted, _ := token.Parse("aaaaaa.0123456789abcdef")
	refreshed, _ := token.Parse("bbbbbb.0123456789abcdef")
	report := joinconfig.Params{Token: booted}.Compare(joinconfig.Held{Tokens: []token.Spec{{Token: refreshed}}})
	fmt.Println(report.Err())
	// Output: join-token-drift: token aaaaaa: the node holds token aaaaaa, but its controller keeps alive: bbbbbb
}

func ExampleParseFile_arguments() {
	params, _, _ := joinconfig.ParseFile(context.Background(), "join.sh",
		[]byte("kubeadm join 192.0.2.10:6443 --node-name old"),
		[]string{"--node-name", "new"})
	fmt.Println(params.Endpoint, params.NodeName)
	// Output: 192.0.2.10:6443 new
}

func ExampleParseFile() {
	_, report, err := joinconfig.ParseFile(context.Background(), "join.sh",
		[]byte("kubeadm join 192.0.2.10 --token abcdef.0123456789abcdef"), nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Findings[0].Code, report.Findings[0].Subject)
	// Output: endpoint-malformed join.sh:1:14: the endpoint
}

func ExampleForCluster() {
	caData, _, _ := cert.GenerateSelfSignedCertKey("ca", nil, nil)
	admin := &rest.Config{Host: "https://cluster.example", TLSClientConfig: rest.TLSClientConfig{CAData: caData}}
	bootstrap, _ := token.Generate()
	params, err := joinconfig.ForCluster(admin, bootstrap)
	fmt.Println(params.Endpoint, len(params.Pins), err)
	// Output: cluster.example:443 2 <nil>
}

func ExampleParams_DiscoveryFileConfig() {
	params, _, _ := joinconfig.Parse([]byte("kubeadm join --discovery-file /etc/cluster.conf"))
	fmt.Println(params.DiscoveryFileConfig().Location) // for discovery.DiscoverFile
	// Output: /etc/cluster.conf
}
