// Package check holds the checks on arguments that several packages make.
package check

import (
	"fmt"
	"slices"

	"github.com/crfine/crfine/field"
)

// Name returns an error unless a name is among those known. what says what it names.
func Name[T ~string](what string, name T, known []T) error {
	if !slices.Contains(known, name) {
		return fmt.Errorf("unknown %s %q; expected one of %v", what, name, known)
	}
	return nil
}

// Model is anything that has a number of pixels or nodes, and of labels.
type Model interface{ Size() (places, labels int) }

// Labelling returns an error unless each of a model's places has one of its
// labels. place is the word for one: "pixel" or "node".
func Labelling(labelling []field.Label, model Model, place string) error {
	places, labels := model.Size()
	if len(labelling) != places {
		return fmt.Errorf("the labelling has %d %ss; expected the model's %d", len(labelling), place, places)
	}
	for i, label := range labelling {
		if int(label) >= labels {
			return fmt.Errorf("%s %d has label %d; expected a label from 0 to %d", place, i, label, labels-1)
		}
	}
	return nil
}

// Source returns an error unless values are there for so many pixels and labels.
func Source(name string, source field.Source, pixels, labels int) error {
	f, isField := source.(*field.Field)
	if source == nil || isField && f == nil {
		return fmt.Errorf("%s is missing", name)
	}
	n, k := source.Size()
	if n != pixels || k != labels {
		return fmt.Errorf("%s has %d pixels and %d labels, but the model has %d and %d", name, n, k, pixels, labels)
	}
	if isField && len(f.Data) != n*k {
		return fmt.Errorf("%s holds %d values; %d pixels and %d labels need %d", name, len(f.Data), n, k, n*k)
	}
	return nil
}
