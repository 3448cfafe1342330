package machine

import (
	"context"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin/internal/host"
)

// A destination is where a connection has failed to. addrs is empty if its name does not resolve here.
type destination struct {
	addrs []netip.Addr
	port  int
}

// firewall lists the rules that stop connections to an address. It asks only about tables that the kernel
// has already, since the programs would load their modules.
func (x *examination) firewall(ctx context.Context, address string) (rules []host.Rule) {
	name, digits, _ := net.SplitHostPort(address)
	to := destination{addrs: x.addressesOf(name)}
	to.port, _ = strconv.Atoi(digits)
	program, hasNFTables := "iptables", x.exists("/sys/module/nf_tables")
	if len(to.addrs) > 0 && to.addrs[0].Is6() {
		program = "ip6tables"
	}
	if hasNFTables || x.exists("/sys/module/"+strings.Replace(program, "tables", "_tables", 1)) {
		out, _ := x.runUntil(ctx, "", program+"-save")
		rules = to.stoppedByIPTables(program, out.Stdout)
	}
	if len(rules) == 0 && hasNFTables {
		out, _ := x.runUntil(ctx, "", "nft", "--handle", "list", "ruleset")
		rules = to.stoppedByNFTables(out.Stdout)
	}
	return rules
}

// addressesOf reads an address, or looks a name up in /etc/hosts.
func (x *examination) addressesOf(name string) (addrs []netip.Addr) {
	hosts, _ := x.read("/etc/hosts")
	for l := range strings.Lines(name + " " + name + "\n" + hosts) {
		if fields := strings.Fields(l); len(fields) > 1 && slices.Contains(fields[1:], name) {
			if addr, err := netip.ParseAddr(fields[0]); err == nil {
				addrs = append(addrs, addr)
			}
		}
	}
	return addrs
}

// isIn reports whether the destination is an address or in a CIDR.
func (to destination) isIn(text string) bool {
	prefix, _ := netip.ParsePrefix(text)
	return slices.ContainsFunc(
		to.addrs,
		func(addr netip.Addr) bool { return prefix.Contains(addr) || addr.String() == text },
	)
}

var portRange = regexp.MustCompile(`(\d+)(?:[:-](\d+))?`)

// hasPortIn reports whether a list of ports and ranges holds the destination's.
func (to destination) hasPortIn(list string) bool {
	return slices.ContainsFunc(portRange.FindAllStringSubmatch(list, -1), func(m []string) bool {
		first, _ := strconv.Atoi(m[1])
		last, _ := strconv.Atoi(m[2])
		return first <= to.port && to.port <= max(first, last)
	})
}

// stoppedByIPTables reads the output of iptables-save.
func (to destination) stoppedByIPTables(program, saved string) (rules []host.Rule) {
	table := ""
	for l := range strings.Lines(saved) {
		l = strings.TrimSpace(l)
		rule := words(l)
		switch {
		case strings.HasPrefix(l, "*"):
			table = l[1:]
		case len(rule) > 2 && rule[0] == "-A" && to.isStoppedBy(rule[1], rule[2:]):
			rules = append(rules, host.Rule{Text: l, Delete: append([]string{program, "-t", table, "-D"}, rule[1:]...)})
		}
	}
	return rules
}

// isStoppedBy reports whether a rule of iptables drops or rejects a connection to the destination, or its
// answers. A rule with a match that we do not know does not count, and nor does one that names no address or port.
func (to destination) isStoppedBy(chain string, rule []string) bool {
	address, port := "-d", "--dport"
	chain = strings.ToUpper(chain)
	if strings.Contains(chain, "INPUT") || chain == "PREROUTING" {
		address, port = "-s", "--sport"
	}
	names, stops := false, false
	for i := 0; i+1 < len(rule); i += 2 {
		option, value := rule[i], rule[i+1]
		switch {
		case option == address && to.isIn(value), strings.HasPrefix(option, port) && to.hasPortIn(value):
			names = true
		case option == "-j":
			stops = value == "DROP" || value == "REJECT"
		case option == "--tcp-flags": // which has two values
			i++
		case !letsAnyConnectionMatch(option, value):
			return false
		}
	}
	return names && stops && !strings.Contains(chain, "FORWARD")
}

func letsAnyConnectionMatch(option, value string) bool {
	return option == "-p" && value == "tcp" || strings.HasSuffix(option, "state") && strings.Contains(value, "NEW") ||
		slices.Contains([]string{"-m", "--comment", "--reject-with"}, option)
}

var (
	nftBlock = regexp.MustCompile(`\A(table|chain) (.*?) \{`)
	nftRule  = regexp.MustCompile(`\A((?:ip6? daddr (\S+) )?(?:tcp dport (\{.*?\}|\S+) )?(?:ct state new )?` +
		`(?:counter packets \d+ bytes \d+ )?(?:drop|reject).*) # handle (\d+)\z`)
)

// stoppedByNFTables reads a rule set with handles.
func (to destination) stoppedByNFTables(ruleset string) (rules []host.Rule) {
	within, isOutgoing := map[string]string{}, true
	for l := range strings.Lines(ruleset) {
		l = strings.TrimSpace(l)
		if m := nftBlock.FindStringSubmatch(l); m != nil {
			within[m[1]], isOutgoing = m[2], strings.Contains(strings.ToUpper(m[2]), "OUT")
		}
		if strings.Contains(l, " hook ") {
			isOutgoing = strings.Contains(l, " hook output ") || strings.Contains(l, " hook postrouting ")
		}
		m := nftRule.FindStringSubmatch(l)
		if m == nil || !isOutgoing {
			continue
		}
		text, address, ports, handle := m[1], m[2], m[3], m[4]
		if address+ports != "" && (address == "" || to.isIn(address)) && (ports == "" || to.hasPortIn(ports)) {
			command := strings.Fields("nft delete rule " + within["table"] + " " + within["chain"] + " handle " + handle)
			rules = append(rules, host.Rule{Text: text, Delete: command})
		}
	}
	return rules
}
