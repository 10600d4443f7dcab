package learn

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/optimize"
	"gonum.org/v1/gonum/stat"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/metric"
)

const (
	// firstRung is how many images a trial sees before it can be rejected. The
	// number doubles each time that it survives.
	firstRung = 16
	// trialsPerKnob limits a run of the optimiser.
	trialsPerKnob = 4
	// mostRepeats limits how often a probe that helps is tried again.
	mostRepeats = 4
)

// evaluator scores settings on some of the images.
type evaluator interface {
	counts(ctx context.Context, p crfine.Params, images []int) ([]metric.Counts, error)
}

// difference is an estimate of how much one way of labelling beats another.
type difference struct{ gain, standardError float64 }

// clear reports a gain that is more than its own uncertainty. Demanding that of
// every move keeps a search on few images from chasing their noise.
func (d difference) clear() bool { return d.gain > d.standardError }

// compare estimates the gain over old, given new counts for its first images.
// Each image contributes the change that it alone makes to the whole set's
// score, so rare classes weigh as they will in the end, however few are seen.
func (s Scoring) compare(fresh, old []metric.Counts) difference {
	all := s.sum(old)
	base, changes := s.value(all), make([]float64, len(fresh))
	for i := range fresh {
		changes[i] = s.value(s.with(s.without(all, old[i]), fresh[i])) - base
	}
	mean, deviation := stat.MeanStdDev(changes, nil)
	n := float64(len(old))
	d := difference{n * mean, n * deviation / math.Sqrt(float64(len(fresh)))}
	if len(fresh) == len(old) {
		d.gain = s.of(fresh) - base
	}
	if len(fresh) == 1 {
		d.standardError = 0
	}
	return d
}

// search looks for the best settings on one set of images, and sees no others.
type search struct {
	evaluator
	images  []int
	scoring Scoring
	keep    []string
	// proceed is called before each trial, and is false once time is up.
	proceed func() bool

	best       crfine.Params
	bestCounts []metric.Counts
}

// run returns the best settings found, which have no CRF unless one clearly helps.
func (s *search) run(ctx context.Context, start crfine.Params) (crfine.Params, error) {
	decision := "iou"
	if s.scoring.isDice() {
		decision = "dice"
	}
	if err := s.adopt(ctx, withoutCRF(start)); err != nil {
		return start, err
	}
	for _, group := range plainProbes() {
		if err := s.explore(ctx, group); err != nil {
			return start, err
		}
	}
	plain, plainCounts := s.best, s.bestCounts
	if err := s.adopt(ctx, start); err != nil {
		return start, err
	}
	for _, group := range probes(decision) {
		if err := s.explore(ctx, group); err != nil {
			return start, err
		}
	}
	for _, knobs := range [][]knob{widths, strengths} {
		if err := s.polish(ctx, movable(s.best, knobs, s.keep)); err != nil {
			return start, err
		}
	}
	if !usesCRF(s.best) || !s.scoring.compare(s.bestCounts, plainCounts).clear() {
		return plain, nil
	}
	return s.best, nil
}

// plannedTrials is about how many trials a search makes.
func plannedTrials() int {
	return len(slices.Concat(append(probes(""), plainProbes()...)...)) + trialsPerKnob*(len(widths)+len(strengths)-3)
}

func (s *search) adopt(ctx context.Context, p crfine.Params) (err error) {
	s.best = p
	s.bestCounts, err = s.counts(ctx, p, s.images)
	return err
}

// race compares p with the best so far on more and more images, and gives up
// once p looks worse. Only if it finished does it report whether p is clearly better.
func (s *search) race(ctx context.Context, p crfine.Params) (gain float64, better bool, err error) {
	// A trial may clash with a kept setting, as a solver can with a step rule.
	if valid := p.Validate() == nil; !valid || !s.proceed() {
		return math.Inf(-1), false, nil
	}
	for seen := firstRung; ; seen *= 2 {
		counts, err := s.counts(ctx, p, s.images[:min(seen, len(s.images))])
		if err != nil {
			return 0, false, err
		}
		d := s.scoring.compare(counts, s.bestCounts)
		if len(counts) == len(s.images) {
			return d.gain, d.clear(), nil
		}
		// The benefit of the doubt shrinks to nothing at half of the images.
		doubt := 1 - 2*float64(seen)/float64(len(s.images))
		if d.gain+doubt*d.standardError < 0 {
			return d.gain, false, nil
		}
	}
}

func (s *search) try(ctx context.Context, p crfine.Params) (adopted bool, err error) {
	_, better, err := s.race(ctx, p)
	if !better {
		return false, err
	}
	return true, s.adopt(ctx, p)
}

// explore follows the first of some probes that helps, for as long as it does.
func (s *search) explore(ctx context.Context, alternatives []probe) error {
	for _, propose := range alternatives {
		moves := 0
		for ; moves < mostRepeats; moves++ {
			adopted, err := s.try(ctx, propose(s.best).apply(s.best, s.keep))
			if err != nil {
				return err
			}
			if !adopted {
				break
			}
		}
		if moves > 0 {
			break
		}
	}
	return nil
}

// polish turns several knobs at once, by the Nelder-Mead method. That only
// compares values, so searches on overlapping images tend to make the same
// trials, and share their results.
func (s *search) polish(ctx context.Context, knobs []knob) error {
	if len(knobs) == 0 {
		return nil
	}
	winner, winnerGain := s.best, 0.0
	var failure error
	loss := func(x []float64) float64 {
		p := turned(s.best, knobs, x).apply(s.best, s.keep)
		gain, better, err := s.race(ctx, p)
		if better && gain > winnerGain {
			winner, winnerGain = p, gain
		}
		failure = cmp.Or(failure, err)
		return min(-gain, 1)
	}
	problem := optimize.Problem{Func: loss, Status: func() (optimize.Status, error) { return optimize.NotTerminated, failure }}
	limits := &optimize.Settings{FuncEvaluations: 1 + trialsPerKnob*len(knobs)}
	_, err := optimize.Minimize(problem, make([]float64, len(knobs)), limits, &optimize.NelderMead{SimplexSize: 1})
	if err = cmp.Or(failure, err); err != nil {
		return err
	}
	return s.adopt(ctx, winner)
}
