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

// A stamp is the time that a line gives.
type stamp struct {
	// inYear is the time since the year began, since most logs name none. Zero is unknown.
	inYear time.Duration
	// year is zero if the line has none.
	year int
}

const year = 366 * 24 * time.Hour

func (s stamp) isKnown() bool { return s.inYear != 0 }

// since returns how much later s is, which is negative if it is earlier. Without years, both are taken
// to be of one, unless they lie around New Year.
func (s stamp) since(other stamp) time.Duration {
	d := s.inYear - other.inYear
	switch {
	case s.year != 0 && other.year != 0:
		return d + time.Duration(min(max(s.year-other.year, -100), 100))*year
	case d < -year*3/4:
		return d + year
	case d > year*11/12:
		return d - year
	}
	return d
}

// A span is where and when the repeats of a message stand. Places count pieces over all files.
type span struct {
	earliest, latest      stamp
	firstPlace, lastPlace int
}

func (s *span) add(at stamp, place int) {
	s.firstPlace, s.lastPlace = cmp.Or(s.firstPlace, place), place
	if !at.isKnown() {
		return
	}
	if !s.earliest.isKnown() || at.since(s.earliest) < 0 {
		s.earliest = at
	}
	if !s.latest.isKnown() || at.since(s.latest) > 0 {
		s.latest = at
	}
}

// A file is one log.
type file struct {
	name string
	// start is the place of its first piece.
	start int
	// rises and falls count how the times of its first lines follow each other.
	rises, falls int
	last         stamp
}

func (f *file) note(line string) {
	at := timeOf(line)
	if !at.isKnown() {
		return
	}
	switch d := at.since(f.last); {
	case !f.last.isKnown():
	case d > 0:
		f.rises++
	case d < 0:
		f.falls++
	}
	f.last = at
}

// runsBackwards reports whether it lists its newest line first.
func (f *file) runsBackwards() bool { return f.falls >= 2 && f.falls > 3*f.rises }

const hostName = `([A-Za-z0-9][\w.-]{0,99})`

var (
	// addressOfLine matches the address before a line of sealos.
	addressOfLine = regexp.MustCompile(`\A(\d+\.\d+\.\d+\.\d+)(?::\d+)?:? `)
	hostField     = regexp.MustCompile(`\A_HOSTNAME" ?: ?"` + hostName)
	// hostOfOutput matches how Ansible, KubeKey, sealos or a shell prompt name the host of what follows.
	hostOfOutput = regexp.MustCompile(`on host\(` + hostName + `|(?:fatal|failed|changed|ok|stdout|stderr|message): \[` +
		hostName + `|\A(?:\S+Z |> )?[^ =/]*@` + hostName + `[: ].*[$#]|` + hostName +
		` \| (?:CHANGED|SUCCESS|FAILED|UNREACHABLE)`)
	stampPattern = regexp.MustCompile(
		`(?:(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +|(?:(\d{4})-|[IWEF])(\d\d)-?)(\d\d?)[ ` +
			`T](\d\d):(\d\d):(\d\d)(\.\d+)?`,
	)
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

// originOf returns the host and the program that a journal's prefix names: "03:04:05 host program[7]: ".
func originOf(line string) (host, unit string) {
	head := line[:min(len(line), 160)]
	if prefix, _, hasPrefix := strings.Cut(head, ": "); hasPrefix {
		rest, program := cutLastWord(prefix)
		rest, name := cutLastWord(rest)
		_, clock := cutLastWord(rest)
		unit, _, hasProcess := strings.Cut(program, "[")
		isClock := strings.Count(clock, ":") >= 2 && isDigit(clock[0])
		if (hasProcess || programOf(unit) != "") && (isClock || rest == "") {
			if !isClock || strings.Contains(name, ":") {
				name = ""
			}
			return name, unit
		}
	}
	switch {
	case strings.Contains(line, `"_HOSTNAME"`):
		return find(hostField, field(line, "_HOSTNAME")), ""
	case isDigit(head[0]) && strings.Count(head[:min(len(head), 15)], ".") == 3:
		return find(addressOfLine, head), ""
	}
	return "", ""
}

func cutLastWord(text string) (before, word string) {
	i := strings.LastIndexByte(text, ' ')
	return text[:max(i, 0)], text[i+1:]
}

// mayNameHost spares most pieces the search for hostOfOutput.
func mayNameHost(piece string) bool {
	return strings.Contains(piece, ": [") || strings.Contains(piece, "host(") || strings.Contains(piece, " | ") ||
		strings.Contains(piece[:min(len(piece), 70)], "@")
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// timeOf reads the time of a line. That is a journal's, or else the last one in its head: the
// first may be that of a CI system. The year comes from an earlier one of the same day.
func timeOf(line string) (at stamp) {
	if m := epoch.FindStringSubmatch(cmp.Or(field(line, "__REALTIME_TIMESTAMP"), field(line, "ts"))); m != nil {
		return stampOf(time.Unix(int64(number(m[1])), 0).UTC(), "."+m[2])
	}
	head, _, _ := strings.Cut(line[:min(len(line), 140)], ".go:")
	head, _, _ = strings.Cut(head, "msg=")
	day, isOfJournal := "", false
	for _, m := range stampPattern.FindAllStringSubmatch(head, 3) {
		month := cmp.Or(number(m[3]), strings.Index("JanFebMarAprMayJunJulAugSepOctNovDec", m[1])/3+1)
		if isOfJournal { // klog adds only the fraction of a second
			rest, _ := time.ParseDuration("0" + m[8] + "s")
			at.inYear = (at.inYear - 1).Truncate(time.Second) + rest + 1
			break
		}
		isOfJournal = m[1] != ""
		t := time.Date(2000, time.Month(month), number(m[4]), number(m[5]), number(m[6]), number(m[7]), 0, time.UTC)
		year := number(m[2])
		if year == 0 && day == t.Format(time.DateOnly) {
			year = at.year
		}
		at, day = stampOf(t, m[8]), t.Format(time.DateOnly)
		at.year = year
	}
	return at
}

func stampOf(t time.Time, fraction string) stamp {
	rest, _ := time.ParseDuration("0" + fraction + "s")
	inLeapYear := time.Date(2000, t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, time.UTC)
	return stamp{inYear: inLeapYear.Sub(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)) + rest + 1, year: t.Year()}
}
