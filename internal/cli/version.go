package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"probe-conformance/internal/witnessimage"
)

// version is set by the linker.
var version string

// Version names this build, for reports.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func newVersionCommand(s streams) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version, and the name of the fixture image",
		Args:  takes(),
		RunE: func(*cobra.Command, []string) error {
			image, err := witnessimage.Name()
			if err != nil {
				image = "none: " + err.Error()
			}
			_, err = fmt.Fprintf(s.Out, "probe-conformance %s (%s, %s/%s)\nfixture image: %s\n",
				Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH, image)
			return err
		},
	}
}
