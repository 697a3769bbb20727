// Package progress is how set-up tells a person what it is doing.
package progress

// Reporter is safe for concurrent use.
type Reporter interface {
	// Step prints one line.
	Step(format string, args ...any)
	// Wait announces something slow, such as "Compiling etcd", and repeats it until done is called.
	Wait(what string) (done func())
}
