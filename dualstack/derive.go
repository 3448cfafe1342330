package dualstack

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin"
)

// ControllerManagerArgs returns the network arguments that the controller
// manager and kubeadm both accept for n's CIDRs. They take the place of n's
// own, and never include --node-cidr-mask-size. A mask that n asks for is kept
// if it works; otherwise one is chosen.
//
// With these arguments, [Check] finds no error in n's CIDRs and in the controller manager's
// arguments. If no arguments can achieve that, the error says why.
func ControllerManagerArgs(n Network) (Args, error) {
	v := newView(n)
	pods, services := v.pods(), v.services()
	for _, l := range []list{pods, services} {
		if l.template || l.text != "" && !l.legal() {
			return nil, notRanges(l)
		}
	}
	args := Args{{flagAllocate, strconv.FormatBool(v.allocates && pods.legal())}}
	if pods.legal() {
		args = append(args, Arg{flagPods, join(pods.items)})
	}
	if services.legal() {
		args = append(args, Arg{flagServices, join(services.items)})
	}
	for _, c := range when(v.allocates, pods.items...) {
		mask, ok := v.maskFor(c.Prefix, v.masks(c, len(pods.items) == 2), max(len(n.Hosts), 1), 1)
		if !ok {
			return nil, fmt.Errorf("%s: no node mask splits %s into a free block for each host", pods.field, c)
		}
		args = append(args, Arg{c.family().maskFlag, strconv.Itoa(mask)})
	}
	n.ControllerManagerArgs = args
	if err := refusalOfRanges(n); err != nil {
		return nil, err
	}
	return args, nil
}

// refusalOfRanges returns the first error in a network's CIDRs or in its controller manager's arguments.
func refusalOfRanges(n Network) error {
	for _, p := range Analyze(n).Problems {
		field, _, _ := strings.Cut(p.Subject, "[")
		if p.Severity == kubejoin.Error && (field == fieldPods || field == fieldServices || field == fieldManager) {
			return &kubejoin.FindingError{Finding: p.Finding}
		}
	}
	return nil
}

func notRanges(l list) error {
	return fmt.Errorf("%s is not one literal CIDR, or one of each family", l.field)
}

// NodeCapacity returns how many nodes can get a pod CIDR: the free blocks of
// the scarcer family. It fails when allocation is off or cannot start.
func NodeCapacity(n Network) (int, error) {
	v := newView(n)
	if !v.allocates {
		return 0, errors.New("node CIDR allocation is off, so it sets no limit")
	}
	splits := v.splits()
	if len(splits) == 0 {
		return 0, errors.New("the pod CIDR and the mask flags do not agree; Check says why")
	}
	capacity := math.MaxInt
	for _, s := range splits {
		if !s.works() {
			return 0, fmt.Errorf("the node mask /%d does not fit %s", s.mask, s.cidr)
		}
		free, _ := freeBlocks(s.Prefix, s.mask, v.managerServices.usable())
		capacity = min(capacity, free)
	}
	return capacity, nil
}

// APIAddress returns the address of the kubernetes Service: the first of the
// first service CIDR.
func APIAddress(n Network) (netip.Addr, error) { return serviceAddress(n, 1) }

// DNSAddress returns the address that kubeadm gives the DNS Service: the tenth
// of the first service CIDR.
func DNSAddress(n Network) (netip.Addr, error) { return serviceAddress(n, 10) }

func serviceAddress(n Network, index int) (netip.Addr, error) {
	services := newView(n).services()
	if !services.legal() {
		return netip.Addr{}, notRanges(services)
	}
	first := services.items[0]
	addr := first.Addr()
	for range index {
		addr = addr.Next()
	}
	if !first.Contains(addr) {
		return netip.Addr{}, fmt.Errorf("%s: %s has no address number %d", services.field, first, index)
	}
	return addr, nil
}
