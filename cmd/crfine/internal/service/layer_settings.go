package service

import (
	"context"
	"fmt"
	"slices"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/cmd/crfine/internal/batch"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/learn"
)

func init() {
	Register("layer-start", withArgs(layerStart))
	Register("layer-save", withParams(layerSave))
}

type kernelStart struct {
	Name          string               `json:"name"`
	Weight        float64              `json:"weight"`
	Compatibility crfine.Compatibility `json:"compatibility"`
}

type layerStartArgs struct {
	Choice
	Classes int `json:"classes"`
}

// layerStart splits settings into the numbers that a layer may learn, and a
// parameter file of the rest in which each kernel's weight is 1.
func layerStart(_ context.Context, _ *Call, args layerStartArgs) (any, error) {
	if args.Classes < 2 || args.Classes > field.MaxLabels {
		return nil, fmt.Errorf("classes is %d; expected 2 to %d (for one channel of logits z, stack 0 and z)", args.Classes, field.MaxLabels)
	}
	p, err := args.Params()
	if err != nil {
		return nil, err
	}
	p = p.Fixed()
	layer, err := learn.LayerOf(p)
	if err != nil {
		return nil, err
	}
	lambda, steps := layer.Numbers()
	bounded := p.Solver != "pgm" && p.Solver != "admm"
	if slices.Min(steps) < 0 || (bounded && slices.Max(steps) > 1) {
		return nil, fmt.Errorf("steps is %v; a layer needs steps from 0 to 1, or for pgm and admm any above 0", steps)
	}
	kernels := []kernelStart{}
	for _, k := range p.Kernels() {
		if c := *k.Compatibility; c != nil && len(c[0]) != args.Classes {
			return nil, fmt.Errorf("%s_compatibility is for %d labels, and classes is %d", k.Name, len(c[0]), args.Classes)
		}
		kernels = append(kernels, kernelStart{k.Name, *k.Weight, *k.Compatibility})
		*k.Weight, *k.Compatibility = 1, nil
	}
	config, err := p.TOML("")
	return map[string]any{"config": string(config), "solver": p.Solver, "kernels": kernels, "lambda": lambda, "steps": steps, "mix": layer.Mix}, err
}

type layerSaveArgs struct {
	Choice
	Path string `json:"path"`
}

// layerSave writes a layer's settings as a parameter file.
func layerSave(_ context.Context, _ *Call, args layerSaveArgs, p crfine.Params) (any, error) {
	for _, k := range p.Kernels() {
		// Equal weights are the Potts model, which is faster and suits any number of labels.
		if c := *k.Compatibility; len(c) == 1 && slices.Min(c[0]) == slices.Max(c[0]) {
			*k.Weight, *k.Compatibility = -*k.Weight*c[0][0], nil
		}
	}
	text, err := p.TOML("The settings of a crfine.torch.DenseCRF layer.")
	if err != nil {
		return nil, err
	}
	file, err := batch.ToFile(args.Path)
	if err != nil {
		return nil, err
	}
	return nil, file.Write(batch.Bytes(text))
}
