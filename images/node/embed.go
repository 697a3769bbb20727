// Package node holds what a built node image takes from this project. internal/kind/nodeimage assembles the image.
package node

import "embed"

// Files holds the node's own files, and the sources of etcd and CoreDNS.
//
//go:embed files programs
var Files embed.FS
