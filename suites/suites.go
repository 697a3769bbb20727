// Package suites holds the specs, one file a topic. They are not test files, so that the binary carries them.
package suites

import (
	"probe-conformance/internal/spec/behaviour"
	"probe-conformance/internal/spec/declare"
	h "probe-conformance/internal/spec/harness"
)

var _ = h.Hooks()

// Behaviours lists what the specs declare, by ID.
func Behaviours() []behaviour.Behaviour { return declare.Catalog() }
