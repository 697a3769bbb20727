package sweep

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"probe-conformance/internal/report"
	"probe-conformance/internal/witness/wire"
	_ "probe-conformance/tools/seeded"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return epoch.Add(time.Duration(seconds) * time.Second) }

func times(seconds ...int) []time.Time {
	var all []time.Time
	for _, s := range seconds {
		all = append(all, at(s))
	}
	return all
}

func TestJudgeProbe(t *testing.T) {
	const (
		timeout = `Readiness probe failed: Get "http://10.0.0.2:8013/": context deadline exceeded`
		refused = "Readiness probe failed: connect: connection refused"
	)
	listened := func(seconds int, arrivals ...int) journal {
		return journal{booted: epoch, last: at(seconds), arrivals: times(arrivals...)}
	}
	busyKubelet := [][]time.Time{times(1, 3, 5, 7, 9)}
	undecided := finding{}
	for name, c := range map[string]struct {
		evidence probeEvidence
		want     finding
	}{
		"ready after a probe":      {probeEvidence{check: httpProbe, ready: true, journal: listened(1, 1)}, passed()},
		"ready and not yet probed": {probeEvidence{check: tcpProbe, ready: true, journal: listened(3)}, undecided},
		"ready and never probed":   {probeEvidence{check: tcpProbe, ready: true, journal: listened(12)}, failed(passesUnprobed, "")},
		"dropped": {
			probeEvidence{check: httpProbe, journal: listened(12), siblings: busyKubelet, complaint: timeout, complaintAt: at(5)},
			failed(probesTimeOut, ""),
		},
		"dropped, but only just started": {
			probeEvidence{check: httpProbe, journal: listened(8), siblings: busyKubelet, complaint: timeout, complaintAt: at(5)}, undecided,
		},
		"rejected": {
			probeEvidence{check: grpcProbe, journal: listened(12), siblings: busyKubelet, complaint: refused, complaintAt: at(9)},
			failed(probesDoNotArrive, ""),
		},
		"refused only while it booted": {
			probeEvidence{check: httpProbe, journal: listened(12), siblings: busyKubelet, complaint: refused, complaintAt: at(0)}, undecided,
		},
		"events lost": {probeEvidence{check: httpProbe, journal: listened(31), siblings: busyKubelet}, failed(probesDoNotArrive, "")},
		"a kubelet that probes nothing is no control": {
			probeEvidence{check: httpProbe, journal: listened(40), siblings: [][]time.Time{times(1)}, complaint: timeout, complaintAt: at(5)}, undecided,
		},
		"siblings probed only before it started": {
			probeEvidence{check: httpProbe, journal: listened(40), siblings: [][]time.Time{times(-6, -4, -2)}, complaint: timeout, complaintAt: at(5)}, undecided,
		},
		"a starved witness": {
			probeEvidence{check: httpProbe, journal: journal{booted: epoch, last: at(40), stalled: true}, siblings: busyKubelet, complaint: timeout, complaintAt: at(5)},
			undecided,
		},
		"exec timeouts are starvation": {
			probeEvidence{check: execProbe, journal: listened(40), siblings: busyKubelet, complaint: "command timed out", complaintAt: at(11)}, undecided,
		},
		"exec is blocked": {
			probeEvidence{check: execProbe, journal: listened(12), siblings: busyKubelet, complaint: "operation not permitted", complaintAt: at(9)},
			failed(probesDoNotArrive, ""),
		},
		"answers rejected": {
			probeEvidence{check: httpProbe, journal: listened(12, 2, 4, 6, 8), complaint: "statuscode: 503", complaintAt: at(8)}, failed(answersRejected, ""),
		},
		"a status that lags behind good answers": {
			probeEvidence{check: httpProbe, journal: listened(20, 5, 7, 9, 11), complaint: refused, complaintAt: at(3)}, undecided,
		},
	} {
		got := judgeProbe(c.evidence, probeWindow)
		if got.outcome != c.want.outcome || got.symptom != c.want.symptom {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
		if got.outcome == report.Failed && got.detail == "" {
			t.Errorf("%s: a failure without evidence", name)
		}
	}
}

func logOf(entries ...wire.Entry) []byte {
	var log []byte
	for _, entry := range entries {
		line, _ := json.Marshal(entry)
		log = append(append(log, line...), '\n')
	}
	return log
}

func TestParseJournalRefusesWhatItCannotTrust(t *testing.T) {
	boot := wire.Entry{Seq: 1, Boot: 1, Kind: wire.Booted, Time: epoch}
	for want, log := range map[string][]byte{
		"gap":       logOf(boot, wire.Entry{Seq: 3, Boot: 1, Kind: wire.Idle}),
		"restarted": logOf(boot, wire.Entry{Seq: 2, Boot: 2, Kind: wire.Booted}),
		"no start":  []byte("exec format error\n"),
	} {
		if _, err := parseJournal(log); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestParseJournalCountsProbesAndNoticesSilence(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log := logOf(wire.Entry{Seq: 1, Boot: 1, Kind: wire.Booted, Time: epoch})
		now, probes, silent := 0, 0, false
		for i, gap := range rapid.SliceOf(rapid.IntRange(0, 8)).Draw(t, "gaps") {
			now, silent = now+gap, silent || gap > 6
			entry := wire.Entry{Seq: i + 2, Boot: 1, Kind: wire.Idle, Time: at(now)}
			if rapid.Bool().Draw(t, "probe") {
				entry.Kind, probes = wire.Requested, probes+1
			}
			log = append(append(log, logOf(entry)...), rapid.SampledFrom([]string{"", "noise\n", "{}\n"}).Draw(t, "noise")...)
		}
		j, err := parseJournal(log)
		if err != nil || len(j.arrivals) != probes || j.stalled != silent || !j.last.Equal(at(now)) {
			t.Fatalf("got %+v, %v; want %d probes, stalled %t", j, err, probes, silent)
		}
	})
}
