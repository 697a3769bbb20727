package witness

import (
	"context"
	"io"
	"net"

	"probe-conformance/internal/witness/wire"
)

// syncTCP closes the ports whose answer is a failure and opens the others. The caller holds the lock.
func (s *Server) syncTCP() (closed []wire.Role, err error) {
	for _, l := range s.config.Listeners {
		if l.Protocol != wire.TCP {
			continue
		}
		answer, _ := s.rules.peek(l.Role)
		listener, open := s.tcp[l]
		switch {
		case answer.Fail:
			closed = append(closed, l.Role)
			if open {
				_ = listener.Close()
				delete(s.tcp, l)
			}
		case !open:
			if listener, err = net.Listen("tcp", l.Address); err != nil {
				return nil, err
			}
			s.tcp[l] = listener
			go s.accept(l.Role, listener)
		}
	}
	return closed, nil
}

func (s *Server) accept(role wire.Role, listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer func() { _ = conn.Close() }()
			request := wire.Request{Protocol: wire.TCP, Local: conn.LocalAddr().String(), Remote: conn.RemoteAddr().String()}
			if answer := s.receive(context.Background(), role, request); !answer.HangUp {
				_, _ = io.Copy(io.Discard, conn)
			}
		}()
	}
}
