// Package kindconfigs holds the clusters' topologies, as files that the kind CLI accepts too.
package kindconfigs

import "embed"

// Files holds the configs.
//
//go:embed *.yaml
var Files embed.FS
