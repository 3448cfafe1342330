// Controller is a bootstrap controller in the style of Cluster API. It gives each
// machine one token, keeps it alive while the machine boots, rotates the tokens
// of pools, and reports drift.
//
// A machine is a ConfigMap with the label example.com/machine, whose value is
// "single" or "pool", and which gains the key nodeName once the machine has
// joined. Its bootstrap data is the Secret of the same name.
package main

import (
	"errors"
	"flag"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kubejoin/kubejoin/ctrlclient"
	"github.com/kubejoin/kubejoin/diagnose"
)

func main() {
	workload := flag.String("workload-kubeconfig", "", "the admin `file` of the cluster that machines join")
	flag.Parse()
	if err := run(*workload); err != nil {
		log.Fatal(err)
	}
}

func run(workloadFile string) error {
	if workloadFile == "" {
		return errors.New("give -workload-kubeconfig")
	}
	ctrl.SetLogger(klog.Background())
	workload, err := clientcmd.BuildConfigFromFlags("", workloadFile)
	if err != nil {
		return err
	}
	workloadClient, err := client.New(workload, client.Options{})
	if err != nil {
		return err
	}
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{Metrics: server.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	err = ctrl.NewControllerManagedBy(manager).Named("machine").For(&corev1.ConfigMap{}).Owns(&corev1.Secret{}).
		Complete(&reconciler{
			client: manager.GetClient(), events: manager.GetEventRecorder("machine"), now: time.Now,
			tokens: ctrlclient.Tokens(workloadClient), cluster: workload,
			view: diagnose.Config{Admin: workload, OffNetwork: true},
		})
	if err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}
