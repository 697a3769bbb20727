package sweep

import (
	"fmt"

	"probe-conformance/internal/report"
)

// check is a column of the node table.
type check string

const (
	execProbe check = "exec"
	httpProbe check = "http"
	tcpProbe  check = "tcp"
	grpcProbe check = "grpc"
	podToPod  check = "pod-to-pod"
	service   check = "service"
	dns       check = "dns"
)

var (
	networkProbes = []check{httpProbe, tcpProbe, grpcProbe}
	probeChecks   = append([]check{execProbe}, networkProbes...)
	allChecks     = []check{execProbe, httpProbe, tcpProbe, grpcProbe, podToPod, service, dns}
)

// symptom is the way in which a check failed.
type symptom int

const (
	noSymptom symptom = iota

	probesTimeOut
	probesDoNotArrive
	answersRejected
	passesUnprobed

	cutOff
	cannotSend
	cannotReceive
	someUnreachable
	noLinkWorks

	// unanswered is a Service that leads nowhere, or a name server that is silent.
	unanswered
	// unpublished is a name server that answers, but has no record.
	unpublished
	stale
	erratic
)

// finding is the verdict on one check of one node. The zero value is a check that has not been decided.
type finding struct {
	outcome report.Outcome
	symptom symptom
	detail  string
}

func (f finding) decided() bool { return f.outcome != "" }

func passed() finding { return finding{outcome: report.Passed} }

func failed(s symptom, format string, args ...any) finding {
	return finding{report.Failed, s, fmt.Sprintf(format, args...)}
}

func unknown(format string, args ...any) finding {
	return finding{report.Inconclusive, noSymptom, fmt.Sprintf(format, args...)}
}

// observation is all that was found out about one node.
type observation struct {
	node string
	// obstacle is why the node's pod did not start.
	obstacle error
	findings map[check]finding
}

// ProbesWork is whether a node's kubelet can be relied on to make pods ready, whatever else is wrong there.
func ProbesWork(node report.NodeResult) bool {
	exec, _ := node.Check(string(execProbe))
	http, _ := node.Check(string(httpProbe))
	return exec.Outcome == report.Passed && http.Outcome == report.Passed
}
