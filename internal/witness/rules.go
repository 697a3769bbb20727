package witness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"probe-conformance/internal/witness/wire"
)

// rulebook picks the answers of one boot. The server's lock guards it.
type rulebook struct {
	boot  int
	rules []wire.Rule
	used  map[int]int // requests answered, by index of rule
	file  *os.File
}

// openRulebook adds to the script's rules those that earlier boots were sent.
func openRulebook(path string, boot int, script []wire.Rule) (*rulebook, error) {
	earlier, file, err := openLines(path)
	if err != nil {
		return nil, err
	}
	book := &rulebook{boot: boot, rules: slices.Clone(script), used: map[int]int{}, file: file}
	for line := range bytes.Lines(earlier) {
		var rule wire.Rule
		if err := json.Unmarshal(line, &rule); err != nil {
			return nil, fmt.Errorf("reading %s: %w", path, err)
		}
		book.rules = append(book.rules, rule)
	}
	return book, nil
}

func (b *rulebook) add(rule wire.Rule) error {
	if err := json.NewEncoder(b.file).Encode(rule); err != nil {
		return err
	}
	b.rules = append(b.rules, rule)
	return nil
}

// peek returns the role's next answer and the index of its rule, or -1.
func (b *rulebook) peek(role wire.Role) (wire.Answer, int) {
	for i, rule := range slices.Backward(b.rules) {
		if rule.Role == role && (rule.Boot == 0 || rule.Boot == b.boot) && len(rule.Answers) > 0 {
			return rule.Answers[min(b.used[i], len(rule.Answers)-1)], i
		}
	}
	return wire.Answer{}, -1
}

func (b *rulebook) take(role wire.Role) wire.Answer {
	answer, i := b.peek(role)
	b.used[i]++
	return answer
}
