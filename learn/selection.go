package learn

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/crfine/crfine/metric"
)

// selection is the setting that each example gets when it is held out, for each repeat.
type selection [][]int

// choose gives each fold the setting that scores best on the other folds.
// counts is indexed by setting, then example. A tie goes to the earlier setting.
func choose(counts [][]metric.Counts, scoring Scoring, partitions []partition) selection {
	totals := make([]total, len(counts))
	for setting := range totals {
		totals[setting] = scoring.sum(counts[setting])
	}
	chosen := make(selection, len(partitions))
	var held []metric.Counts
	for r, partition := range partitions {
		chosen[r] = make([]int, len(counts[0]))
		for _, fold := range partition {
			best := argmax(len(counts), func(setting int) float64 {
				held = held[:0]
				for _, example := range fold {
					held = append(held, counts[setting][example])
				}
				return scoring.value(scoring.without(totals[setting], held...))
			})
			for _, example := range fold {
				chosen[r][example] = best
			}
		}
	}
	return chosen
}

// argmax returns the first index whose score is the best, to within rounding.
// NaN is the worst score.
func argmax(count int, score func(int) float64) (best int) {
	top := math.Inf(-1)
	for i := range count {
		if value := score(i); value > top+1e-12 {
			best, top = i, value
		}
	}
	return best
}

// oracle returns the best score from one option for each example. It changes
// one example's choice at a time while that helps, which finds the maximum of a
// mean over examples, and a local one of a dataset score.
func oracle(options [][]metric.Counts, scoring Scoring) float64 {
	chosen := make([]metric.Counts, len(options))
	for example := range chosen {
		chosen[example] = options[example][0]
	}
	sum := scoring.sum(chosen)
	for before := math.Inf(-1); scoring.value(sum) > before+1e-9; {
		before = scoring.value(sum)
		for example, own := range options {
			rest := scoring.without(sum, chosen[example])
			chosen[example] = own[argmax(len(own), func(i int) float64 { return scoring.value(scoring.with(rest, own[i])) })]
			sum = scoring.with(rest, chosen[example])
		}
	}
	return scoring.value(sum)
}

// heldOut is the counts of held-out predictions, by repeat and example.
type heldOut struct {
	scoring Scoring
	counts  [][]metric.Counts
	totals  []total
}

func (chosen selection) heldOut(counts [][]metric.Counts, scoring Scoring) heldOut {
	h := heldOut{scoring: scoring}
	for _, settings := range chosen {
		repeat := make([]metric.Counts, len(settings))
		for example, setting := range settings {
			repeat[example] = counts[setting][example]
		}
		h.counts, h.totals = append(h.counts, repeat), append(h.totals, scoring.sum(repeat))
	}
	return h
}

func (h heldOut) perRepeat(score func(repeat int) float64) []float64 {
	scores := make([]float64, len(h.counts))
	for r := range scores {
		scores[r] = score(r)
	}
	return scores
}

// score returns the mean over the repeats, and its standard error between them.
func (h heldOut) score() (mean, shuffleError float64) {
	scores := h.perRepeat(func(r int) float64 { return h.scoring.value(h.totals[r]) })
	if len(scores) == 1 {
		return scores[0], 0
	}
	mean, deviation := stat.MeanStdDev(scores, nil)
	return mean, stat.StdErr(deviation, float64(len(scores)))
}

// without returns the mean over the repeats with one example left out.
func (h heldOut) without(example int) float64 {
	return stat.Mean(h.perRepeat(func(r int) float64 {
		return h.scoring.value(h.scoring.without(h.totals[r], h.counts[r][example]))
	}), nil)
}

// classes returns the score of each class that is in the truth, from the counts of all examples.
func (h heldOut) classes() map[int]float64 {
	scores := map[int]float64{}
	for _, repeat := range h.counts {
		for k, class := range metric.Sum(repeat) {
			if class.True > 0 {
				scores[k] += h.scoring.ofClass(class) / float64(len(h.counts))
			}
		}
	}
	return scores
}
