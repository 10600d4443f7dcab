package decide

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/iou"
)

// ball is a [Ball], and how each candidate scores in it. One of radius 0 has no
// marginals.
type ball struct {
	Ball
	ballKey
	cost time.Duration
	// expected scores a labelling under the marginals.
	expected func(iou.Objective, []field.Label) float64
	scores   map[scoreKey]measured[float64]
}

// ballKey has a nil center for the whole model.
type ballKey struct {
	center *solution
	radius int
}

type scoreKey struct {
	candidate  *solution
	metric     iou.Metric
	objectOnly bool
}

type ballCache struct {
	temperature, share float64
	held               map[ballKey]*ball
}

// score returns the objective of a candidate, with the truth drawn from the ball.
func (s *Session) score(b *ball, c *solution) measured[float64] {
	o := s.objective
	key := scoreKey{c, o.Metric, o.ObjectOnly}
	if score, known := b.scores[key]; known {
		return score
	}
	if b.Marginals == nil {
		// Agreement is symmetric. Its cost is counted on the other side.
		if score, known := c.point.scores[scoreKey{b.center, o.Metric, o.ObjectOnly}]; known {
			return measured[float64]{value: score.value}
		}
	}
	score, _ := measure(func() (float64, error) {
		if b.Marginals == nil {
			_, labels := s.model.Size()
			return o.Agreement(c.labels, b.center.labels, labels), nil
		}
		return b.expected(o, c.labels), nil
	})
	if b.scores == nil {
		b.scores = map[scoreKey]measured[float64]{}
	}
	b.scores[key] = score
	return score
}

// ballKeys returns the ball that the options put around each candidate.
func ballKeys(candidates []*solution, o Options) []ballKey {
	keys := make([]ballKey, len(candidates))
	for i, c := range candidates {
		nodes := len(c.labels)
		// The allowance is for shares such as 0.29, which fall just short in binary.
		radius := int(math.Floor(o.Radius*float64(nodes) + 1e-9))
		for _, other := range candidates {
			if o.Disjoint && other != c {
				radius = min(radius, (hamming(c.labels, other.labels)-1)/2)
			}
		}
		if radius < nodes {
			keys[i] = ballKey{c, radius}
		}
	}
	return keys
}

func hamming(a, b []field.Label) (distance int) {
	for i, label := range a {
		if label != b[i] {
			distance++
		}
	}
	return distance
}

// infer returns the balls with these keys, computing in parallel those it lacks.
func (s *Session) infer(ctx context.Context, keys []ballKey, o Options) ([]*ball, error) {
	cache := &s.balls
	balls := make([]*ball, len(keys))
	var missing []*ball
	for i, key := range keys {
		if key.center != nil && key.radius == 0 {
			balls[i] = &key.center.point
			continue
		}
		if cache.temperature != o.Temperature {
			*cache = ballCache{temperature: o.Temperature, held: map[ballKey]*ball{}}
		}
		if key.center != nil && cache.share != o.Radius {
			cache.share = o.Radius
			maps.DeleteFunc(cache.held, func(key ballKey, _ *ball) bool { return key.center != nil })
		}
		if cache.held[key] == nil {
			cache.held[key] = &ball{ballKey: key}
			missing = append(missing, cache.held[key])
		}
		balls[i] = cache.held[key]
	}
	if len(missing) == 0 {
		return balls, nil
	}
	err := parallel.Try(ctx, o.Threads, len(missing), func(_, task int) error { return s.fill(ctx, missing[task], o.Temperature) })
	if err != nil {
		*cache = ballCache{}
	}
	return balls, err
}

func (s *Session) fill(ctx context.Context, b *ball, temperature float64) (err error) {
	start := time.Now()
	var center []field.Label
	if b.center != nil {
		center = b.center.labels
	}
	if b.Ball, err = s.model.Ball(ctx, center, b.radius, temperature); err != nil {
		return err
	}
	nodes, labels := s.model.Size()
	if b.Marginals == nil || b.Marginals.Channels != labels || len(b.Marginals.Data) != nodes*labels {
		return fmt.Errorf("the model's marginals do not have its %d nodes and %d labels", nodes, labels)
	}
	b.expected = s.objective.Scorer(b.Marginals)
	b.cost = time.Since(start)
	return nil
}

// weights returns each ball's share of the belief.
func weights(balls []*ball, o Options) []float64 {
	weights := make([]float64, len(balls))
	for i, b := range balls {
		// This is minus the ball's free energy, which at radius 0 is the energy.
		if weights[i] = b.LogMass; b.Marginals != nil {
			weights[i] *= o.Temperature
		}
	}
	top := slices.Max(weights)
	for i, weight := range weights {
		weights[i] = math.Exp((weight - top) / o.WeightTemperature)
	}
	return iou.Shares(weights)
}
