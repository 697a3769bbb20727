package witness

import (
	"encoding/json"
	"io"
	"net/http"
	"time"

	"probe-conformance/internal/witness/wire"
)

// An exit waits this long for its acknowledgement to leave.
const exitDelay = 50 * time.Millisecond

func (s *Server) controlHandler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST "+wire.RulePath, handle(s.addRule))
	mux.Handle("POST "+wire.ExitPath, handle(s.exitBoot))
	mux.Handle("POST "+wire.ConnectPath, handle(s.connect))
	mux.Handle("POST "+wire.MeasurePath, handle(s.measure))
	mux.Handle("POST "+wire.ResolvePath, handle(s.resolve))
	return mux
}

func handle[Command, Reply any](do func(Command) (Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// Reading to the end lets the server notice a caller that leaves.
		body, err := io.ReadAll(r.Body)
		var command Command
		if err == nil {
			err = json.Unmarshal(body, &command)
		}
		var reply Reply
		if err == nil {
			reply, err = do(command)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_ = json.NewEncoder(w).Encode(reply)
	}
}

func (s *Server) addRule(rule wire.Rule) (wire.Ack, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.rules.add(rule); err != nil {
		return wire.Ack{}, err
	}
	closed, err := s.syncTCP()
	if err != nil {
		return wire.Ack{}, err
	}
	entry := wire.Entry{Kind: wire.Scripted, Closed: closed}
	if rule.Boot == 0 || rule.Boot == s.journal.boot {
		entry.Role = rule.Role
	}
	return wire.Ack{Seq: s.journal.write(entry)}, nil
}

func (s *Server) exitBoot(exit wire.Exit) (wire.Ack, error) {
	seq := s.journal.write(wire.Entry{Kind: wire.Scripted, Reply: "exit"})
	if exit.Boot == s.journal.boot {
		time.AfterFunc(exitDelay, func() { s.exit <- exit.Code })
	}
	return wire.Ack{Seq: seq}, nil
}
