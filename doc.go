// Package crfine takes an image and a segmentation network's scores, and
// returns a better mask.
//
// [Refine] does it in one call, with settings from a [Preset] or a parameter
// file. [Prepare] serves many score maps on one image. [NewProblem] stops short
// of solving, for callers with their own use for the model, and a [Plan] lets
// parts of a large image be refined on different machines.
//
// All take the same steps. A Plan reads and measures the input. A [Problem]
// models it, and its Solve method solves, decides and restores the labels' ids.
//
// Results do not depend on the number of threads.
package crfine

import (
	"errors"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/internal/tiling"
)

// ErrSetting matches, by [errors.Is], every error that is the fault of a
// setting. Faults of the arrays match [field.ErrInput].
var ErrSetting = errors.New("bad setting")

// ErrMemory matches, by [errors.Is], the refusal of work that cannot be made to fit the budget.
var ErrMemory = tiling.ErrMemory

func badSetting(format string, args ...any) error { return fault.Errorf(ErrSetting, format, args...) }

func badInput(format string, args ...any) error { return fault.Errorf(field.ErrInput, format, args...) }
