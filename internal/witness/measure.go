package witness

import (
	"cmp"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"probe-conformance/internal/witness/wire"
)

const (
	// tryTimeout leaves room for TCP's first retransmission, which comes after a second.
	tryTimeout = 1500 * time.Millisecond
	// Tries start this far apart, which a fraction of a core can keep up with.
	tryInterval = 2 * time.Millisecond
	// A stall shorter than this cannot make a try slow.
	stallThreshold = 300 * time.Millisecond
)

type try struct {
	answer, problem string
	ttl             int
	took            time.Duration
}

func (s *Server) measure(command wire.Measure) (wire.Tallies, error) {
	// A pod with no cluster DNS can still try everything else.
	names, namesErr := s.resolver()
	tries, most := make([][]try, len(command.Series)), 0
	for i, series := range command.Series {
		if series.Protocol == wire.DNS && namesErr != nil {
			return wire.Tallies{}, namesErr
		}
		tries[i] = make([]try, min(series.Count, maxAttempts))
		most = max(most, len(tries[i]))
	}
	tick := time.NewTicker(tryInterval)
	defer tick.Stop()
	var trying sync.WaitGroup
	began := time.Now()
	for n := range most {
		for i, series := range command.Series {
			if n < len(tries[i]) {
				time.Sleep(time.Until(began.Add(time.Duration(n*series.IntervalMillis) * time.Millisecond)))
				<-tick.C
				trying.Go(func() { tries[i][n] = tryOnce(series, names) })
			}
		}
	}
	trying.Wait()
	var reply wire.Tallies
	for _, series := range tries {
		reply.Tallies = append(reply.Tallies, tally(series))
	}
	return reply, nil
}

func tryOnce(series wire.Series, names resolver) (t try) {
	defer func(began time.Time) { t.took = time.Since(began) }(time.Now())
	if series.Protocol == wire.DNS {
		names.server = cmp.Or(series.Address, names.server)
		resolution := names.ask(series.Name+names.suffix, dns.StringToType[string(series.Type)])
		if resolution.Error != "" && resolution.Error != wire.NXDomain {
			return try{problem: resolution.Error}
		}
		return try{answer: cmp.Or(strings.Join(resolution.Records, " "), wire.NXDomain), ttl: resolution.TTL}
	}
	switch pod, resent, err := askName(series, tryTimeout); {
	case err != nil:
		return try{problem: classify(err)}
	case resent:
		return try{problem: wire.TimedOut}
	default:
		return try{answer: pod}
	}
}

func tally(tries []try) wire.Tally {
	result := wire.Tally{Answers: map[string]int{}}
	var delays []float64
	for _, t := range tries {
		switch {
		case t.problem == wire.TimedOut:
			result.Lost++
			continue
		case t.problem != "":
			result.Refused, result.Error = result.Refused+1, t.problem
			continue
		case t.took > wire.SlowMillis*time.Millisecond:
			result.Slow++
		default:
			result.Answers[t.answer]++
		}
		delays, result.TTL = append(delays, float64(t.took.Microseconds())/1000), max(result.TTL, t.ttl)
	}
	if slices.Sort(delays); len(delays) > 0 {
		result.MedianMillis, result.MaxMillis = delays[len(delays)/2], delays[len(delays)-1]
	}
	return result
}

// podMTU is that of the first interface that has a routable address, or 0.
func podMTU() int {
	interfaces, _ := net.Interfaces()
	for _, candidate := range interfaces {
		addresses, _ := candidate.Addrs()
		for _, address := range addresses {
			if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
				return candidate.MTU
			}
		}
	}
	return 0
}
