package witness

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"probe-conformance/internal/witness/wire"
)

const idleAfter = 1500 * time.Millisecond

// Server is one boot of the witness: one start of its container, the first or one after a restart.
type Server struct {
	config  Config
	journal *journal
	exit    chan int
	meter   meter

	mu      sync.Mutex
	ended   bool
	rules   *rulebook
	tcp     map[Listener]net.Listener // the open ones
	closers []io.Closer
	flows   map[string]*net.UDPConn
}

// Start opens every port and journals the boot.
func Start(config Config) (*Server, error) {
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("%w: mount a writable volume at %s", err, wire.StateDir)
	}
	journal, err := openJournal(filepath.Join(config.Dir, "journal"), config.Log)
	if err != nil {
		return nil, err
	}
	rules, err := openRulebook(filepath.Join(config.Dir, "rules"), journal.boot, config.Script.Rules)
	if err != nil {
		return nil, err
	}
	s := &Server{
		config: config, journal: journal, rules: rules, exit: make(chan int, 1),
		tcp: map[Listener]net.Listener{}, flows: map[string]*net.UDPConn{},
	}
	s.closers = []io.Closer{journal.file, rules.file}
	if err := s.open(); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// open holds the lock throughout, so that the boot is journalled before any request.
func (s *Server) open() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	socket := execSocket(s.config.Dir)
	_ = os.Remove(socket) // An earlier boot may have left it.
	control := net.JoinHostPort("127.0.0.1", strconv.Itoa(s.config.ControlPort))
	errs := []error{
		s.serveHTTP("unix", socket, http.HandlerFunc(s.answerExec), false),
		s.serveHTTP("tcp", control, s.controlHandler(), false),
	}
	for _, listener := range s.config.Listeners {
		errs = append(errs, s.listen(listener))
	}
	closed, err := s.syncTCP()
	if err := errors.Join(append(errs, err)...); err != nil {
		return err
	}
	boot := wire.Entry{Kind: wire.Booted, Closed: closed}
	if s.config.Script.Measuring {
		boot.MTU = podMTU()
	}
	s.journal.write(boot)
	return nil
}

func (s *Server) listen(l Listener) error {
	switch {
	case l.Protocol == wire.TCP:
		return nil // syncTCP opens and closes these
	case l.Protocol == wire.UDP:
		return s.serveUDP(l.Address)
	case l.Protocol == wire.GRPC || l.Protocol == wire.GRPCTLS:
		return s.serveGRPC(l)
	case l.Role == wire.Traffic:
		return s.serveHTTP("tcp", l.Address, http.HandlerFunc(s.answerTraffic), l.Protocol == wire.HTTPS)
	default:
		return s.serveHTTP("tcp", l.Address, s.probeHandler(l), l.Protocol == wire.HTTPS)
	}
}

// Run serves until the boot ends, and returns its exit code.
func (s *Server) Run(term <-chan os.Signal) int {
	defer s.close()
	script := s.config.Script
	var crash, complete <-chan time.Time
	if s.journal.boot <= script.CrashBoots {
		crash = time.After(time.Duration(script.CrashAfterMillis) * time.Millisecond)
	} else if script.CompleteAfterMillis > 0 {
		complete = time.After(time.Duration(script.CompleteAfterMillis) * time.Millisecond)
	}
	interval, idle := time.Second, idleAfter
	if script.Measuring {
		interval = heartbeat
	}
	tick := time.NewTicker(interval)
	defer tick.Stop()
	var stalls stallDetector
	for last := time.Now(); ; {
		select {
		case <-tick.C:
			if stall := stalls.beat(time.Since(last)); interval == heartbeat && stall > 0 {
				s.journal.write(wire.Entry{Kind: wire.Stalled, WaitedMillis: int(stall.Milliseconds())})
			}
			last = time.Now()
			if s.journal.silentFor() >= idle {
				s.journal.write(wire.Entry{Kind: wire.Idle})
			}
		case <-term:
			s.journal.write(wire.Entry{Kind: wire.Termed})
			if !script.IgnoreTerm {
				return s.end(script.TermExitCode)
			}
			interval, idle = wire.BeatAfterTerm, 0
			tick.Reset(interval)
		case <-crash:
			return s.end(1)
		case <-complete:
			return s.end(0)
		case code := <-s.exit:
			return s.end(code)
		}
	}
}

func (s *Server) end(code int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	s.journal.write(wire.Entry{Kind: wire.Exited, ExitCode: code, Reply: "exit " + strconv.Itoa(code)})
	return code
}

func (s *Server) close() {
	_, _ = s.measure(wire.Measure{}) // This stops every series.
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, closer := range s.closers {
		_ = closer.Close()
	}
	for _, conn := range s.flows {
		_ = conn.Close()
	}
	for _, listener := range s.tcp {
		_ = listener.Close()
	}
}
