package report

import (
	"bytes"
	"cmp"
	_ "embed" // for the page's template
	"encoding/base64"
	"fmt"
	"html/template"
	"image"
	"image/jpeg"
	"io"
	"math"
	"strings"
	"text/tabwriter"
)

// Page is an HTML page that needs no other file and runs no script. All its
// text is escaped, so it may hold users' file names.
type Page struct {
	Title    string
	Intro    []string // paragraphs
	Sections []Section
}

// Section is a heading, and what stands under it in the order of these fields.
type Section struct {
	Heading   string
	Text      []string // paragraphs
	Tables    []Table
	Plots     []Plot
	Galleries []Gallery
}

// Table is a table whose first column names the rows.
type Table struct {
	Header []string
	Rows   [][]Cell
}

// Cell is one entry of a table.
type Cell struct {
	Text string
	Best bool // shown in bold
	// value is what MarkBest compares, if numeric is set.
	value   float64
	numeric bool
}

// Text returns a cell of words.
func Text(text string) Cell { return Cell{Text: text} }

// Number returns a cell that shows a value by a format such as "%.2f". NaN is
// shown as a dash.
func Number(format string, value float64) Cell {
	if math.IsNaN(value) {
		return Cell{Text: "–"}
	}
	return Cell{Text: fmt.Sprintf(format, value), value: value, numeric: true}
}

// Direction says which end of a column is best.
type Direction float64

// The directions.
const (
	Highest Direction = 1
	Lowest  Direction = -1
)

// MarkBest marks the best number of a column, and those that read the same.
func (t Table) MarkBest(column int, direction Direction) {
	var best Cell
	for _, row := range t.Rows {
		if c := row[column]; c.numeric && (!best.numeric || (c.value-best.value)*float64(direction) > 0) {
			best = c
		}
	}
	for _, row := range t.Rows {
		row[column].Best = best.numeric && row[column].Text == best.Text
	}
}

// WriteText prints the table in aligned columns, for a terminal.
func (t Table) WriteText(w io.Writer) error {
	lines := strings.Join(t.Header, "\t") + "\n"
	for _, row := range t.Rows {
		texts := make([]string, len(row))
		for i, cell := range row {
			texts[i] = cell.Text
		}
		lines += strings.Join(texts, "\t") + "\n"
	}
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, err := io.WriteString(columns, lines)
	return cmp.Or(err, columns.Flush())
}

// Gallery is a row of pictures.
type Gallery struct {
	Caption  string
	Pictures []Picture
}

// Picture is an image and its caption.
type Picture struct {
	Caption string
	Image   image.Image
}

//go:embed page.html
var pageSource string

// Write renders the page.
func (p Page) Write(w io.Writer) error { return Render(w, pageSource, p) }

// Render fills in an HTML template, which may call plot and picture for data URLs.
func Render(w io.Writer, source string, data any) error {
	parsed, err := template.New("").Funcs(template.FuncMap{"plot": plotURL, "picture": pictureURL}).Parse(source)
	if err != nil {
		return err
	}
	return parsed.Execute(w, data)
}

func plotURL(p Plot) (template.URL, error) { return dataURL("image/svg+xml", p.writeSVG) }

func pictureURL(img image.Image) (template.URL, error) {
	return dataURL("image/jpeg", func(w io.Writer) error { return jpeg.Encode(w, img, &jpeg.Options{Quality: 85}) })
}

func dataURL(mediaType string, write func(io.Writer) error) (template.URL, error) {
	var data bytes.Buffer
	err := write(&data)
	return template.URL("data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(data.Bytes())), err //nolint:gosec // base64 holds no markup
}
