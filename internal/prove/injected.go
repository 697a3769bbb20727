package prove

import "probe-conformance/internal/faults"

// admission completes a case whose fault is the meddling of the same name.
func admission(c Case) Case {
	c.Fault = faults.Admission(c.Name)
	return c
}

var harmless = []Case{
	admission(Case{Name: "faithful-mesh", Summary: "A mesh injects a sidecar and sends HTTP, TCP and gRPC probes through it, correctly", Also: ".*"}),
}

var injected = []Case{
	admission(Case{Name: "query-escaped", Summary: "A mesh escapes the query", Catchers: "http/query-string"}),
}
