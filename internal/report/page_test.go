package report

import (
	"bytes"
	"encoding/xml"
	"errors"
	"image"
	"io"
	"math"
	"strings"
	"testing"
)

const markup = `"><script>alert(1)</script>&`

func TestPageKeepsTextAsText(t *testing.T) {
	line := Series{Name: markup, X: []float64{1, 2}, Y: []float64{3, 4}}
	page := Page{Title: markup, Intro: []string{markup}, Sections: []Section{{
		Heading:   markup,
		Text:      []string{markup},
		Tables:    []Table{{Header: []string{markup}, Rows: [][]Cell{{Text(markup)}}}},
		Plots:     []Plot{{Title: markup, XLabel: markup, Series: []Series{line}}},
		Galleries: []Gallery{{markup, []Picture{{markup, image.NewGray(image.Rect(0, 0, 2, 2))}}}},
	}}}
	var html strings.Builder
	if err := page.Write(&html); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(html.String(), "<script") {
		t.Error("text became markup")
	}
	if sources, inline := strings.Count(html.String(), ` src="`), strings.Count(html.String(), ` src="data:image/`); sources != 2 || inline != 2 {
		t.Errorf("%d of %d pictures are inline; want 2 of 2", inline, sources)
	}
}

func TestPlotsAreWellFormedWhateverTheData(t *testing.T) {
	for name, series := range map[string]Series{
		"empty":      {},
		"one point":  {X: []float64{1}, Y: []float64{1}},
		"flat":       {X: []float64{0, 1, 2}, Y: []float64{-5, -5, -5}, Reference: true},
		"not finite": {X: []float64{1, 2, 3}, Y: []float64{math.NaN(), math.Inf(1), 1}},
		"markup":     {Name: markup, X: []float64{1, 1e4}, Y: []float64{1, 2}},
	} {
		for _, logX := range []bool{false, true} {
			var svg bytes.Buffer
			if err := (Plot{Title: markup, LogX: logX, Series: []Series{series}}).writeSVG(&svg); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			if text := svg.String(); strings.Contains(text, "<script") || strings.Contains(text, "NaN") {
				t.Errorf("%s: the drawing holds markup or NaN", name)
			}
			var err error
			for decoder := xml.NewDecoder(&svg); err == nil; {
				_, err = decoder.Token()
			}
			if !errors.Is(err, io.EOF) {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestPlotsPlaceTheirPointsAndTicks(t *testing.T) {
	var svg strings.Builder
	line := Series{X: []float64{1, 10, 100}, Y: []float64{73.42, 73.5, 73.58}}
	if err := (Plot{LogX: true, Series: []Series{line}}).writeSVG(&svg); err != nil {
		t.Fatal(err)
	}
	// The middle point lies in the middle of the frame, on the ticks of its values.
	for _, want := range []string{" 238.5,145.0 ", `x="238.5" y="275">10<`, `y="145.0" dy="3" text-anchor="end">73.5<`, ">73.45<", ">73.55<"} {
		if !strings.Contains(svg.String(), want) {
			t.Errorf("no %s in\n%s", want, &svg)
		}
	}
}

func TestMarkBestMarksTies(t *testing.T) {
	var table Table
	for _, value := range []float64{math.NaN(), 1.04, 1.01, 3} {
		table.Rows = append(table.Rows, []Cell{Number("%.1f", value)})
	}
	table.MarkBest(0, Lowest)
	for i, want := range []bool{false, true, true, false} {
		if got := table.Rows[i][0]; got.Best != want {
			t.Errorf("row %d is %+v", i, got)
		}
	}
}
