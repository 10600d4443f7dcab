package service

import (
	"context"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/internal/formats/graphfile"
)

func init() { Register("superpixels", withParams(superpixelGraph)) }

type superpixelGraphArgs struct {
	Choice
	crfine.SuperpixelOptions
}

// superpixelGraph returns the arrays of a graph file.
func superpixelGraph(ctx context.Context, call *Call, args superpixelGraphArgs, p crfine.Params) (any, error) {
	in, err := call.refineInput()
	if err != nil {
		return nil, err
	}
	crf, err := crfine.NewSuperpixelCRF(ctx, in, p, args.SuperpixelOptions)
	if err != nil {
		return nil, err
	}
	g := crf.Graph
	Output[int32](call, "version")[0] = graphfile.Version
	copy(Output[float32](call, "unary", g.Nodes(), g.Labels), g.Unary)
	copy(Output[float32](call, "weights", len(g.Weights)), g.Weights)
	copy(Output[float32](call, "areas", len(g.Areas)), g.Areas)
	copy(Output[int32](call, "superpixels", crf.Map.Shape...), crf.Map.Of)
	edges := Output[int32](call, "edges", len(g.Edges), 2)
	for e, ends := range g.Edges {
		copy(edges[2*e:], ends[:])
	}
	return nil, nil
}
