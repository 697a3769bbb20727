// Command witness runs in every fixture container. It gives probes the configured answers, and records each probe.
package main

import (
	"fmt"
	"os"
	"runtime"

	"probe-conformance/internal/witness"
)

func main() {
	// A witness mostly waits. With one thread of Go code, each wake-up costs the node under test less.
	runtime.GOMAXPROCS(1)
	code, err := witness.Main(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "witness:", err)
	}
	os.Exit(code)
}
