package service

import (
	"context"
	"fmt"
	"strings"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/cmd/crfine/internal/batch"
	"github.com/crfine/crfine/internal/formats"
)

func init() { Register("evaluate", withArgs(evaluate)) }

type evaluateArgs struct {
	Paths         [2]string        `json:"paths"`
	Ignore        *int             `json:"ignore"`
	BoundaryWidth int              `json:"boundary_width"`
	TruthMap      formats.TruthMap `json:"truth_map"`
	Multilabel    bool             `json:"multilabel"`
}

// evaluate is `crfine eval`. What that says on stderr comes back as notes.
func evaluate(ctx context.Context, _ *Call, args evaluateArgs) (any, error) {
	if args.BoundaryWidth < 0 {
		return nil, fmt.Errorf("boundary_width is %d; expected a number of pixels", args.BoundaryWidth)
	}
	var notes strings.Builder
	tally, err := batch.Evaluation{
		Predictions: args.Paths[0], Truth: args.Paths[1], Ignore: args.Ignore, BoundaryWidth: args.BoundaryWidth,
		Reading: formats.Reading{TruthMap: args.TruthMap, Multilabel: args.Multilabel}, Budget: int64(crfine.ResourceParams{}.Budget()),
	}.Run(ctx, &notes)
	if err != nil {
		return nil, err
	}
	return map[string]any{"scores": tally.Scores(), "notes": notes.String()}, nil
}
