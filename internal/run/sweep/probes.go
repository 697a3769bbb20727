package sweep

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"probe-conformance/internal/spec/observe"
	"probe-conformance/internal/witness/wire"
)

const (
	probePatience = 45 * time.Second
	// probeWindow is how long a container must have listened before the absence of probes means anything.
	probeWindow = 10 * time.Second
	// enoughProbes, to a sibling container, show that the kubelet was at work meanwhile.
	enoughProbes = 3
	// A witness writes at least every two seconds, so a longer silence shows a starved node.
	longestSilence = 6 * time.Second
	// A probe that races a container's start may fail without fault.
	bootRace = 2 * time.Second
)

var timedOut = regexp.MustCompile(`(?i)time ?out|timed out|deadline exceeded|within \d+`)

// journal is what one container's log says of its probes. All its times are on the node's clock.
type journal struct {
	booted, last time.Time
	arrivals     []time.Time
	// stalled is whether the witness fell silent, or a caller gave up on it.
	stalled bool
}

func parseJournal(log []byte) (journal, error) {
	var j journal
	seq := 0
	for line := range bytes.Lines(log) {
		var entry wire.Entry
		if json.Unmarshal(line, &entry) != nil || entry.Seq == 0 {
			continue
		}
		if seq++; entry.Seq != seq {
			return journal{}, errors.New("its log has a gap")
		}
		if entry.Boot != 1 {
			return journal{}, errors.New("it restarted")
		}
		j.stalled = j.stalled || entry.Kind == wire.Abandoned || seq > 1 && entry.Time.Sub(j.last) > longestSilence
		j.last = entry.Time
		switch entry.Kind {
		case wire.Booted:
			j.booted = entry.Time
		case wire.Requested:
			j.arrivals = append(j.arrivals, entry.Time)
		}
	}
	if j.booted.IsZero() {
		return journal{}, errors.New("its log shows no start")
	}
	return j, nil
}

// probeEvidence is what is known of one container's probe.
type probeEvidence struct {
	check   check
	ready   bool
	journal journal
	// siblings are the arrivals at the pod's other containers.
	siblings [][]time.Time
	// complaint is the kubelet's latest event about the probe.
	complaint   string
	complaintAt time.Time
}

// judgeProbe leaves the finding undecided until the evidence is enough.
func judgeProbe(e probeEvidence, window time.Duration) finding {
	j := e.journal
	if e.ready && len(j.arrivals) > 0 {
		return passed()
	}
	listened := j.last.Sub(j.booted)
	if listened < window || j.stalled {
		return finding{}
	}
	seconds := listened.Round(time.Second)
	if e.ready {
		return failed(passesUnprobed, "the container is ready, though no probe reached it in %s", seconds)
	}

	complained := e.complaintAt.Sub(j.booted) >= bootRace
	slow := complained && timedOut.MatchString(e.complaint)
	if len(j.arrivals) > 0 {
		if len(j.arrivals) >= enoughProbes && complained && !slow && e.complaintAt.After(j.arrivals[enoughProbes-1]) {
			return failed(answersRejected, "%s", e.complaint)
		}
		return finding{}
	}
	kubeletAtWork := slices.ContainsFunc(e.siblings, func(arrivals []time.Time) bool {
		return len(arrivals) >= enoughProbes && arrivals[len(arrivals)-enoughProbes].After(j.booted)
	})
	switch {
	case !kubeletAtWork:
		return finding{}
	case e.check == execProbe && (slow || !complained):
		return finding{} // exec probes are the first to starve on a busy node
	case slow:
		return failed(probesTimeOut, "%s", e.complaint)
	case complained:
		return failed(probesDoNotArrive, "%s", e.complaint)
	case listened >= 3*window: // events are rate-limited, so there may be none
		return failed(probesDoNotArrive, "no probe arrived in %s", seconds)
	}
	return finding{}
}

func (w *batch) checkProbes(ctx context.Context, m member, wanted *corev1.Pod) {
	pending := slices.Clone(probeChecks)
	for began := time.Now(); len(pending) > 0 && observe.Pause(ctx, pollInterval); {
		unready := slices.ContainsFunc(pending, func(c check) bool { return !w.pods.containerReady(m.pod, string(c)) })
		// Logs and events are worth reading only once they can settle something.
		if unready && time.Since(began) < w.scaled(probeWindow)-bootRace {
			continue
		}
		evidence, err := w.probeEvidence(ctx, m, unready)
		overdue := w.expired(began, probePatience)
		pending = slices.DeleteFunc(pending, func(c check) bool {
			f := finding{}
			if err == nil {
				f = judgeProbe(evidence[c], w.scaled(probeWindow))
			}
			switch {
			case f.symptom != noSymptom && w.rewritten(m, wanted, c):
				f.detail += " (admission changed this probe)"
			case !f.decided() && overdue:
				f = whyUnjudged(evidence[c], err)
			}
			w.record(ctx, m.node, c, f)
			return f.decided()
		})
		if len(pending) > 0 {
			observe.Pause(ctx, time.Second)
		}
	}
}

func whyUnjudged(e probeEvidence, err error) finding {
	switch {
	case err != nil:
		return unknown("the pod's journal cannot be read: %v", err)
	case e.journal.stalled || timedOut.MatchString(e.complaint):
		return unknown("the node is too busy to judge; lighten its load or raise --patience")
	}
	return unknown("the kubelet reported no result; look at its log")
}

// probeEvidence reads readiness before the journals, so that they hold whatever probe made a container ready.
func (w *batch) probeEvidence(ctx context.Context, m member, withEvents bool) (map[check]probeEvidence, error) {
	ctx, cancel := context.WithTimeout(ctx, w.scaled(requestTimeout))
	defer cancel()
	var events []corev1.Event
	if withEvents {
		events = w.events(ctx, m.pod)
	}
	evidence := map[check]probeEvidence{}
	var arrivals [][]time.Time
	for _, c := range probeChecks {
		e := probeEvidence{check: c, ready: w.pods.containerReady(m.pod, string(c))}
		log, err := w.pods.client.GetLogs(m.pod, &corev1.PodLogOptions{Container: string(c)}).Do(ctx).Raw()
		if err != nil {
			return nil, err
		}
		if e.journal, err = parseJournal(log); err != nil {
			return nil, err
		}
		for _, event := range events {
			if event.Reason == "Unhealthy" && event.InvolvedObject.FieldPath == "spec.containers{"+string(c)+"}" {
				e.complaint, e.complaintAt = event.Message, event.LastTimestamp.Time
			}
		}
		evidence[c], arrivals = e, append(arrivals, e.journal.arrivals)
	}
	for i, c := range probeChecks {
		e := evidence[c]
		e.siblings = slices.Delete(slices.Clone(arrivals), i, i+1)
		evidence[c] = e
	}
	return evidence, nil
}

// rewritten is whether admission, such as a mesh's injector, changed where a probe goes.
func (w *batch) rewritten(m member, wanted *corev1.Pod, c check) bool {
	handler := func(pod *corev1.Pod) corev1.ProbeHandler {
		for _, container := range pod.Spec.Containers {
			if container.Name == string(c) && container.ReadinessProbe != nil {
				return container.ReadinessProbe.ProbeHandler
			}
		}
		return corev1.ProbeHandler{}
	}
	admitted, listed := w.pods.get(m.pod)
	return listed && !equality.Semantic.DeepDerivative(handler(wanted), handler(&admitted))
}
