// Command probe-conformance checks that Kubernetes probes do what Kubernetes promises.
package main

import (
	"os"

	"probe-conformance/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args, os.Stdin, os.Stdout, os.Stderr)) }
