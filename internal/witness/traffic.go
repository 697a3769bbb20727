package witness

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"probe-conformance/internal/witness/wire"
)

const (
	defaultAttemptMillis = 2000
	maxAttempts          = 1000
	// A node rations the ICMP errors that refuse connections, so a long run of them takes a second each.
	maxFailures  = 2
	maxNameBytes = 253
)

func (s *Server) answerTraffic(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, s.config.Pod)
}

func (s *Server) serveUDP(address string) error {
	conn, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, conn)
	go func() {
		buffer := make([]byte, 1)
		for {
			_, caller, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo([]byte(s.config.Pod), caller)
		}
	}()
	return nil
}

func connect(command wire.Connect) (wire.Connections, error) {
	var connections wire.Connections
	failures := 0
	for range min(command.Count, maxAttempts) {
		pod, err := askName(command)
		attempt := wire.Attempt{Pod: pod}
		if err != nil {
			attempt = wire.Attempt{Error: classify(err)}
		}
		connections.Attempts = append(connections.Attempts, attempt)
		if err != nil {
			failures++
		}
		if attempt.Error == wire.TimedOut || failures == maxFailures {
			break
		}
	}
	return connections, nil
}

func askName(command wire.Connect) (string, error) {
	deadline := time.Now().Add(time.Duration(cmp.Or(command.TimeoutMillis, defaultAttemptMillis)) * time.Millisecond)
	dialer, network := net.Dialer{Deadline: deadline, KeepAlive: -1}, "tcp"
	if command.Protocol == wire.UDP {
		dialer.LocalAddr, network = &net.UDPAddr{Port: command.SourcePort}, "udp"
	}
	conn, err := dialer.Dial(network, command.Address)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close() }()
	if err := conn.SetDeadline(deadline); err != nil {
		return "", err
	}
	if _, err := fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n\r\n", command.Address); err != nil {
		return "", err
	}
	if command.Protocol == wire.UDP {
		name := make([]byte, maxNameBytes)
		n, err := conn.Read(name)
		return string(name[:n]), err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("status %d", response.StatusCode) // a proxy's, not a pod's
	}
	name, err := io.ReadAll(io.LimitReader(response.Body, maxNameBytes))
	return string(name), err
}

// classify drops addresses from an error, so that like failures compare equal.
func classify(err error) string {
	var errno syscall.Errno
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return wire.Refused
	case os.IsTimeout(err):
		return wire.TimedOut
	case errors.As(err, &errno):
		return errno.Error()
	default:
		return err.Error()
	}
}
