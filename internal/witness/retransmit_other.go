//go:build !linux

package witness

import "net"

// The witness runs only on Linux. This lets its tests compile elsewhere.
func retransmitted(net.Conn) bool { return false }
