package logmatch

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A scope holds the lines that are known to be of one machine.
type scope struct {
	host string
	// section counts files and runs of kubeadm. Lines of a named host need none.
	section int
}

// A moment is when a line was written.
type moment struct {
	// time is that since the year began, since most logs name none. Zero is unknown.
	time time.Duration
	// place counts pieces over all files.
	place int
}

const year = 366 * 24 * time.Hour

// since returns how much later m is. It is negative if m is earlier, or so far off that the year would matter.
func (m moment) since(other moment) time.Duration {
	if d := (m.time - other.time + year) % year; d < year/4 {
		return d
	}
	return -1
}

// after goes by the clock where it can, since a journal may list its newest line first.
func (m moment) after(other moment) bool {
	if m.time == 0 || other.time == 0 || m.time == other.time {
		return m.place > other.place
	}
	return m.since(other) > 0
}

const hostName = `([A-Za-z0-9][\w.-]{0,99})`

var (
	// hostOfLine matches a journal's prefix or field, or the address before a line of sealos.
	hostOfLine = regexp.MustCompile(`\A.{0,60}?\d\d:\d\d:\d\d\S* ` + hostName + ` (?:\S+\]|kubelet|containerd): |` +
		`\A(\d+\.\d+\.\d+\.\d+)(?::\d+)?:? `)
	hostField = regexp.MustCompile(`\A_HOSTNAME" ?: ?"` + hostName)
	// hostOfOutput matches how Ansible, KubeKey, sealos or a shell prompt name the host of what follows.
	hostOfOutput = regexp.MustCompile(`on host\(` + hostName + `|(?:fatal|failed|changed|stdout|stderr|message): \[` +
		hostName + `|\A[^ =/]*@` + hostName + `[: ].*[$#]`)
	stamp = regexp.MustCompile(`(?:([A-Z][a-z]{2}) +|[IWEF-](\d\d)-?)(\d\d?)[ T](\d\d):(\d\d):(\d\d)(\.\d+)?`)
	epoch = regexp.MustCompile(`\A\w+" ?: ?"?(\d{10})\.?(\d*)`)
)

func find(pattern *regexp.Regexp, text string) string {
	if m := pattern.FindStringSubmatch(text); len(m) > 1 {
		return strings.Join(m[1:], "")
	}
	return ""
}

// field returns a line of JSON from a key on, or "".
func field(line, key string) string {
	if i := strings.Index(line, `"`+key+`"`); i >= 0 {
		return line[i+1:]
	}
	return ""
}

func hostOf(line string) string {
	return cmp.Or(find(hostField, field(line, "_HOSTNAME")), find(hostOfLine, line[:min(len(line), 200)]))
}

// mayNameHost spares most pieces the search for hostOfOutput.
func mayNameHost(piece string) bool {
	return strings.Contains(piece, ": [") || strings.Contains(piece, "host(") ||
		strings.Contains(piece[:min(len(piece), 40)], "@")
}

// timeOf reads a line's first time. klog's, further on, may add the fraction of a second.
func timeOf(line string) time.Duration {
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits)
		return n
	}
	var t time.Time
	var fraction string
	if m := epoch.FindStringSubmatch(cmp.Or(field(line, "__REALTIME_TIMESTAMP"), field(line, "ts"))); m != nil {
		t, fraction = time.Unix(int64(number(m[1])), 0).UTC(), "."+m[2]
	} else if all := stamp.FindAllStringSubmatch(line[:min(len(line), 120)], 2); all != nil {
		m := all[0]
		month := cmp.Or(number(m[2]), strings.Index("JanFebMarAprMayJunJulAugSepOctNovDec", m[1])/3+1)
		t = time.Date(2000, time.Month(month), number(m[3]), number(m[4]), number(m[5]), number(m[6]), 0, time.UTC)
		fraction = cmp.Or(m[7], all[len(all)-1][7])
	} else {
		return 0
	}
	rest, _ := time.ParseDuration("0" + fraction + "s")
	return t.AddDate(2000-t.Year(), 0, 0).Sub(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)) + rest + 1
}
