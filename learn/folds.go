// Package learn chooses settings from examples with known answers, and
// estimates by cross-validation how well that choice will do on new ones.
package learn

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// Validation says how examples are split for cross-validation. The zero value
// leaves one out at a time.
type Validation struct {
	// Folds is the number of parts. 0, or as many as there are examples, is leave one out.
	Folds int `json:"folds"`
	// Repeats is the number of shuffles, each split anew. Leave one out needs only one.
	Repeats int `json:"repeats"`
	// Seed fixes the shuffles.
	Seed uint64 `json:"seed"`
}

// partition is one split: for each fold, the examples that it holds out, in order.
type partition [][]int

// maxRepeats is far more shuffles than can still change an estimate.
const maxRepeats = 1000

// split divides so many examples, once for each repeat. The sizes of a
// partition's folds differ by 1 at most.
func (v Validation) split(examples int) ([]partition, error) {
	switch {
	case examples < 2:
		return nil, fmt.Errorf("cross-validation needs 2 or more examples; found %d", examples)
	case v.Folds < 0 || v.Folds == 1 || v.Repeats < 0 || v.Repeats > maxRepeats:
		return nil, fmt.Errorf("%d folds and %d repeats; expected 2 or more folds, or 0 to leave one out, and at most %d repeats", v.Folds, v.Repeats, maxRepeats)
	}
	if v.Folds == 0 || v.Folds >= examples {
		single := make(partition, examples)
		for i := range single {
			single[i] = []int{i}
		}
		return []partition{single}, nil
	}
	random := rand.New(rand.NewPCG(v.Seed, 0))
	partitions := make([]partition, max(v.Repeats, 1))
	for r := range partitions {
		partitions[r] = make(partition, v.Folds)
		for example, place := range random.Perm(examples) {
			partitions[r][place%v.Folds] = append(partitions[r][place%v.Folds], example)
		}
	}
	return partitions, nil
}

// training returns the examples that a fold does not hold out, in order.
func (p partition) training(fold int) []int {
	var examples []int
	for other, held := range p {
		if other != fold {
			examples = append(examples, held...)
		}
	}
	slices.Sort(examples)
	return examples
}
