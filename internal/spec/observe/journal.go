package observe

import (
	"bufio"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/witness/wire"
)

// followJournal reads a container's log for as long as the spec runs. It comes from the kubelet, so it
// works where probes do not. Each boot repeats the whole journal, so a stream that breaks loses nothing.
func (s *Session) followJournal(history *timeline.Pod, pod, container string) {
	var finished string // the ID of a container whose log is complete
	for Pause(s.ctx, 50*time.Millisecond) {
		s.mu.Lock()
		status, gone := history.Latest().Container(container), history.Gone
		s.mu.Unlock()
		if gone {
			return
		}
		if status.Boot() == 0 || status.ContainerID == finished {
			continue
		}
		err := s.readLog(history, pod, container)
		if s.Refused(err) {
			s.mu.Lock()
			s.denied = err
			s.mu.Unlock()
			return
		}
		if err == nil && (!status.Running() || s.hasExited(history, container, status.Boot())) {
			finished = status.ContainerID
		}
		s.awaitChange(history, container, status.ContainerID)
	}
}

func (s *Session) hasExited(history *timeline.Pod, container string, boot int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries := history.Journals[container].Entries
	return len(entries) > 0 && entries[len(entries)-1].Kind == wire.Exited && entries[len(entries)-1].Boot == boot
}

// awaitChange spares the kubelet requests for a log that has only just ended.
func (s *Session) awaitChange(history *timeline.Pod, container, id string) {
	for deadline := time.Now().Add(2 * time.Second); time.Now().Before(deadline) && Pause(s.ctx, 50*time.Millisecond); {
		s.mu.Lock()
		changed := history.Latest().Container(container).ContainerID != id
		s.mu.Unlock()
		if changed {
			return
		}
	}
}

func (s *Session) readLog(history *timeline.Pod, pod, container string) error {
	options := &corev1.PodLogOptions{Container: container, Follow: true}
	stream, err := s.Client.CoreV1().Pods(s.Namespace).GetLogs(pod, options).Stream(s.ctx)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	lines := bufio.NewScanner(stream)
	for lines.Scan() {
		var entry wire.Entry
		if json.Unmarshal(lines.Bytes(), &entry) != nil || entry.Kind == wire.Requested && entry.Request == nil {
			continue // the kubelet writes its own errors into the stream
		}
		s.mu.Lock()
		journal := history.Journals[container]
		journal.Add(entry, time.Now())
		history.Journals[container] = journal
		s.mu.Unlock()
	}
	return lines.Err()
}

// Denial is the API server's refusal to show logs, if it has Refused.
func (s *Session) Denial() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.denied
}
