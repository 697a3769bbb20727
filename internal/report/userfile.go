package report

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"

	"probe-conformance/internal/report/escape"
)

// MaxUserFile is the size limit of a pod patch or a list of waivers. Both have to fit in a Job's annotations.
const MaxUserFile = 100 << 10

var errOverLimit = errors.New("over the limit")

// ParseFile reads the file that a flag names. Its errors name the flag and the file.
func ParseFile[Parsed any](flag, path string, parse func([]byte) (Parsed, error)) (parsed Parsed, err error) {
	content, err := readBounded(path, MaxUserFile)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return parsed, fmt.Errorf("%s: cannot read %q: %w; name a YAML file", flag, path, pathErr.Err)
	} else if err != nil {
		return parsed, fmt.Errorf("%s %q is over the limit of %d KiB: name a smaller file", flag, path, MaxUserFile>>10)
	}
	if parsed, err = parse(content); err != nil {
		problem := strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " ")
		return parsed, fmt.Errorf("%s %q: %s; correct the file", flag, path, escape.Clip(problem, 400))
	}
	return parsed, nil
}

// DecodeYAML reads a file that has just one document.
func DecodeYAML(content []byte, document *yamlv3.Node) error {
	decoder := yamlv3.NewDecoder(bytes.NewReader(content))
	if err := decoder.Decode(document); errors.Is(err, io.EOF) {
		return errors.New("it is empty")
	} else if err != nil {
		return err
	}
	for {
		var next yamlv3.Node
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case next.Content[0].Tag != "!!null":
			return fmt.Errorf("line %d: a second document begins, and only one is read", next.Line)
		}
	}
}

// OneOf refuses a word that a field does not allow.
func OneOf[Word ~string](field string, value Word, allowed ...Word) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s is %.40q, and must be one of %q", field, value, allowed)
}

func readBounded(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.Size() > limit {
		return nil, errOverLimit
	}
	// A pipe has no size to ask for.
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, errOverLimit
	}
	return data, err
}
