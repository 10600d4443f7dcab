// Package crfine takes an image and a segmentation network's scores, and
// returns a better mask.
//
// [Refine] does it in one call, with settings from a [Preset] or a parameter
// file. [Prepare] serves many score maps on one image. [NewProblem] stops short
// of solving, for callers with their own use for the model, and a [Plan] lets
// parts of a large image be refined on different machines.
//
// Results do not depend on the number of threads.
package crfine
