package scribble

import (
	"context"
	"math"
	"slices"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/graph"
	"github.com/crfine/crfine/superpixel"
)

// scene is an image and its strokes, at the level of superpixels.
type scene struct {
	*superpixel.Map
	Options
	labels  int
	marks   []field.Label
	stroked []int32 // pixels of region i under strokes of label k, at i*labels+k
	terrain terrain
	palette *palette

	distances [][]float32 // from each label's strokes to each region
	frame     []float32   // the sides of each region's pixels that lie on the image's frame
	// background is the label whose strokes are nearest to most of the frame.
	// Its dominance rises from 0 if that is half of it, to 1 at three quarters.
	background int
	dominance  float64

	colorEnergies []float32 // as of the last crf
}

func newScene(m *superpixel.Map, strokes *Strokes, o Options) *scene {
	s := &scene{
		Map: m, Options: o, labels: len(strokes.IDs), marks: strokes.Marks,
		stroked: countMarks(m, strokes.Marks, len(strokes.IDs)), terrain: newTerrain(m), palette: newPalette(m.Colors),
		frame: make([]float32, len(m.Regions)),
	}
	for k := range s.labels {
		costs, _ := s.terrain.distances(func(i int) bool { return s.stroked[i*s.labels+k] > 0 })
		s.distances = append(s.distances, costs)
	}
	height, width := m.Shape[0], m.Shape[1]
	for y := range height {
		s.frame[m.Of[y*width]]++
		s.frame[m.Of[y*width+width-1]]++
	}
	for x := range width {
		s.frame[m.Of[x]]++
		s.frame[m.Of[(height-1)*width+x]]++
	}
	shares := make([]float64, s.labels)
	for i, sides := range s.frame {
		shares[s.nearest(i)] += float64(sides) / float64(2*(height+width))
	}
	s.background = slices.Index(shares, slices.Max(shares))
	s.dominance = min(max(4*shares[s.background]-2, 0), 1)
	return s
}

// nearest returns the label whose strokes are nearest to a region.
func (s *scene) nearest(region int) (label int) {
	for k, costs := range s.distances {
		if costs[region] < s.distances[label][region] {
			label = k
		}
	}
	return label
}

// strokeColors returns the colours under the strokes. Those along the frame
// count as much again for the background, where its strokes are the nearest.
func (s *scene) strokeColors() histograms {
	h := s.palette.newHistograms(s.labels)
	var strokeArea, frameArea float64
	for i, k := range s.marks {
		if k != Unmarked {
			h[k][s.palette.binOf[i]]++
		}
	}
	framing := make([]bool, len(s.Regions))
	for i, region := range s.Regions {
		strokeArea += float64(s.stroked[i*s.labels+s.background])
		if framing[i] = s.frame[i] > 0 && s.nearest(i) == s.background; framing[i] {
			frameArea += float64(region.Area)
		}
	}
	for i, region := range s.Of {
		if framing[region] {
			h[s.background][s.palette.binOf[i]] += s.dominance * strokeArea / frameArea
		}
	}
	return h
}

// colorsOf returns the colours of each label in a labelling of the regions.
func (s *scene) colorsOf(labels []field.Label) histograms {
	h := s.palette.newHistograms(s.labels)
	for i, region := range s.Of {
		k := s.marks[i]
		if k == Unmarked {
			k = labels[region]
		}
		h[k][s.palette.binOf[i]]++
	}
	return h
}

// crf returns the model for the given colours of the labels. A region pays for
// its colours, for the log of its distance from the label's strokes, and for
// cutting an object off at the frame, as for a border in a flat area.
func (s *scene) crf(colors histograms) (decide.Model, error) {
	novelty := slices.Repeat([]float64{backgroundNovelty * math.Pow(objectNovelty/backgroundNovelty, s.dominance)}, s.labels)
	novelty[s.background] = backgroundNovelty
	s.colorEnergies = s.palette.energies(colors, novelty)

	g := s.Potts(s.labels, s.Smoothness)
	for i, region := range s.Of {
		row := g.Unary[int(region)*s.labels:][:s.labels]
		for k, energy := range s.colorEnergies[int(s.palette.binOf[i])*s.labels:][:len(row)] {
			row[k] += energy
		}
	}
	width := s.Width()
	for i, region := range s.Regions {
		stroked := s.stroked[i*s.labels:][:s.labels]
		pinned := slices.Max(stroked) > 0
		for k, sum := range g.Unary[i*s.labels:][:s.labels] {
			energy := (float64(sum) + float64(region.Area)*math.Log1p(float64(s.distances[k][i]))) / (width * width)
			switch {
			case pinned && stroked[k] == 0:
				energy = forbidden
			case k != s.background:
				energy += s.dominance * s.Smoothness * float64(s.frame[i]) / width
			}
			g.Unary[i*s.labels+k] = float32(energy)
		}
	}
	model, err := graph.New(g)
	if err != nil {
		return nil, err
	}
	if s.Islands {
		return decide.Sparse(model), nil
	}
	return anchoredModel{decide.Sparse(model), s}, nil
}

// anchoredModel is a model whose searches return objects that touch their strokes.
type anchoredModel struct {
	decide.Model
	scene *scene
}

func (m anchoredModel) NewSearch() (decide.Search, error) {
	search, err := m.Model.NewSearch()
	return anchoredSearch{search, m.scene}, err
}

type anchoredSearch struct {
	decide.Search
	scene *scene
}

func (s anchoredSearch) Best(ctx context.Context) ([]field.Label, error) {
	labels, err := s.Search.Best(ctx)
	if err == nil {
		s.scene.sinkIslands(labels)
	}
	return labels, err
}

// sinkIslands gives each part of an object that touches none of its strokes to
// what surrounds it. The background may have islands: holes in an object.
func (s *scene) sinkIslands(labels []field.Label) {
	anchored := make([]bool, len(labels))
	var queue []int32
	for i, k := range labels {
		if anchored[i] = int(k) == s.background || s.stroked[i*s.labels+int(k)] > 0; anchored[i] {
			queue = append(queue, int32(i))
		}
	}
	for head := 0; head < len(queue); head++ {
		for _, next := range s.terrain[queue[head]] {
			if !anchored[next.to] && labels[next.to] == labels[queue[head]] {
				anchored[next.to], queue = true, append(queue, next.to)
			}
		}
	}
	if len(queue) == len(labels) {
		return
	}
	_, sources := s.terrain.distances(func(i int) bool { return anchored[i] })
	for i, source := range sources {
		labels[i] = labels[source]
	}
}

// forbidden is the unary energy that rules a label out.
const forbidden = 10000

// countMarks returns, at region*labels+k, how many of a region's pixels have label
// k. Values of labels and above, such as a void mark, are not counted.
func countMarks(m *superpixel.Map, pixels []field.Label, labels int) []int32 {
	counts := make([]int32, len(m.Regions)*labels)
	for i, k := range pixels {
		if int(k) < labels {
			counts[int(m.Of[i])*labels+int(k)]++
		}
	}
	return counts
}
