// Command nightly is what `make merge` runs: nightly DIR PREVIOUS_DIR, of which the second may be empty.
package main

import (
	"errors"
	"fmt"
	"os"

	"probe-conformance/internal/console"
	"probe-conformance/internal/matrixrun"
	"probe-conformance/internal/nightly"
	"probe-conformance/internal/output"
	"probe-conformance/internal/report"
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
	cells, err := matrixrun.LoadCells("matrix.json")
	if err != nil {
		return 0, err
	}
	dir, err := output.PrepareDir(args[0])
	if err != nil {
		return 0, err
	}
	return nightly.Merge(console.New(os.Stdout), cells, dir, args[1])
}
