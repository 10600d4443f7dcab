package learn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/metric"
)

// TuneOptions configures [Tune]. The zero value of each field asks for its default.
type TuneOptions struct {
	// Scoring is what to maximise. The default is DatasetMIoU.
	Scoring Scoring
	// Keep names settings that the search must leave as they are.
	Keep []string
	// Folds is the number of parts for cross-validation. The default is 3.
	Folds int
	Seed  uint64
	// Budget limits the time taken. The default is ten minutes. Results are
	// repeatable unless it runs out.
	Budget time.Duration
	// Fit says what to learn by gradient after the search, for every kernel: "none", the default;
	// "weights", one for each class; or "compatibility", one for each pair of classes.
	Fit string
	// Loss is what the fit minimises: "iou", the default, or "cross-entropy".
	Loss string
	// Progress, if set, is told the share of the work that is done.
	Progress func(done float64)
}

const (
	defaultFolds  = 3
	defaultBudget = 10 * time.Minute
	// leastPasses is how many passes over the images the budget has to allow.
	// With fewer, a sample of the images teaches more than all of them.
	leastPasses = 12
)

func (o TuneOptions) filled() (TuneOptions, error) {
	if o.Scoring == "dice" {
		o.Scoring = DatasetDice
	}
	o.Scoring, o.Folds, o.Budget = cmp.Or(o.Scoring, DatasetMIoU), cmp.Or(o.Folds, defaultFolds), cmp.Or(o.Budget, defaultBudget)
	o.Fit, o.Loss = cmp.Or(o.Fit, fitNothing), cmp.Or(o.Loss, iouLoss)
	switch {
	case o.Folds < 2:
		return o, fmt.Errorf("folds is %d; expected 2 or more", o.Folds)
	case o.Budget < 0:
		return o, fmt.Errorf("the time budget is %v; expected a positive time", o.Budget)
	case !slices.Contains([]string{fitNothing, fitClassWeights, fitCompatibility}, o.Fit):
		return o, fmt.Errorf("fit is %q; expected %s, %s or %s", o.Fit, fitNothing, fitClassWeights, fitCompatibility)
	case o.Loss != iouLoss && o.Loss != crossEntropyLoss:
		return o, fmt.Errorf("loss is %q; expected %s or %s", o.Loss, iouLoss, crossEntropyLoss)
	}
	return o, o.Scoring.validate()
}

// Validate reports the first option that is out of range, or that does not suit the start.
func (o TuneOptions) Validate(start crfine.Params) error {
	o, err := o.filled()
	if start.Multilabel && o.Fit != fitNothing && err == nil {
		err = errors.New("fit learns how labels get on with one another, and with multilabel they never meet; leave it out")
	}
	if err = cmp.Or(err, start.Validate()); err == nil && o.Fit != fitNothing {
		_, err = LayerOf(start)
	}
	return err
}

// Tune searches for the settings that score best on a dataset, beginning at start.
//
// The whole search is run once for each fold, on the other folds' images, and
// once more on all. The former say what the latter's result is worth on new
// images. If that is not clearly more than the scores' own argmax, Tune
// recommends no CRF.
func Tune(ctx context.Context, data Dataset, start crfine.Params, options TuneOptions) (*Tuned, error) {
	if err := options.Validate(start); err != nil {
		return nil, err
	}
	if data.Len < 2 || data.Load == nil {
		return nil, fmt.Errorf("found %d examples; tuning needs 2 or more, and a few dozen to be reliable", data.Len)
	}
	if start.Dataset == nil {
		var err error
		if start.Dataset, err = data.settle(ctx, start); err != nil {
			return nil, err
		}
	}
	t := &tuner{bench: newBench(data, start.ResourceParams)}
	defer t.close()
	t.TuneOptions, _ = options.filled()
	t.deadline = time.Now().Add(t.Budget)
	if err := t.begin(ctx, start); err != nil {
		return nil, err
	}
	return t.run(ctx)
}

type tuner struct {
	TuneOptions
	*bench
	start  crfine.Params
	labels int
	// images are in the order of a race.
	images    []int
	deadline  time.Time
	outOfTime bool
	// stage counts the searches that are done, of stages.
	stage, stages int
}

// begin fixes the default preset's numbers, and picks the images.
func (t *tuner) begin(ctx context.Context, start crfine.Params) error {
	t.images = rand.New(rand.NewPCG(t.Seed, 1)).Perm(t.data.Len)
	first, err := t.example(ctx, t.images[0], start)
	if err != nil {
		return err
	}
	plan, err := crfine.Inspect(ctx, first.Input, first.adapted(start))
	if err != nil {
		return err
	}
	if t.Fit != fitNothing && plan.Meaning.IDs != nil && start.Classes == 0 && len(start.IDs) == 0 {
		return errors.New("fitting class weights to hard labels needs the same classes in every image; set classes")
	}
	// How this one file is to be read must not become a setting.
	t.start = plan.Params
	t.start.Spacing, t.start.Options = start.Spacing, start.Options
	t.start.Temperature, t.start.Confidence, t.labels = plan.Params.Temperature, plan.Params.Confidence, plan.Meaning.Labels
	began := time.Now()
	for timed := 0; timed < len(t.images); {
		timed = min(len(t.images), max(2, 2*timed))
		if _, err := t.counts(ctx, t.start, t.images[:timed]); err != nil {
			return err
		}
		if timed < len(t.images) && time.Since(began) > t.Budget/leastPasses/2 {
			t.images, t.outOfTime = t.images[:timed], true
		}
	}
	// The last search's winner may still have to be scored on every image.
	t.deadline = t.deadline.Add(-time.Since(began))
	return nil
}

