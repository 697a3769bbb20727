package schedule

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

const timerSlack = 3 * time.Millisecond

// withTimerSlack lets the timers of a spec's process fire a little late. No node or engine inherits that.
// A Go program that mostly waits otherwise spends much of its CPU on naps of microseconds.
func withTimerSlack(start func() error) error {
	// Slack belongs to a thread, and is inherited from it. Without it a program is only costlier, so errors do not matter.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(timerSlack), 0, 0, 0)
	defer func() { _ = unix.Prctl(unix.PR_SET_TIMERSLACK, 0, 0, 0, 0) }() // Zero restores the thread's default.
	return start()
}
