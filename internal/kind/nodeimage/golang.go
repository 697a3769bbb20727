package nodeimage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"probe-conformance/internal/kind/process"
)

// goIn runs the Go tool in a scratch folder, for static programs of this architecture.
func goIn(ctx context.Context, dir string, args ...string) (string, error) {
	cmd := process.Command(ctx, append([]string{"go"}, args...)...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Env, "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+runtime.GOARCH, "GOWORK=off", "GOTMPDIR="+dir,
		"GOGC=400") // A compile is quicker for collecting less often.
	return process.Output(cmd)
}

// downloadModule returns the folder of module@version in the module cache.
func downloadModule(ctx context.Context, scratch, module string) (string, error) {
	// Without a go.mod of its own, the folder would belong to any module above it.
	if err := os.WriteFile(filepath.Join(scratch, "go.mod"), []byte("module scratch\n"), 0o644); err != nil {
		return "", err
	}
	out, err := goIn(ctx, scratch, "mod", "download", "-json", module)
	var answer struct{ Dir, Error string }
	if json.Unmarshal([]byte(out), &answer) == nil && answer.Error != "" {
		return "", errors.New(answer.Error)
	}
	return answer.Dir, err
}

// program compiles one of programs/. Each is a module of its own, under names that can be embedded.
func (b Builder) program(ctx context.Context, name string) (string, error) {
	return b.Cache.Ensure(ctx, name+"-"+fingerprint("", "programs/"+name+".*"), func(out, scratch string) error {
		defer b.Progress.Wait("Compiling " + name)()
		for extension, file := range map[string]string{".go": "main.go", ".mod": "go.mod", ".sum": "go.sum"} {
			if err := os.WriteFile(filepath.Join(scratch, file), embeddedFile("programs/"+name+extension), 0o644); err != nil {
				return err
			}
		}
		if _, err := goIn(ctx, scratch, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", out, "main.go"); err != nil {
			return fmt.Errorf("compiling %s: %w", name, err)
		}
		return nil
	})
}
