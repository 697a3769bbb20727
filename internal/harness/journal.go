package harness

import (
	"bufio"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/internal/timeline"
	"probe-conformance/internal/wire"
)

// followJournal reads a container's log for as long as the spec runs. It comes from the kubelet, so it
// works where probes do not. Each boot repeats the whole journal, so a stream that breaks loses nothing.
func (r *recorder) followJournal(history *timeline.Pod, pod, container string) {
	var finished string // the ID of a container whose log is complete
	for pause(r.ctx, 50*time.Millisecond) {
		r.mu.Lock()
		status, gone := history.Latest().Container(container), history.Gone
		r.mu.Unlock()
		if gone {
			return
		}
		if status.Boot() == 0 || status.ContainerID == finished {
			continue
		}
		err := r.readLog(history, pod, container)
		if r.spec.refused(err) {
			r.mu.Lock()
			r.denied = err
			r.mu.Unlock()
			return
		}
		if err == nil && !status.Running() {
			finished = status.ContainerID
		}
		r.awaitChange(history, container, status.ContainerID)
	}
}

// awaitChange spares the kubelet requests for a log that has only just ended.
func (r *recorder) awaitChange(history *timeline.Pod, container, id string) {
	for deadline := time.Now().Add(2 * time.Second); time.Now().Before(deadline) && pause(r.ctx, 50*time.Millisecond); {
		r.mu.Lock()
		changed := history.Latest().Container(container).ContainerID != id
		r.mu.Unlock()
		if changed {
			return
		}
	}
}

func (r *recorder) readLog(history *timeline.Pod, pod, container string) error {
	options := &corev1.PodLogOptions{Container: container, Follow: true}
	stream, err := r.spec.client.CoreV1().Pods(r.spec.namespace).GetLogs(pod, options).Stream(r.ctx)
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
		r.mu.Lock()
		journal := history.Journals[container]
		journal.Add(entry, time.Now())
		history.Journals[container] = journal
		r.mu.Unlock()
	}
	return lines.Err()
}

// denial is the API server's refusal to show logs, if it has refused.
func (r *recorder) denial() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.denied
}
