package run

import "runtime/debug"

// toolVersion is set by the linker.
var toolVersion string

// ToolVersion names this build, for reports.
func ToolVersion() string {
	if toolVersion != "" {
		return toolVersion
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
