// Command installer joins a machine that has kubeadm and kubejoin, and waits until its Node is Ready.
//
//	installer KUBECONFIG NODE ssh root@NODE
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"time"

	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/token"
)

func main() {
	if len(os.Args) < 4 {
		log.Fatal("usage: installer KUBECONFIG NODE COMMAND...")
	} else if err := install(context.Background(), os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, argv []string, stdin []byte) (stdout, stderr []byte, exit int, err error) {
	cmd, said := exec.CommandContext(ctx, os.Args[3], append(os.Args[4:], argv...)...), &bytes.Buffer{}
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), said
	if stdout, err = cmd.Output(); cmd.ProcessState != nil {
		return stdout, said.Bytes(), cmd.ProcessState.ExitCode(), nil
	}
	return nil, nil, 0, err
}

func install(ctx context.Context, kubeconfig, node string) (err error) {
	config := diagnose.Config{}
	if config.Admin, err = clientcmd.BuildConfigFromFlags("", kubeconfig); err != nil {
		return err
	}
	tokens := token.NewStore(corev1.NewForConfigOrDie(config.Admin).Secrets("kube-system"))
	spec, err := tokens.Ensure(ctx, node, token.NodeSpec(15*time.Minute))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tokens.Release(ctx, node)) }()
	if config.Join, err = joinconfig.ForPublished(ctx, config.Admin, spec.Token); err != nil {
		return err
	}
	config.Join.NodeName = node
	if report, err := diagnose.Remote(ctx, run, config); err != nil || report.Err() != nil || !report.Conclusive() {
		return fmt.Errorf("not ready to join: %w", errors.Join(err, report.Err(), fmt.Errorf("skipped: %v", report.Skipped)))
	}
	printed, _, _, _ := run(ctx, []string{"kubeadm", "version", "-o", "short"}, nil)
	version, unknown := joinconfig.VersionFor(string(printed))
	file, err := config.Join.JoinConfiguration(version)
	if err != nil {
		return errors.Join(unknown, err)
	}
	_, said, exit, err := run(ctx, []string{"kubeadm", "join", "--config", "/dev/stdin"}, file)
	patience, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	if err != nil || exit != 0 {
		err = errors.Join(err, fmt.Errorf("kubeadm: %s", said))
	} else if report, ended := diagnose.Wait(patience, config); ended != nil || report.Err() != nil {
		err = errors.Join(ended, report.Err())
	} else {
		return nil
	}
	report, unasked := diagnose.Remote(ctx, run, config) // the machine knows the cause best
	return errors.Join(report.Err(), err, unasked)
}
