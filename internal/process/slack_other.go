//go:build !linux

package process

// WithTimerSlack only calls start: timer slack is Linux's.
func WithTimerSlack(start func() error) error { return start() }
