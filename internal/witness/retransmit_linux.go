package witness

import (
	"net"

	"golang.org/x/sys/unix"
)

// retransmitted leaves out a segment that the peer reports having got twice, since that one was only late.
func retransmitted(conn net.Conn) (resent bool) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return false
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
			resent = err == nil && info.Total_retrans > info.Dsack_dups
		})
	}
	return resent
}
