// Command nightly is what `make merge` runs: nightly DIR PREVIOUS_DIR, of which the second may be empty.
package main

import (
	"errors"
	"fmt"
	"os"

	"probe-conformance/internal/report"
	"probe-conformance/internal/report/console"
	"probe-conformance/internal/report/output"
	"probe-conformance/internal/run/e2e"
)

func main() {
	status, err := run(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "nightly:", err)
		status = report.ExitCannotJudge
	}
	os.Exit(status)
}

func run(args []string) (int, error) {
	if len(args) != 2 || args[0] == "" {
		return 0, errors.New("name the folder that holds the cells' reports, as in `make merge REPORT_DIR=reports/nightly`")
	}
	cells, err := e2e.LoadCells("matrix.json")
	if err != nil {
		return 0, err
	}
	dir, err := output.PrepareDir(args[0])
	if err != nil {
		return 0, err
	}
	verdict, err := e2e.Merge(console.New(os.Stdout), cells, dir, args[1])
	return verdict.Status, err
}
