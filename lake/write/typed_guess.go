package write

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/lakefs/lakefs/internal/ingest/input"
	"github.com/lakefs/lakefs/internal/rows/typed"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
)

const (
	// A schema is guessed from sampleBytes of inputs that have worthGuessing or more.
	sampleBytes   = 4 * units.MiB
	worthGuessing = 4 * sampleBytes
)

var (
	errSampled    = errors.New("the sample is complete")
	errWrongGuess = errors.New("the first rows do not tell the schema")
)

// guess spares a large input its first reading. It takes the schema from the first
// rows, and the write infers one from all as it goes. Unless the two are the same
// and no row is bad, the write starts over, so the outcome is that of a survey.
type guess struct {
	*inputSupply
	sampled *typed.Inferred
	proved  bool
}

// newGuess returns nil unless the rows are many, and can be read again.
func newGuess(rows supply) *guess {
	s, ok := rows.(*inputSupply)
	if !ok || s.total < worthGuessing || slices.ContainsFunc(s.inputs, func(in Input) bool { return !in.repeatable }) {
		return nil
	}
	switch input.Extension(s.inputs[0].Name) {
	case ".json", ".jsonl", ".ndjson":
	default:
		return nil // CSV is read to its end before it gives a row
	}
	own := &inputSupply{inputs: s.inputs, options: s.options, progress: s.progress, total: s.total}
	own.options.Warn = own.warn
	return &guess{inputSupply: own}
}

func (g *guess) survey(ctx context.Context, _ *lake.Type) (_ *typed.Inferred, err error) {
	g.sampled, err = inferFrom(ctx, func(emit input.Emit) error {
		left, first := sampleBytes, &inputSupply{inputs: g.inputs[:1]}
		err := first.read(input.Options{Format: g.options.Format, Encoding: g.options.Encoding}, func(block *input.Block) error {
			if left -= block.Size(); left < 0 {
				return errSampled
			}
			return emit(block)
		})
		if errors.Is(err, errSampled) {
			return nil
		}
		return err
	})
	return g.sampled, err
}

func (g *guess) prove(witnessed *typed.Inferred) error {
	g.proved = witnessed != nil && reflect.DeepEqual(witnessed.Schema, g.sampled.Schema) && slices.Equal(witnessed.Warnings, g.sampled.Warnings)
	if !g.proved {
		return errWrongGuess
	}
	return nil
}
