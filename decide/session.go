package decide

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"time"
	"unsafe"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/iou"
)

// Session makes predictions on one model with many settings, and reuses the
// work that they share. It keeps every candidate, but only the balls of the
// latest temperature and radius, so vary those two the least often. It serves
// one caller at a time.
type Session struct {
	model     Model
	objective iou.Objective
	seed      maphash.Seed
	solutions map[uint64][]*solution
	runs      map[diversity]*run
	balls     ballCache
}

// NewSession returns a session on a model.
func NewSession(m Model) *Session {
	return &Session{model: m, seed: maphash.MakeSeed(), solutions: map[uint64][]*solution{}, runs: map[diversity]*run{}}
}

// measured is a result, with the time that it took to compute.
type measured[T any] struct {
	value T
	cost  time.Duration
}

func measure[T any](compute func() (T, error)) (measured[T], error) {
	start := time.Now()
	value, err := compute()
	return measured[T]{value, time.Since(start)}, err
}

// solution is a labelling, stored once however often it is found.
type solution struct {
	labels []field.Label
	// point is the ball of radius 0. Its log mass is at temperature 1, and is
	// set along with known.
	point ball
	known bool
}

type diversity struct {
	lambda   float64
	boundary bool
}

// run is the DivMBest solutions so far (Batra, Yadollahpour, Guzmán-Rivera and Shakhnarovich 2012).
type run struct {
	search Search
	found  []measured[*solution]
}

// intern returns the one solution that has these labels.
func (s *Session) intern(labels []field.Label) (*solution, error) {
	hash := maphash.Bytes(s.seed, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(labels))), 2*len(labels)))
	for _, known := range s.solutions[hash] {
		if slices.Equal(known.labels, labels) {
			return known, nil
		}
	}
	if nodes, k := s.model.Size(); len(labels) != nodes || nodes == 0 {
		return nil, fmt.Errorf("a candidate has %d nodes; expected the model's %d", len(labels), nodes)
	} else if top := int(slices.Max(labels)); top >= k {
		return nil, fmt.Errorf("a candidate has label %d; expected labels from 0 to %d", top, k-1)
	}
	fresh := &solution{labels: slices.Clone(labels)}
	fresh.point.center = fresh
	s.solutions[hash] = append(s.solutions[hash], fresh)
	return fresh, nil
}

// diverse returns the solution with this index in a DivMBest run.
func (s *Session) diverse(ctx context.Context, d diversity, index int) (measured[*solution], error) {
	r := s.runs[d]
	if r == nil {
		r = new(run)
	}
	// A run that fails half way through a step cannot be resumed.
	delete(s.runs, d)
	for len(r.found) <= index {
		next, err := measure(func() (_ *solution, err error) {
			if len(r.found) == 0 {
				r.search, err = s.model.NewSearch()
			} else {
				err = r.search.Penalize(r.found[len(r.found)-1].value.labels, d.lambda, d.boundary)
			}
			if err != nil {
				return nil, err
			}
			labels, err := r.search.Best(ctx)
			if err != nil {
				return nil, err
			}
			return s.intern(labels)
		})
		if err != nil {
			return next, err
		}
		r.found = append(r.found, next)
	}
	s.runs[d] = r
	return r.found[index], nil
}

// lowest returns the labelling of lowest energy, with which every run starts.
func (s *Session) lowest(ctx context.Context, given [][]field.Label) (measured[*solution], error) {
	if len(given) > 0 {
		first, err := s.intern(given[0])
		return measured[*solution]{value: first}, err
	}
	for _, r := range s.runs {
		return r.found[0], nil
	}
	return s.diverse(ctx, diversity{}, 0)
}

// candidates returns the candidates for effective options, with their energies known.
func (s *Session) candidates(ctx context.Context, o Options) (chosen []*solution, cost time.Duration, err error) {
	limit := max(o.Candidates, o.Pool)
	if len(o.Given) > 0 {
		limit = min(limit, len(o.Given))
	}
	var repeats []*solution
	for i := 0; i < limit && len(chosen) < o.Candidates; i++ {
		var next measured[*solution]
		if len(o.Given) > 0 {
			next.value, err = s.intern(o.Given[i])
		} else {
			next, err = s.diverse(ctx, diversity{o.Lambda, o.Boundary}, i)
		}
		if err != nil {
			return nil, 0, err
		}
		cost += next.cost
		if o.Pool > o.Candidates && slices.Contains(chosen, next.value) {
			repeats = append(repeats, next.value)
		} else {
			chosen = append(chosen, next.value)
		}
	}
	chosen = append(chosen, repeats[:min(len(repeats), o.Candidates-len(chosen))]...)
	for _, c := range chosen {
		if !c.known {
			energy, err := measure(func() (float64, error) { return s.model.Energy(ctx, c.labels) })
			if err != nil {
				return nil, 0, err
			}
			c.point.LogMass, c.point.cost, c.known = -energy.value, energy.cost, true
		}
		cost += c.point.cost
	}
	return chosen, cost, nil
}
