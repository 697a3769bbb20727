//go:build !linux

package schedule

// withTimerSlack only calls start: timer slack is Linux's.
func withTimerSlack(start func() error) error { return start() }
