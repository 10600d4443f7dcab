package report

import (
	_ "embed" // for the template
	"fmt"
	"io"
	"math"
	"slices"
	"unicode/utf8"
)

// Plot is a line chart, with its legend at the side.
type Plot struct {
	Title, XLabel, YLabel string
	// LogX spaces the x axis logarithmically, and leaves out points with x ≤ 0.
	LogX bool
	// YMin and YMax fix the y axis if they differ. Lines are cut off there.
	YMin, YMax float64
	Series     []Series
}

// Series is one line. Points that are not finite are left out.
type Series struct {
	Name string
	X, Y []float64
	// Style, if not 0, is the place from 1 whose colour and marker the line
	// takes, so that it can look the same in several plots.
	Style int
	// Reference draws a dashed line without markers, as for a baseline.
	Reference bool
}

// The colours are those of Okabe and Ito, which colour-blind readers can tell
// apart, less the yellow. With the template's five markers they give 35 looks.
var lineColors = []string{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#282828"}

const (
	markerShapes = 5
	// maxMarkers is the most points that a line may have and still show each.
	maxMarkers = 31
)

//go:embed plot.svg
var plotSource string

// line is a series as plot.svg draws it.
type line struct {
	Series
	Color   string
	Marker  int // from 1, or 0 for none
	LegendY int
}

func (p Plot) writeSVG(w io.Writer) error {
	var lines []line
	var xs, ys []float64
	longestName := 0
	for place, s := range p.Series {
		if s.Style > 0 {
			place = s.Style - 1
		}
		if s = p.drawable(s); len(s.X) == 0 {
			continue
		}
		l := line{Series: s, Color: lineColors[place%len(lineColors)], LegendY: 36 + 14*len(lines)}
		if !s.Reference && len(s.X) <= maxMarkers {
			l.Marker = 1 + place%markerShapes
		}
		lines, xs, ys = append(lines, l), append(xs, s.X...), append(ys, s.Y...)
		longestName = max(longestName, utf8.RuneCountInString(s.Name))
	}
	if p.YMin < p.YMax {
		ys = []float64{p.YMin, p.YMax}
	}
	right := max(230, 415-5.5*float64(longestName))
	return Render(w, plotSource, map[string]any{
		"Plot": p, "Lines": lines, "X": newAxis(xs, p.LogX, 62, right), "Y": newAxis(ys, false, 262, 28),
	})
}

func (p Plot) drawable(s Series) Series {
	xs, ys := s.X, s.Y
	s.X, s.Y = nil, nil
	for i, x := range xs {
		if sum := x + ys[i]; !math.IsNaN(sum) && !math.IsInf(sum, 0) && (x > 0 || !p.LogX) {
			s.X, s.Y = append(s.X, x), append(s.Y, ys[i])
		}
	}
	return s
}

// axis lays the values from low to high between two coordinates of the drawing.
type axis struct {
	From, To  float64
	low, high float64
	log       bool
}

func newAxis(values []float64, log bool, from, to float64) axis {
	if len(values) == 0 {
		values = []float64{1}
	}
	low, high := slices.Min(values), slices.Max(values)
	if log {
		return axis{from, to, low / 1.2, high * 1.2, true}
	}
	margin := (high - low) / 50
	if margin == 0 {
		margin = 1
	}
	return axis{from, to, low - margin, high + margin, false}
}

// At returns the coordinate of a value.
func (a axis) At(value float64) string {
	share := (value - a.low) / (a.high - a.low)
	if a.log {
		share = math.Log(value/a.low) / math.Log(a.high/a.low)
	}
	return fmt.Sprintf("%.1f", a.From+share*(a.To-a.From))
}

// Middle returns the coordinate of the axis's label.
func (a axis) Middle() float64 { return (a.From + a.To) / 2 }

// Ticks returns round numbers: up to seven in even steps, or on a long log axis
// 1, 2 and 5 times each power of ten, or the powers alone if there are many.
func (a axis) Ticks() (ticks []float64) {
	if ratio := a.high / a.low; a.log && ratio > 5 {
		for power := math.Floor(math.Log10(a.low)); power <= math.Log10(a.high); power++ {
			for _, factor := range []float64{1, 2, 5} {
				if value := factor * math.Pow(10, power); value >= a.low && value <= a.high && (factor == 1 || ratio <= 2000) {
					ticks = append(ticks, value)
				}
			}
		}
		return ticks
	}
	const most = 7
	power := math.Pow(10, math.Floor(math.Log10((a.high-a.low)/most)))
	step := 10 * power
	for _, factor := range []float64{5, 2} {
		if (a.high-a.low)/(factor*power) < most {
			step = factor * power
		}
	}
	for i := range most {
		if value := (math.Ceil(a.low/step) + float64(i)) * step; value <= a.high {
			ticks = append(ticks, value)
		}
	}
	return ticks
}
