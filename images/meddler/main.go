// The meddler is the program behind the admission faults of `make prove`: a webhook, and the sidecar that it injects.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"probe-conformance/internal/meddler"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := meddler.Run(ctx, os.Args[1:], os.Getenv)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "meddler:", err)
		os.Exit(2)
	}
}
