package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"probe-conformance/internal/run"
	"probe-conformance/internal/witness/image"
)

func newVersionCommand(s streams) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version, and the name of the fixture image",
		Args:  takes(),
		RunE: func(*cobra.Command, []string) error {
			name, err := image.Name()
			if err != nil {
				name = "none: " + err.Error()
			}
			_, err = fmt.Fprintf(s.Out, "probe-conformance %s (%s, %s/%s)\nfixture image: %s\n",
				run.ToolVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH, name)
			return err
		},
	}
}
