package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"

	"probe-conformance/internal/report/escape"
)

// FileName is the report's name in a run's folder.
const FileName = "report.json"

const maxFileSize = 64 << 20

// The reasons for which a file is refused. Each completes a sentence that starts with the file's name.
var (
	ErrTooLarge    = errors.New("is over 64 MiB, larger than any report")
	ErrCutShort    = errors.New("is cut short")
	ErrNewerSchema = errors.New("has a newer schema")
	ErrNotAReport  = errors.New("is not a probe-conformance report")
)

// Load reads a saved report, given its path or its run's folder.
func Load(path string) (*Report, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, FileName)
	}
	data, err := readBounded(path, maxFileSize)
	if errors.Is(err, errOverLimit) {
		err = ErrTooLarge
	}
	if pathErr := (*fs.PathError)(nil); errors.As(err, &pathErr) {
		return nil, fmt.Errorf("cannot read %q: %w; name a run's %s, or its folder", path, pathErr.Err, FileName)
	}
	var r *Report
	if err == nil {
		r, err = Parse(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%q %w; %s", path, err, remedy(err))
	}
	return r, nil
}

func remedy(refusal error) string {
	switch {
	case errors.Is(refusal, ErrCutShort):
		return "copy it again from the run that wrote it"
	case errors.Is(refusal, ErrNewerSchema):
		return "upgrade probe-conformance to read it"
	default:
		return "name the " + FileName + " that a run wrote"
	}
}

// Parse reads a report in UTF-8 or UTF-16, with or without a byte order mark.
func Parse(data []byte) (*Report, error) {
	data, err := toUTF8(data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotAReport, err)
	}
	if err := checkSchemaVersion(data); err != nil {
		return nil, err
	}
	var r Report
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, explain(data, err)
	}
	if err := r.validate(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotAReport, err)
	}
	return r.Normalized(), nil
}

// toUTF8 tells UTF-16 by its mark, or else by the zero byte beside JSON's first character, which is ASCII.
func toUTF8(data []byte) ([]byte, error) {
	if len(data) >= 2 {
		little := data[0] == 0xFF && data[1] == 0xFE || data[1] == 0
		big := data[0] == 0xFE && data[1] == 0xFF || data[0] == 0
		if little || big {
			order := unicode.LittleEndian
			if big {
				order = unicode.BigEndian
			}
			return unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data[:len(data)&^1])
		}
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF")), nil
}

// checkSchemaVersion comes first, because a newer report may fail to decode for no other reason.
func checkSchemaVersion(data []byte) error {
	text := bytes.TrimSpace(data)
	if len(text) == 0 {
		return fmt.Errorf("%w: it is empty", ErrCutShort)
	}
	if text[0] != '{' {
		return fmt.Errorf("%w: it is not a JSON object", ErrNotAReport)
	}
	var header struct {
		SchemaVersion int `json:"schemaVersion"`
	}
	if err := json.NewDecoder(bytes.NewReader(bytes.TrimRight(data, " \t\r\n"))).Decode(&header); err != nil {
		return explain(data, err)
	}
	switch {
	case header.SchemaVersion > SchemaVersion:
		return fmt.Errorf("%w (version %d, and this release reads up to %d)", ErrNewerSchema, header.SchemaVersion, SchemaVersion)
	case header.SchemaVersion < 1:
		return fmt.Errorf("%w: it has no valid schemaVersion", ErrNotAReport)
	}
	return nil
}

func explain(data []byte, err error) error {
	var syntax *json.SyntaxError
	var wrongType *json.UnmarshalTypeError
	var badTime *time.ParseError
	switch {
	case errors.As(err, &badTime):
		return fmt.Errorf("%w: startedAt %.40q is not a time such as 2026-01-02T15:04:05Z", ErrNotAReport, badTime.Value)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w: its JSON never ends", ErrCutShort)
	case errors.As(err, &syntax):
		line := 1 + bytes.Count(data[:min(int(syntax.Offset), len(data))], []byte("\n"))
		return fmt.Errorf("%w: bad JSON on line %d (%w)", ErrNotAReport, line, err)
	case errors.As(err, &wrongType):
		return fmt.Errorf("%w: %s cannot be a JSON %s", ErrNotAReport, wrongType.Field, escape.Clip(wrongType.Value, 40))
	}
	return fmt.Errorf("%w: %s", ErrNotAReport, escape.Clip(escape.Line(err.Error()), 200))
}

// validate refuses what a comparison would otherwise have to guess at.
func (r *Report) validate() error {
	if r.Results == nil {
		return errors.New("it has no results")
	}
	seen := make(map[string]bool, len(r.Results))
	for i, result := range r.Results {
		switch {
		case result.ID == "":
			return fmt.Errorf("result %d has no id", i+1)
		case seen[result.ID]:
			return fmt.Errorf("it has two results for %.80q", result.ID)
		case result.Level != Required && result.Level != Advisory:
			return fmt.Errorf("%.80q has the unknown level %.40q", result.ID, result.Level)
		case !slices.Contains(Outcomes, result.Outcome):
			return fmt.Errorf("%.80q has the unknown outcome %.40q", result.ID, result.Outcome)
		}
		seen[result.ID] = true
	}
	for _, node := range r.Nodes {
		if !slices.Contains(Outcomes, node.Outcome) {
			return fmt.Errorf("node %.80q has the unknown outcome %.40q", node.Name, node.Outcome)
		}
	}
	if r.Baseline != nil {
		return r.Baseline.validate()
	}
	return nil
}
