package learn

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/occurring"
	"github.com/crfine/crfine/internal/schedule"
	"github.com/crfine/crfine/internal/tiling"
	"github.com/crfine/crfine/metric"
)

// latticeBytes is about what an image's kept kernels take for each pixel.
const latticeBytes = 350

// mostLatticeBytes covers a race's first rung on photos. Later images are seldom
// seen twice with the same widths.
const mostLatticeBytes = 1 << 30

// bench runs settings on a dataset. It keeps every result, and as many examples
// as fit a quarter of the memory budget, and lattices an eighth. Those that are
// asked for first are kept, and races start with the same ones.
type bench struct {
	data      Dataset
	resources crfine.ResourceParams
	kept      []*Example
	prepared  []*crfine.Prepared
	// exampleRoom and latticeRoom are the bytes left for those two.
	exampleRoom, latticeRoom atomic.Int64
	// needs bounds the memory for refining each example that has been loaded.
	needs []crfine.Bytes

	results map[string]map[int]occurring.Counts // by settings, then example
	// places index the counts that are handed out. Label 1 keeps its own, as object scores ask for it.
	places occurring.Places
	runs   int
}

func newBench(data Dataset, resources crfine.ResourceParams) *bench {
	b := &bench{
		data: data, resources: resources, results: map[string]map[int]occurring.Counts{}, places: occurring.Places{0: 0, 1: 1},
		kept: make([]*Example, data.Len), prepared: make([]*crfine.Prepared, data.Len), needs: make([]crfine.Bytes, data.Len),
	}
	b.exampleRoom.Store(int64(resources.Budget() / 4))
	b.latticeRoom.Store(min(int64(resources.Budget()/8), mostLatticeBytes))
	return b
}

func (b *bench) close() {
	for _, prepared := range b.prepared {
		if prepared != nil {
			prepared.Close()
		}
	}
}

// example returns an example whose input uses the kept lattices, if it has any.
// No two goroutines may ask for the same one.
func (b *bench) example(ctx context.Context, i int, p crfine.Params) (Example, error) {
	if b.kept[i] != nil {
		return *b.kept[i], nil
	}
	e, err := b.data.Load(ctx, i)
	if err != nil {
		return e, err
	}
	plan, err := crfine.Inspect(ctx, e.Input, e.adapted(p))
	if err == nil {
		err = checkTruth(e.Truth, plan)
	}
	if err != nil {
		return e, fmt.Errorf("%s: %w", e.Name, err)
	}
	b.needs[i] = plan.Memory(crfine.Outputs{Probs: true})
	if b.exampleRoom.Add(-int64(len(e.Input.Image.Data)+len(e.Input.Scores.Data)+2*len(e.Truth))) < 0 {
		return e, nil
	}
	if b.latticeRoom.Add(-latticeBytes*int64(len(e.Truth))) >= 0 {
		b.prepared[i] = crfine.Prepare(e.Input)
		e.Input = b.prepared[i].Input(e.Input.Scores, e.Input.Pins)
	}
	b.kept[i] = &e
	return e, nil
}

func checkTruth(truth []field.Label, plan *crfine.Plan) error {
	if m, n := plan.Meaning, plan.Layout.Grid.Pixels(); m.Multilabel {
		if len(truth) != m.Labels*n {
			return fmt.Errorf("the truth has %d masks; expected one for each of the %d channels", len(truth)/n, m.Labels)
		}
		return nil
	}
	if len(truth) != plan.Layout.Grid.Pixels() {
		return fmt.Errorf("the truth has %d pixels; expected %d, for an image of %v", len(truth), plan.Layout.Grid.Pixels(), plan.Layout.Grid)
	}
	if plan.Meaning.Kind == field.Labels {
		return nil
	}
	for _, label := range truth {
		if _, known := plan.Meaning.Number(label); label != metric.Void && !known {
			if plan.Meaning.IDs != nil {
				return fmt.Errorf("the truth holds label %d, but the scores have only the labels %v; if it marks void pixels, give it as ignore", label, plan.Meaning.IDs)
			}
			return fmt.Errorf("the truth holds label %d, but the scores have only labels 0 to %d; if it marks void pixels, give it as ignore", label, plan.Meaning.Labels-1)
		}
	}
	return nil
}

// each calls work on some examples, as many at once as cores and half of the
// budget allow. Each takes so many bytes for a pixel besides its refinement.
func (b *bench) each(ctx context.Context, p crfine.Params, images []int, extra crfine.Bytes, work func(ctx context.Context, slot int, e Example, p crfine.Params) error) error {
	p.Memory = b.resources.Budget() / 2
	return schedule.Run(ctx, b.resources.Threads, int64(p.Memory), schedule.All(len(images)), func(slot int, share *schedule.Share) error {
		p, i := p, images[slot]
		p.Threads = share.Threads
		e, err := b.example(ctx, i, p)
		if err != nil {
			return err
		}
		if err := share.Prefer(int64(b.needs[i] + extra*crfine.Bytes(len(e.Truth)))); err != nil {
			return err
		}
		if err := work(ctx, slot, e, e.adapted(p)); err != nil {
			return fmt.Errorf("%s: %w", e.Name, tiling.InPart(err, 2))
		}
		return nil
	})
}

// counts implements evaluator.
func (b *bench) counts(ctx context.Context, p crfine.Params, images []int) ([]metric.Counts, error) {
	settings, err := p.TOML("")
	if err != nil {
		return nil, err
	}
	known := b.results[string(settings)]
	if known == nil {
		known = map[int]occurring.Counts{}
		b.results[string(settings)] = known
	}
	missing := slices.DeleteFunc(slices.Clone(images), func(i int) bool { _, ok := known[i]; return ok })
	pool.Spare() // other widths make lattices of other sizes
	fresh := make([]occurring.Counts, len(missing))
	err = b.each(ctx, p, missing, 0, func(ctx context.Context, slot int, e Example, p crfine.Params) error {
		labels := pool.Get[field.Label](len(e.Truth))
		defer pool.Put(labels)
		r, err := crfine.Refine(ctx, e.Input, p, crfine.Outputs{LabelBuffer: labels})
		if err != nil {
			return err
		}
		count := func(labels, truth []field.Label) (metric.Counts, error) {
			return metric.Count(labels, truth, metric.Void)
		}
		var counts metric.Counts
		if p.Multilabel {
			counts, err = occurring.CountChannels(labels, e.Truth, r.Shape.Pixels(), count)
		} else {
			counts, err = count(labels, e.Truth)
		}
		fresh[slot] = occurring.In(counts)
		return err
	})
	if err != nil {
		return nil, err
	}
	b.runs += len(missing)
	for slot, i := range missing {
		known[i] = fresh[slot]
	}
	counts := make([]metric.Counts, len(images))
	for slot, i := range images {
		counts[slot] = b.places.Spread(known[i])
	}
	return counts, nil
}
