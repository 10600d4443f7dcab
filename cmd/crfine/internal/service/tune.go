package service

import (
	"context"
	"os"
	"time"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/cmd/crfine/internal/batch"
	"github.com/crfine/crfine/internal/formats"
	"github.com/crfine/crfine/internal/settings"
	"github.com/crfine/crfine/learn"
)

func init() { Register("tune", withParams(tune)) }

type tuneArgs struct {
	Choice
	Folders [3]string     `json:"folders"`
	Output  string        `json:"output"`
	Metric  learn.Scoring `json:"metric"`
	Seconds float64       `json:"seconds"`
	Folds   int           `json:"folds"`
	Seed    uint64        `json:"seed"`
	Fit     string        `json:"fit"`
	Loss    string        `json:"loss"`
	Keep    []string      `json:"keep"`

	TruthMap formats.TruthMap `json:"truth_map"`
}

// tune searches for settings on three folders. The keywords of its Choice are held fixed.
func tune(ctx context.Context, _ *Call, args tuneArgs, start crfine.Params) (any, error) {
	data, err := batch.OpenDataset(ctx, formats.Reading{TruthMap: args.TruthMap}, args.Folders[:], start, os.Stderr)
	if err != nil {
		return nil, err
	}
	options := learn.TuneOptions{
		Scoring: args.Metric, Keep: args.Keep, Folds: args.Folds, Seed: args.Seed, Fit: args.Fit, Loss: args.Loss,
		Budget: time.Duration(min(args.Seconds, 1e9) * float64(time.Second)),
	}
	tuned, err := data.Tune(ctx, start, options, args.Output, os.Stderr)
	if err != nil {
		return nil, err
	}
	text, err := tuned.TOML()
	return map[string]any{"scores": tuned, "summary": tuned.Summary(), "toml": string(text), "settings": settingsOf(tuned.Params)}, err
}

// settingsOf returns the keywords that give p, whatever the preset. Those about
// reading the input are left to the caller.
func settingsOf(p crfine.Params) map[string]any {
	keywords := map[string]any{"preset": "deeplab", "temperature": p.Temperature, "confidence": p.Confidence}
	for _, s := range settings.Of[crfine.Params]() {
		if value := p.Get(s.Name); value != nil && s.Section != "Reading the input" && s.Section != "Resources" {
			keywords[s.Name] = value
		}
	}
	if p.Classes > 0 {
		keywords["classes"] = p.Classes
	}
	return keywords
}
