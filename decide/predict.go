package decide

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/crfine/crfine/field"
)

// Prediction is a predictor's choice, and what it chose from. Its labellings
// are shared with the session's later predictions, and must not be changed.
type Prediction struct {
	Labels []field.Label
	// Expected is the predictor's objective at Labels, from 0 to 1. MAP has none, and gives 0.
	Expected float64
	// Candidates is nil for "map" and "crf-greedy".
	Candidates []Candidate
	// Chosen is the index of the candidate that Labels is, or −1 if it is none.
	Chosen int
	// Unconverged counts the balls whose inference stopped at its limit.
	Unconverged int
	// Cost is the time, summed over cores, that this prediction would have
	// taken with nothing to reuse.
	Cost time.Duration
}

// Candidate is one of the labellings that a predictor weighed.
type Candidate struct {
	Labels []field.Label
	Energy float64
	// Weight is the share of the belief that lies on it, or in its ball.
	Weight float64
	// Expected is the predictor's objective at Labels.
	Expected float64
}

// Predict applies one predictor to a model.
func Predict(ctx context.Context, m Model, o Options) (*Prediction, error) {
	return NewSession(m).Predict(ctx, o)
}

// Predict applies one predictor to the session's model.
func (s *Session) Predict(ctx context.Context, o Options) (*Prediction, error) {
	if s.model == nil {
		return nil, errors.New("the model is nil")
	}
	if err := errors.Join(ctx.Err(), o.Validate()); err != nil {
		return nil, err
	}
	o = o.Effective()
	s.objective = o.Objective.over(s.model.Areas())
	switch o.Predictor {
	case MAP:
		lowest, err := s.lowest(ctx, o.Given)
		if err != nil {
			return nil, err
		}
		return &Prediction{Labels: lowest.value.labels, Chosen: -1, Cost: lowest.cost}, nil
	case crfGreedy:
		return s.greedy(ctx, o)
	default:
		return s.enumerate(ctx, o)
	}
}

func (s *Session) greedy(ctx context.Context, o Options) (*Prediction, error) {
	whole, err := s.infer(ctx, []ballKey{{}}, o)
	if err != nil {
		return nil, err
	}
	start := time.Now()
	nodes, _ := s.model.Size()
	p := &Prediction{Labels: make([]field.Label, nodes), Chosen: -1}
	if err := s.objective.Greedy(ctx, whole[0].Marginals, p.Labels, o.Threads); err != nil {
		return nil, err
	}
	p.Expected, p.Cost = s.objective.Expected(whole[0].Marginals, p.Labels), time.Since(start)
	p.account(whole)
	return p, nil
}

// enumerate is every predictor that has candidates. Each weighs the balls
// around them, and scores a candidate against the belief in each ball. They
// differ in the radius, and in what stands for that belief.
func (s *Session) enumerate(ctx context.Context, o Options) (*Prediction, error) {
	candidates, cost, err := s.candidates(ctx, o)
	if err != nil {
		return nil, err
	}
	balls, err := s.infer(ctx, ballKeys(candidates, o), o)
	if err != nil {
		return nil, err
	}
	p := &Prediction{Candidates: make([]Candidate, len(candidates)), Cost: cost}
	for i, weight := range weights(balls, o) {
		p.Candidates[i] = Candidate{Labels: candidates[i].labels, Energy: -candidates[i].point.LogMass, Weight: weight}
	}
	p.account(balls)

	var belief mixture
	switch o.Predictor {
	case crfEnum:
		whole, err := s.infer(ctx, []ballKey{{}}, o)
		if err != nil {
			return nil, err
		}
		p.account(whole)
		belief.add(whole[0], 1)
	case DeltaEnum, massEnum:
		for i, c := range candidates {
			belief.add(&c.point, p.Candidates[i].Weight)
		}
	default:
		for i, b := range balls {
			belief.add(b, p.Candidates[i].Weight)
		}
	}

	for i, c := range candidates {
		for j, b := range belief.balls {
			score := s.score(b, c)
			p.Candidates[i].Expected += belief.weights[j] * score.value
			p.Cost += score.cost
		}
		// A tie, to within rounding, goes to the earlier candidate.
		if p.Candidates[i].Expected > p.Candidates[p.Chosen].Expected*(1+1e-12) {
			p.Chosen = i
		}
	}
	p.Labels, p.Expected = p.Candidates[p.Chosen].Labels, p.Candidates[p.Chosen].Expected
	if o.Predictor == c3rfGreedy {
		s.climb(p, belief)
	}
	return p, nil
}

// account adds what it took to infer some balls, each counted once.
func (p *Prediction) account(balls []*ball) {
	for i, b := range balls {
		if b.Marginals != nil && !slices.Contains(balls[:i], b) {
			p.Cost += b.cost
			if b.Unconverged {
				p.Unconverged++
			}
		}
	}
}

// mixture is a belief about the truth: distinct balls, with weights that sum to 1.
type mixture struct {
	balls   []*ball
	weights []float64
}

func (m *mixture) add(b *ball, weight float64) {
	// Cold weights are mostly far too small to move a score.
	const negligible = 1e-15
	if i := slices.Index(m.balls, b); i >= 0 {
		m.weights[i] += weight
	} else if !(weight < negligible) {
		m.balls, m.weights = append(m.balls, b), append(m.weights, weight)
	}
}

// climb improves a prediction by moving single nodes.
func (s *Session) climb(p *Prediction, belief mixture) {
	start := time.Now()
	_, labels := s.model.Size()
	marginals := make([]*field.Field, len(belief.balls))
	for i, b := range belief.balls {
		if marginals[i] = b.Marginals; b.Marginals == nil {
			marginals[i] = field.OneHot(b.center.labels, labels)
		}
	}
	climbed := slices.Clone(p.Labels)
	s.objective.Improve(climbed, marginals, belief.weights)
	if !slices.Equal(climbed, p.Labels) {
		p.Labels, p.Chosen, p.Expected = climbed, -1, 0
		for i, each := range marginals {
			p.Expected += belief.weights[i] * s.objective.Expected(each, climbed)
		}
	}
	p.Cost += time.Since(start)
}