// outcome is what one search, and the fit after it, found.
type outcome struct{ searched, fitted crfine.Params }

func (t *tuner) run(ctx context.Context) (*Tuned, error) {
	partitions, err := Validation{Folds: t.Folds, Seed: t.Seed}.split(len(t.images))
	if err != nil {
		return nil, err
	}
	folds := partitions[0]
	t.stages = len(folds) + 1
	result := &Tuned{Scoring: t.Scoring, Images: len(t.images), Folds: len(folds)}
	baseline, err := t.counts(ctx, withoutCRF(t.start), t.images)
	if err != nil {
		return nil, err
	}
	if result.Baseline = 100 * t.Scoring.of(baseline); math.IsNaN(result.Baseline) {
		return nil, fmt.Errorf("the truth has no pixel that counts towards %s", t.Scoring)
	}
	searched, fitted := make([]metric.Counts, len(t.images)), make([]metric.Counts, len(t.images))
	for fold, held := range folds {
		found, err := t.learn(ctx, pick(t.images, folds.training(fold)))
		if err == nil {
			err = cmp.Or(t.scoreInto(ctx, searched, found.searched, held), t.scoreInto(ctx, fitted, found.fitted, held))
		}
		if err != nil {
			return nil, err
		}
	}
	final, err := t.learn(ctx, t.images)
	if err != nil {
		return nil, err
	}

	result.Params = final.searched
	heldOut := searched
	if t.Fit != fitNothing {
		result.WithoutFit, result.WithFit = new(100*t.Scoring.of(searched)), new(100*t.Scoring.of(fitted))
		if *result.WithFit > *result.WithoutFit {
			result.Params, heldOut = final.fitted, fitted
		}
	}
	start, err := t.counts(ctx, t.start, t.images)
	if err != nil {
		return nil, err
	}
	// On few images a search can do more harm than good.
	if result.Start = 100 * t.Scoring.of(start); t.Scoring.of(heldOut) < t.Scoring.of(start) {
		result.Params, result.KeptStart, heldOut = t.start, true, start
	}
	gain := t.Scoring.compare(heldOut, baseline)
	if !gain.clear() {
		result.Params, result.KeptStart = withoutCRF(t.start), false
	}
	result.CrossValidated, result.StandardError = 100*t.Scoring.of(heldOut), 100*gain.standardError
	return result, t.conclude(ctx, result)
}

func (t *tuner) conclude(ctx context.Context, r *Tuned) error {
	final, err := t.counts(ctx, r.Params, t.images)
	r.InSample = 100 * t.Scoring.of(final)
	r.UsesCRF, r.OutOfTime, r.Trials, r.Refinements = usesCRF(r.Params), t.outOfTime, len(t.results), t.runs
	// What the tuning was allowed is no concern of later runs.
	r.Params.ResourceParams = crfine.ResourceParams{}
	return err
}

// scoreInto fills the counts at some places in t.images.
func (t *tuner) scoreInto(ctx context.Context, all []metric.Counts, p crfine.Params, places []int) error {
	counts, err := t.counts(ctx, p, pick(t.images, places))
	for i := range counts {
		all[places[i]] = counts[i]
	}
	return err
}

func pick(values, places []int) []int {
	picked := make([]int, len(places))
	for i, place := range places {
		picked[i] = values[place]
	}
	return picked
}

// learn searches and fits on some images, within an equal share of the time left.
func (t *tuner) learn(ctx context.Context, images []int) (found outcome, err error) {
	defer func() { t.stage++ }()
	share := time.Until(t.deadline) / time.Duration(t.stages-t.stage)
	end, searching := time.Now().Add(share), 1.0
	if t.Fit != fitNothing {
		searching = 0.6
	}
	s := search{evaluator: t.bench, images: images, scoring: t.Scoring, keep: t.Keep}
	s.proceed = t.pace(time.Now().Add(time.Duration(searching*float64(share))), plannedTrials(), 0, searching)
	found.searched, err = s.run(ctx, t.start)
	if found.fitted = found.searched; err != nil || t.Fit == fitNothing || len(found.searched.Kernels()) == 0 {
		return found, err
	}
	f := fitter{bench: t.bench, images: images, labels: t.labels, fit: t.Fit, loss: t.Loss}
	f.proceed = t.pace(end, f.plannedSteps(), searching, 1)
	found.fitted, err = f.run(ctx, found.searched)
	return found, err
}

// pace returns a function that counts one of so many planned steps, and reports
// whether there is time for it. Progress goes from one part of the stage to another.
func (t *tuner) pace(end time.Time, planned int, from, to float64) func() bool {
	began, steps := time.Now(), 0
	return func() bool {
		steps++
		late := time.Now().After(end)
		t.outOfTime = t.outOfTime || late
		if t.Progress != nil && !late {
			done := min(1, max(float64(steps)/float64(planned), float64(time.Since(began))/float64(end.Sub(began))))
			t.Progress((float64(t.stage) + from + done*(to-from)) / float64(t.stages))
		}
		return !late
	}
}
