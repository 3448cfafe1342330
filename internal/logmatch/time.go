package logmatch

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A stamp is the time that a line gives.
type stamp struct {
	// inYear is the time since the year began, since most logs name none. Zero is unknown.
	inYear time.Duration
	// year is zero if the line has none.
	year int
}

const (
	day  = 24 * time.Hour
	year = 366 * day
)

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

var epoch = regexp.MustCompile(`\A\w+" ?: ?"?(\d{10})\.?(\d*)`)

// timeOf reads the time of a line. That is a journal's, or else the last one in its head: the first may be
// that of a CI system. It is called for many lines, so it does without regular expressions.
func timeOf(line string) (at stamp) {
	if value := cmp.Or(field(line, "__REALTIME_TIMESTAMP"), field(line, "ts")); value != "" {
		if m := epoch.FindStringSubmatch(value); m != nil {
			t := time.Unix(int64(number(m[1])), 0).UTC()
			return stamp{dayOf(int(t.Month()), t.Day()) + t.Sub(t.Truncate(day)) + fractionOf("."+m[2]), t.Year()}
		}
	}
	head, _, _ := strings.Cut(line[:min(len(line), 140)], ".go:")
	head, _, _ = strings.Cut(head, "msg=")
	isOfJournal := false
	for i := 3; i+6 <= len(head); i++ {
		if head[i] != ':' || head[i+3] != ':' || !isDigit(head[i-1]) || !isDigit(head[i+5]) {
			continue
		}
		date, hasMonthName := dateOf(head[:i-3])
		clock := time.Duration(number(head[i-2:i])*3600+number(head[i+1:i+3])*60+number(head[i+4:i+6])) * time.Second
		switch {
		case !date.isKnown():
		case isOfJournal: // klog adds only the fraction of a second
			return stamp{at.inYear.Truncate(time.Second) + fractionOf(head[i+6:]), at.year}
		default:
			if date.year == 0 && date.inYear == at.inYear.Truncate(day) { // the year of an earlier time of that day
				date.year = at.year
			}
			at, isOfJournal = stamp{date.inYear + clock + fractionOf(head[i+6:]), date.year}, hasMonthName
		}
	}
	return at
}

// dateOf reads the date with which a text ends: "Jan  2", "2030-01-02" or klog's "E0102".
func dateOf(text string) (date stamp, hasMonthName bool) {
	const months = "JanFebMarAprMayJunJulAugSepOctNovDec"
	rest, last := cutLastWord(text)
	_, name := cutLastWord(strings.TrimRight(rest, " "))
	n := len(last)
	switch {
	case n >= 10 && last[n-3] == '-' && last[n-6] == '-':
		return stamp{dayOf(number(last[n-5:n-3]), number(last[n-2:])), number(last[n-10 : n-6])}, false
	case n >= 5 && strings.IndexByte("IWEF", last[n-5]) >= 0:
		return stamp{inYear: dayOf(number(last[n-4:n-2]), number(last[n-2:]))}, false
	case n <= 2 && len(name) >= 3:
		if i := strings.Index(months, name[len(name)-3:]); i%3 == 0 {
			return stamp{inYear: dayOf(i/3+1, number(last))}, true
		}
	}
	return stamp{}, false
}

// dayOf counts from 1, in a leap year. It is zero for what is no date.
func dayOf(month, dayOfMonth int) time.Duration {
	if month < 1 || month > 12 || dayOfMonth < 1 {
		return 0
	}
	return time.Duration(time.Date(2000, time.Month(month), dayOfMonth, 0, 0, 0, 0, time.UTC).YearDay()) * day
}

// fractionOf reads the fraction of a second with which a text begins, as in ".25".
func fractionOf(text string) (fraction time.Duration) {
	if !strings.HasPrefix(text, ".") {
		return 0
	}
	for i, unit := 1, time.Second/10; i < len(text) && isDigit(text[i]); i, unit = i+1, unit/10 {
		fraction += time.Duration(text[i]-'0') * unit
	}
	return fraction
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
