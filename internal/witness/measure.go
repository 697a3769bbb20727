package witness

import (
	"cmp"
	"context"
	"math/rand/v2"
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
	// openConnectionTimeout is longer, because it must tell a connection that was cut from one that lost a packet.
	openConnectionTimeout = 4 * time.Second
	shortestInterval      = 10 * time.Millisecond
	// pauseAfter stops the traffic, and the growth of the results, when nobody collects them any more.
	pauseAfter = 30 * time.Second
)

// meter runs series of tries in the background, and keeps their results until they are collected.
type meter struct {
	mu          sync.Mutex
	series      map[int]wire.Series
	stop        map[int]context.CancelFunc
	lastCommand time.Time
	results     []wire.Try
	// collected counts the results that the caller has confirmed, which are no longer kept.
	collected int
}

func (s *Server) measure(command wire.Measure) (wire.Measured, error) {
	m := &s.meter
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lastCommand, m.series = time.Now(), map[int]wire.Series{}
	stop := map[int]context.CancelFunc{}
	for _, series := range command.Series {
		m.series[series.ID] = series
		if stop[series.ID] = m.stop[series.ID]; stop[series.ID] == nil {
			ctx, cancel := context.WithCancel(context.Background())
			stop[series.ID] = cancel
			go s.runSeries(ctx, series)
		}
	}
	for id, cancel := range m.stop {
		if stop[id] == nil {
			cancel()
		}
	}
	m.stop = stop

	confirmed := min(max(0, command.Received-m.collected), len(m.results))
	m.results, m.collected = m.results[confirmed:], m.collected+confirmed
	return wire.Measured{Now: time.Now(), Tries: slices.Clone(m.results)}, nil
}

// current returns the newest settings of a series, and whether it should make a try now.
func (m *meter) current(old wire.Series) (series wire.Series, active bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	series, wanted := m.series[old.ID]
	return cmp.Or(series, old), wanted && time.Since(m.lastCommand) < pauseAfter
}

func (m *meter) add(try wire.Try) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.results = append(m.results, try)
}

func intervalOf(series wire.Series) time.Duration {
	return max(shortestInterval, time.Duration(series.IntervalMillis)*time.Millisecond)
}

// runSeries starts at a random moment within its interval, so that the tries of many series are spread out.
func (s *Server) runSeries(ctx context.Context, series wire.Series) {
	names, namesErr := s.resolver()
	var open openConnection
	defer open.close()
	previous := make(chan struct{})
	close(previous)
	for timer := time.NewTimer(rand.N(intervalOf(series))); ; timer.Reset(intervalOf(series)) {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		var active bool
		if series, active = s.meter.current(series); !active {
			continue
		}
		if series.KeepOpen {
			s.meter.add(timed(series, open.try))
			continue
		}
		attempt := tryNewFlow
		if series.Protocol == wire.DNS {
			attempt = func(series wire.Series) wire.Try { return tryQuestion(series, names, namesErr) }
		}
		done := make(chan struct{})
		go func(series wire.Series, previous <-chan struct{}) {
			defer close(done)
			try := timed(series, attempt)
			<-previous // A lost try ends after later ones, and the results must stay in order.
			s.meter.add(try)
		}(series, previous)
		previous = done
	}
}

func timed(series wire.Series, attempt func(wire.Series) wire.Try) wire.Try {
	start := time.Now()
	try := attempt(series)
	try.Series, try.Start, try.Took = series.ID, start, time.Since(start)
	return try
}

func tryNewFlow(series wire.Series) wire.Try {
	switch pod, resent, err := askName(series, tryTimeout); {
	case err != nil:
		return wire.Try{Error: classify(err)}
	case resent:
		return wire.Try{Error: wire.TimedOut}
	default:
		return wire.Try{Answer: pod}
	}
}

func tryQuestion(series wire.Series, names resolver, namesErr error) wire.Try {
	if namesErr != nil {
		return wire.Try{Error: namesErr.Error()}
	}
	names.server = cmp.Or(series.Address, names.server)
	resolution := names.ask(series.Name+names.suffix, dns.StringToType[string(series.Type)])
	if resolution.Error != "" && resolution.Error != wire.NXDomain {
		return wire.Try{Error: resolution.Error}
	}
	return wire.Try{Answer: cmp.Or(strings.Join(resolution.Records, " "), wire.NXDomain), TTL: resolution.TTL}
}

// openConnection is the one connection of a series with KeepOpen.
type openConnection struct{ conn net.Conn }

func (o *openConnection) try(series wire.Series) wire.Try {
	if o.conn == nil {
		conn, err := net.DialTimeout("tcp", series.Address, tryTimeout)
		if err != nil {
			return wire.Try{Error: classify(err)}
		}
		o.conn = conn
	}
	_ = o.conn.SetDeadline(time.Now().Add(openConnectionTimeout)) // If it fails, so does the request.
	reply, err := askOverHTTP(o.conn, series)
	if err != nil {
		o.close()
		return wire.Try{Error: classify(err)}
	}
	return wire.Try{Answer: strings.TrimSpace(string(reply))}
}

func (o *openConnection) close() {
	if o.conn != nil {
		_ = o.conn.Close()
		o.conn = nil
	}
}

// podMTU returns the MTU of the first interface that has a routable address, or 0.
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
