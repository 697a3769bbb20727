//go:build ignore

// Command etcd is one etcd for every Kubernetes release that a node image can be built for.
package main

import (
	"os"
	"strings"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() {
	var args []string
	for _, arg := range os.Args {
		// Older kubeadm releases pass two flags under names that this etcd has retired.
		if strings.HasPrefix(arg, "--experimental-initial-corrupt-check") {
			continue
		}
		args = append(args, strings.Replace(arg, "--experimental-watch-progress", "--watch-progress", 1))
	}
	os.Args = args
	etcdmain.Main(args)
}
