package main

import (
	"context"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/iou"
	"github.com/crfine/crfine/metric"
)

// rules scores the pixel decision. A mix of 1 is the network alone.
func (p photos) rules(ctx context.Context) error {
	var rules []crfine.DecisionParams
	for _, mix := range []float64{1, 0.5, 0} {
		rules = append(rules, crfine.DecisionParams{Decide: "argmax", Mix: &mix}, crfine.DecisionParams{Decide: "dice", Mix: &mix, Presence: 0.5})
		for _, presence := range []float64{0.5, 0.7, 0.9} {
			rules = append(rules, crfine.DecisionParams{Decide: "iou", Mix: &mix, Presence: presence})
		}
	}
	counts := make([][]metric.Counts, len(rules)+1)
	for r := range counts {
		counts[r] = make([]metric.Counts, len(p.names))
	}
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i := range p.names {
		workers.Go(func() error {
			return p.applyRules(ctx, i, rules, func(rule int, c metric.Counts) { counts[rule][i] = c })
		})
	}
	if err := workers.Wait(); err != nil {
		return err
	}
	fmt.Println("| mix | decide | presence | dataset mIoU | image mIoU | image Dice |\n| --- | --- | --- | --- | --- | --- |")
	for r, rule := range rules {
		fmt.Printf("| %g | %s | %g | %.2f | %.2f | %.2f |\n", *rule.Mix, rule.Decide, rule.Presence,
			100*metric.DatasetMIoU(counts[r]), 100*metric.ImageMIoU(counts[r]), 100*metric.ImageDice(counts[r]))
	}
	alone := counts[len(rules)]
	fmt.Printf("| 1 | crfine.decide | | %.2f | %.2f | %.2f |\n", 100*metric.DatasetMIoU(alone), 100*metric.ImageMIoU(alone), 100*metric.ImageDice(alone))
	return nil
}

// applyRules notes the counts of each rule, and last those of [crfine.Decide].
func (p photos) applyRules(ctx context.Context, i int, rules []crfine.DecisionParams, note func(rule int, c metric.Counts)) error {
	example, problem, err := p.problem(ctx, i)
	if err != nil {
		return err
	}
	defer problem.Close()
	labels := make([]field.Label, len(example.Truth))
	for r, rule := range rules {
		problem.Params.DecisionParams, problem.Params.Threads = rule, 1
		if _, err := problem.Solve(ctx, crfine.Outputs{LabelBuffer: labels}); err != nil {
			return err
		}
		counts, err := metric.Count(labels, example.Truth, metric.Void)
		if err != nil {
			return err
		}
		note(r, counts)
	}
	guards := decide.Guarded(decide.IoU)
	prudent := iou.Objective{Presence: guards.Presence, Floor: guards.Floor, Prudent: true}
	if err := prudent.Greedy(ctx, problem.Scores.Probabilities(), labels, 1); err != nil {
		return err
	}
	counts, err := metric.Count(labels, example.Truth, metric.Void)
	note(len(rules), counts)
	return err
}
