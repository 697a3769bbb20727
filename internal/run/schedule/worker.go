package schedule

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/formatter"
	"k8s.io/klog/v2"

	"probe-conformance/internal/spec/declare"
	"probe-conformance/internal/spec/harness"
)

// WorkerCommand is the hidden command that calls Serve.
const WorkerCommand = "run-spec"

type assignment struct {
	ID      string          `json:"id"`
	Setting harness.Setting `json:"setting"`
}

// nullT stands in for testing.T: the result goes out as an update.
type nullT struct{}

func (nullT) Fail() {}

// Serve is the worker's side: it reads an assignment, runs that spec, and writes updates.
func Serve(in io.Reader, out io.Writer) error {
	var task assignment
	if err := json.NewDecoder(in).Decode(&task); err != nil {
		return fmt.Errorf("reading the assignment: %w", err)
	}
	go func() {
		_, _ = io.Copy(io.Discard, in)
		_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
	}()
	var mu sync.Mutex
	harness.Configure(task.Setting, func(update harness.Update) {
		mu.Lock()
		defer mu.Unlock()
		_ = json.NewEncoder(out).Encode(update)
	})

	klog.SetLogger(logr.Discard())
	formatter.ColorableStdOut = io.Discard // Ginkgo's console report would get among the updates
	suite, reporter := ginkgo.GinkgoConfiguration()
	suite.LabelFilter = declare.IDLabel(task.ID)
	ginkgo.RunSpecs(nullT{}, "probe-conformance", suite, reporter)
	return nil
}
