package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"probe-conformance/internal/judge/model"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/witness/wire"
	_ "probe-conformance/tools/seeded"
)

// These test the model, and are here for the real histories.

func records(t testing.TB) (all []timeline.Record) {
	histories, err := load("")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for _, history := range histories {
		var record timeline.Record
		NewWithT(t).Expect(json.Unmarshal(history, &record)).To(Succeed())
		all = append(all, record)
	}
	return all
}

// seenUntil is a record as it was at some time, with journals that were so far behind.
func seenUntil(record timeline.Record, end time.Time, behind time.Duration) timeline.Record {
	record, _ = mutation{alter: func(m *mutant) {
		m.Gone = m.Gone && m.Latest().At.Before(end)
		m.States = slices.DeleteFunc(m.States, func(state timeline.PodState) bool { return state.At.After(end) })
		for name, journal := range m.Journals {
			journal.Entries = slices.DeleteFunc(slices.Clone(journal.Entries), func(e wire.Entry) bool { return journal.At(e).Add(behind).After(end) })
			if m.Journals[name] = journal; len(journal.Entries) == 0 {
				delete(m.Journals, name)
			}
		}
	}}.apply(record)
	for i, service := range record.Services {
		record.Services[i].States = slices.DeleteFunc(slices.Clone(service.States), func(state timeline.ServiceState) bool { return state.At.After(end) })
	}
	record.Ended = end
	return record
}

// A spec can end at any moment, and the streams that it follows need not be level.
func TestNoBeginningOfARightHistoryIsRefused(t *testing.T) {
	all := records(t)
	rapid.Check(t, func(t *rapid.T) {
		share, behind := rapid.Float64Range(0, 1).Draw(t, "share"), time.Duration(rapid.IntRange(0, 4000).Draw(t, "behind"))*time.Millisecond
		for i := rapid.IntRange(0, 9).Draw(t, "first"); i < len(all); i += 10 {
			end := all[i].Began.Add(time.Duration(share * float64(all[i].Ended.Sub(all[i].Began))))
			NewWithT(t).Expect(refused(seenUntil(all[i], end, behind))).To(BeEmpty(), "history %d", i+1)
		}
	})
}

func TestOurClockNeedNotAgreeWithTheNodes(t *testing.T) {
	all := records(t)
	rapid.Check(t, func(t *rapid.T) {
		record, skew := all[rapid.IntRange(0, len(all)-1).Draw(t, "history")], time.Duration(rapid.IntRange(-3600, 3600).Draw(t, "skew"))*time.Second
		record.Services, record.Restarts, record.Stops = nil, nil, nil
		skewed, _ := mutation{alter: func(m *mutant) {
			for i := range m.States {
				m.States[i].At = m.States[i].At.Add(skew)
			}
			for name, journal := range m.Journals {
				journal.Lag += skew
				m.Journals[name] = journal
			}
		}}.apply(record)
		skewed.Ended = record.Ended.Add(skew)

		grades := func(r timeline.Record) (list []string) {
			for _, f := range model.Check(r) {
				list = append(list, fmt.Sprint(f.Rule.ID, f.Grade, f.Seen))
			}
			return list
		}
		NewWithT(t).Expect(grades(skewed)).To(Equal(grades(record)))
	})
}

// BenchmarkCheck gives the cost of a real history, and of one whose last probe goes on for ever longer.
func BenchmarkCheck(b *testing.B) {
	all := records(b)
	b.Run("real", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			model.Check(all[i%len(all)])
		}
	})
	probed := all[slices.IndexFunc(all, func(r timeline.Record) bool {
		entries := r.Pods[0].Journals["app"].Entries
		return len(entries) > 0 && isProbe(entries[len(entries)-1], wire.Readiness)
	})]
	for _, probes := range []int{1000, 10000, 100000} {
		long, _ := mutation{alter: func(m *mutant) {
			journal := m.Journals["app"]
			journal.Entries = slices.Clone(journal.Entries)
			for range probes {
				journal.Entries = append(journal.Entries, later(journal.Entries[len(journal.Entries)-1], time.Second))
			}
			m.Journals["app"] = journal
		}}.apply(probed)
		b.Run(fmt.Sprint(probes, " probes"), func(b *testing.B) {
			for b.Loop() {
				model.Check(long)
			}
		})
	}
}
