package report

import (
	"bytes"
	"fmt"
	"image/color"
	"io"
	"math"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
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

const (
	plotWidth, plotHeight = 460, 300 // in points
	// maxMarkers is the most points that a line may have and still show each.
	maxMarkers = 31
)

// lineColors are those of Okabe and Ito, which colour-blind readers can tell
// apart, less the yellow. With five markers they give 35 looks.
var (
	lineColors = []color.RGBA{
		{0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255},
		{230, 159, 0, 255}, {86, 180, 233, 255}, {40, 40, 40, 255},
	}
	markers = []draw.GlyphDrawer{draw.CircleGlyph{}, draw.BoxGlyph{}, draw.PyramidGlyph{}, draw.RingGlyph{}, draw.SquareGlyph{}}
)

// WriteSVG draws the plot.
func (p Plot) WriteSVG(w io.Writer) error {
	chart, legend := p.frame(), plot.NewLegend()
	legend.TextStyle.Font, legend.Top, legend.Left, legend.Padding = sans(10), true, true, 3
	for i, s := range p.Series {
		points, err := p.points(s)
		if err != nil {
			return err
		}
		if len(points) > 0 {
			addLine(chart, &legend, s, points, i)
		}
	}
	if p.YMin < p.YMax {
		chart.Y.Min, chart.Y.Max = p.YMin, p.YMax
	}
	if p.LogX && chart.X.Min <= chart.X.Max {
		chart.X.Scale, chart.X.Tick.Marker = plot.LogScale{}, plot.TickerFunc(logTicks)
		chart.X.Min, chart.X.Max = chart.X.Min/1.05, chart.X.Max*1.05
	}

	svg := vgsvg.New(plotWidth, plotHeight)
	canvas := draw.New(svg)
	canvas.SetColor(color.White)
	canvas.Fill(canvas.Path())
	side := min(legend.Rectangle(canvas).Size().X+16, plotWidth/2)
	chart.Draw(draw.Crop(canvas, 2, -side, 2, -2))
	legend.Draw(draw.Crop(canvas, plotWidth-side+12, 0, 0, -24))
	var text bytes.Buffer
	if _, err := svg.WriteTo(&text); err != nil {
		return err
	}
	// Few readers have Liberation Sans, and Arial has the same widths.
	_, err := w.Write(bytes.ReplaceAll(text.Bytes(), []byte("font-family:Liberation Sans"), []byte("font-family:Liberation Sans,Arial,sans-serif")))
	return err
}

func sans(size font.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

func (p Plot) frame() *plot.Plot {
	chart := plot.New()
	chart.Title.Text, chart.X.Label.Text, chart.Y.Label.Text = p.Title, p.XLabel, p.YLabel
	chart.Title.TextStyle.Font, chart.Title.Padding = sans(12), 6
	for _, axis := range []*plot.Axis{&chart.X, &chart.Y} {
		axis.Label.TextStyle.Font, axis.Label.Padding, axis.Tick.Label.Font = sans(10), 4, sans(9)
		axis.Tick.Marker = plot.TickerFunc(linearTicks)
	}
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{230}, color.Gray{230}
	chart.Add(grid)
	return chart
}

func (p Plot) points(s Series) (points plotter.XYs, err error) {
	if len(s.X) != len(s.Y) {
		return nil, fmt.Errorf("plot %q: line %q has %d x and %d y values", p.Title, s.Name, len(s.X), len(s.Y))
	}
	for i, x := range s.X {
		if plotter.CheckFloats(x, s.Y[i]) == nil && (x > 0 || !p.LogX) {
			points = append(points, plotter.XY{X: x, Y: s.Y[i]})
		}
	}
	return points, nil
}

func addLine(chart *plot.Plot, legend *plot.Legend, s Series, points plotter.XYs, place int) {
	if s.Style > 0 {
		place = s.Style - 1
	}
	ink := lineColors[place%len(lineColors)]
	line := &plotter.Line{XYs: points, LineStyle: draw.LineStyle{Color: ink, Width: 1.3}}
	chart.Add(line)
	if s.Reference {
		line.Dashes = []vg.Length{4, 3}
	}
	if s.Reference || len(points) > maxMarkers {
		legend.Add(s.Name, line)
		return
	}
	dots := &plotter.Scatter{XYs: points, GlyphStyle: draw.GlyphStyle{Color: ink, Radius: 2.3, Shape: markers[place%len(markers)]}}
	chart.Add(visibleDots{dots})
	legend.Add(s.Name, line, dots)
}

// visibleDots hides a scatter's GlyphBoxes, which would shrink the axes to make
// room for points beyond them.
type visibleDots struct{ plot.Plotter }

// linearTicks labels three to seven round numbers. gonum's own labels can read
// the same on a narrow range.
func linearTicks(low, high float64) (ticks []plot.Tick) {
	const most = 7
	power := math.Pow(10, math.Floor(math.Log10((high-low)/most)))
	step := 10 * power
	for _, factor := range []float64{5, 2} {
		if (high-low)/(factor*power) < most {
			step = factor * power
		}
	}
	for i := range most {
		if value := (math.Ceil(low/step) + float64(i)) * step; value <= high {
			ticks = append(ticks, plot.Tick{Value: value, Label: strconv.FormatFloat(value, 'g', 10, 64)})
		}
	}
	return ticks
}

// logTicks labels 1, 2 and 5 times each power of ten, or the powers alone if
// there are many.
func logTicks(low, high float64) (ticks []plot.Tick) {
	for power := math.Floor(math.Log10(low)); power <= math.Log10(high); power++ {
		for _, factor := range []float64{1, 2, 5} {
			tick := plot.Tick{Value: factor * math.Pow(10, power)}
			if factor == 1 || high/low <= 2000 {
				tick.Label = strconv.FormatFloat(tick.Value, 'g', 6, 64)
			}
			ticks = append(ticks, tick)
		}
	}
	return ticks
}
