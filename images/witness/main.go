// Command witness is the fixture program: it answers probes as it is told, and journals each one.
package main

import (
	"fmt"
	"os"

	"probe-conformance/internal/witness"
)

func main() {
	code, err := witness.Main(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "witness:", err)
	}
	os.Exit(code)
}
