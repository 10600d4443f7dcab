// Package explore serves the page of `crfine explore`.
//
// The page holds what the user has done, and sends all of it with each request. This
// side keeps only the image that is open, with its kernels.
package explore

import (
	"context"
	"encoding/json"
	"fmt"
	"image"
	"io"
	"math"
	"time"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/cmd/crfine/internal/batch"
	"github.com/crfine/crfine/cmd/crfine/internal/classnames"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/internal/report"
	"github.com/crfine/crfine/metric"
)

// Session is a dataset that is being explored.
type Session struct {
	data    *batch.Dataset
	classes classnames.Names
	saving  Saving

	// turn holds a value while a request uses what follows.
	turn     chan struct{}
	index    int
	subject  *batch.Subject // nil if no image is open
	prepared *crfine.Prepared
	saves    map[int]save
}

// Open starts a session. What is wrong with the first image is mostly wrong with all, so that is an error.
func Open(ctx context.Context, data *batch.Dataset, classes classnames.Names, saving Saving) (*Session, error) {
	s := &Session{data: data, classes: classes, saving: saving, turn: make(chan struct{}, 1), saves: map[int]save{}}
	if err := s.open(ctx, 0); err != nil {
		return nil, err
	}
	if err := classes.Cover(s.subject.HighestLabel()); err != nil {
		return nil, batch.WrongCall("--names: %w", err)
	}
	return s, nil
}

func (s *Session) open(ctx context.Context, index int) error {
	switch {
	case index < 0 || index >= len(s.data.Sets):
		return fmt.Errorf("there is no image %d; expected 0 to %d", index, len(s.data.Sets)-1)
	case s.subject != nil && index == s.index:
		return nil
	case s.subject != nil:
		s.prepared.Close()
		s.subject, s.prepared = nil, nil
	}
	subject, err := s.data.Subject(ctx, index)
	if err == nil {
		s.index, s.subject, s.prepared = index, subject, crfine.Prepare(subject.Input)
	}
	return err
}

// request is the state of the page.
type request struct {
	Image, Slice int
	// Settings holds those that the user has changed, as text.
	Settings map[string]string
	Strokes  []stroke
}

func parseRequest(body io.Reader) (r request, err error) {
	text, err := io.ReadAll(body)
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	return r, err
}

func (s *Session) names() (names []string) {
	for _, set := range s.data.Sets {
		names = append(names, batch.JSONName(set.Name))
	}
	return names
}

// description is what the page needs to know of an image, besides its pixels.
type description struct {
	Shape   field.Shape `json:"shape"`
	Classes []class     `json:"classes"`
	Before  *runs       `json:"before"`
	Truth   *runs       `json:"truth"`
	// Score is the mIoU of Before.
	Score    batch.Percent `json:"score"`
	Controls []control     `json:"controls"`
}

type class struct {
	Label field.Label `json:"label"`
	Name  string      `json:"name"`
	Color [3]uint8    `json:"color"`
	// Paintable is false for a class that only the truth has.
	Paintable bool `json:"paintable"`
}

func (s *Session) describe() description {
	subject := s.subject
	d := description{
		Shape: subject.Style.Shape, Before: runsOf(subject.Before), Truth: runsOf(subject.Truth), Score: s.score(subject.Before),
		Controls: controlsFor(s.data.Params(), subject.Plan.Params),
	}
	colors, ids := report.Colors(subject.Style.Palette), s.idsByLabel()
	occurs := make([]bool, field.MaxLabels)
	if d.Truth != nil {
		for _, label := range d.Truth.Labels {
			occurs[label] = true
		}
	}
	for label := range metric.Void {
		if _, paintable := ids[label]; paintable || occurs[label] {
			d.Classes = append(d.Classes, class{label, s.classes.Of(int(label)), colors(label), paintable})
		}
	}
	return d
}

// idsByLabel returns the id in files of each label that the page shows, which is the one that is scored.
func (s *Session) idsByLabel() map[field.Label]field.Label {
	meaning, ids := s.subject.Plan.Meaning, map[field.Label]field.Label{}
	for k := range meaning.Labels {
		ids[s.subject.Scored([]field.Label{meaning.ID(k)})[0]] = meaning.ID(k)
	}
	return ids
}

// depth is 1 for a picture.
func (s *Session) depth() int {
	if shape := s.subject.Style.Shape; len(shape) == 3 {
		return shape[0]
	}
	return 1
}

func (s *Session) picture(ctx context.Context, slice int) (*image.RGBA, error) {
	if slice < 0 || slice >= s.depth() {
		return nil, fmt.Errorf("there is no slice %d; expected 0 to %d", slice, s.depth()-1)
	}
	return s.subject.Picture(ctx, slice)
}

// score returns a mask's mIoU, or NaN if there is no truth.
func (s *Session) score(mask []field.Label) batch.Percent {
	counts, err := metric.Count(mask, s.subject.Truth, metric.Void)
	if err != nil {
		return batch.Percent(math.NaN())
	}
	return batch.Percent(metric.ImageMIoU([]metric.Counts{counts}))
}

// solution is a refinement, and what gave it.
type solution struct {
	*crfine.Result
	params crfine.Params
	pins   []int32 // nil if there are none
}

func (s *Session) solve(ctx context.Context, r request) (solved solution, err error) {
	solved.params = s.data.Params()
	for name, text := range r.Settings {
		if err := solved.params.Set(name, text); err != nil {
			return solved, err
		}
	}
	shape := s.subject.Style.Shape
	in := s.prepared.Input(s.subject.Input.Scores, nil)
	if solved.pins, err = pinsOf(r.Strokes, shape, s.idsByLabel()); err != nil {
		return solved, err
	}
	if solved.pins != nil {
		in.Pins, in.Held = new(field.FromSlice(solved.pins, shape...)), in.Held+crfine.Bytes(4*len(solved.pins))
	}
	solved.Result, err = crfine.Refine(ctx, in, s.subject.Adapt(solved.params), crfine.Outputs{})
	return solved, err
}

// outcome is a refinement, as the page shows it.
type outcome struct {
	Mask  *runs         `json:"mask"`
	Score batch.Percent `json:"score"`
	// Changed is the share of the pixels that differ from the scores' own mask.
	Changed      batch.Percent `json:"changed"`
	Milliseconds float64       `json:"milliseconds"`
}

func (s *Session) refine(ctx context.Context, r request) (*outcome, error) {
	started := time.Now()
	solved, err := s.solve(ctx, r)
	if err != nil {
		return nil, err
	}
	took, mask := time.Since(started), s.subject.Scored(solved.Labels)
	moves, err := metric.Count(mask, s.subject.Before, metric.Void)
	return &outcome{runsOf(mask), s.score(mask), batch.Percent(1 - moves.Accuracy()), 1000 * took.Seconds()}, err
}

// runs is a mask in row-major order: run i has Labels[i], and stops before the pixel Ends[i].
// The page draws straight from it, so its work follows the screen's size and not the image's.
type runs struct {
	Labels []field.Label `json:"labels"`
	Ends   []int         `json:"ends"`
}

func runsOf(mask []field.Label) *runs {
	if mask == nil {
		return nil
	}
	r := new(runs)
	for at := 0; at < len(mask); {
		r.Labels = append(r.Labels, mask[at])
		at += vec.RunLength(mask[at:])
		r.Ends = append(r.Ends, at)
	}
	return r
}
