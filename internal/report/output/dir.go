package output

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// PrepareDir makes the folder for a run's reports and proves that it can be written to.
// With no flag value it is $ARTIFACTS, or else a new folder under reports/.
func PrepareDir(flagValue string) (dir string, err error) {
	if dir = cmp.Or(flagValue, os.Getenv("ARTIFACTS")); dir != "" {
		err = os.MkdirAll(dir, 0o755)
	} else {
		dir, err = newRunDir("reports")
	}
	if err == nil {
		err = proveWritable(dir)
	}
	if err != nil {
		return "", fmt.Errorf("cannot write reports to %q: %w; name a writable folder with --report-dir", dir, cause(err))
	}
	return dir, nil
}

// newRunDir relies on Mkdir failing for a name that is taken, so that two runs that start together get a folder each.
func newRunDir(parent string) (string, error) {
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return parent, err
	}
	stem := filepath.Join(parent, time.Now().Format("20060102-150405"))
	for dir, n := stem, 2; ; dir, n = fmt.Sprintf("%s-%d", stem, n), n+1 {
		if err := os.Mkdir(dir, 0o755); !errors.Is(err, fs.ErrExist) {
			return dir, err
		}
	}
}

// proveWritable writes a byte, since a full disk still takes an empty file.
func proveWritable(dir string) error {
	name, err := writeTemporary(dir, []byte{'\n'})
	if err != nil {
		return err
	}
	return os.Remove(name)
}

// writeAtomically leaves either the old file or the whole new one.
func writeAtomically(path string, content []byte) error {
	name, err := writeTemporary(filepath.Dir(path), content)
	if err == nil {
		if err = os.Rename(name, path); err != nil {
			_ = os.Remove(name)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot write %q: %w", path, cause(err))
	}
	return nil
}

func writeTemporary(dir string, content []byte) (string, error) {
	file, err := os.CreateTemp(dir, ".writing-*")
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	// Some mounted file systems have no modes; the report is no less written there.
	_ = file.Chmod(0o644)
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		_ = os.Remove(file.Name())
		return "", err
	}
	return file.Name(), nil
}

// cause drops the name of the system call and of the temporary file, which mean nothing to the user.
func cause(err error) error {
	return cmp.Or(errors.Unwrap(err), err)
}
