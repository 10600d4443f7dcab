// Command library times crfine's Go packages for bench/interfaces.py.
//
// It reads a line of JSON that names a feature, and then the bytes of the arrays
// that the line describes. It answers with a line that has the seconds and a
// size, and then so many bytes of uint16 labels.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/formats/npy"
	"github.com/crfine/crfine/internal/pipeline"
)

// request is the input of a feature.
type request struct {
	Preset   string
	Settings map[string]any
	Feature  string
	Paths    []string
	Layouts  []struct {
		DType string
		Shape []int
	}

	arrays []field.Array
	params crfine.Params
}

// Inputs and outputs reuse their memory, as they would in a caller's loop.
var (
	inputs [2][]byte
	labels []field.Label
	planes [2][]float32
)

func main() {
	stdin := bufio.NewReader(os.Stdin)
	for {
		if err := answer(stdin); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			log.Fatal(err)
		}
	}
}

func answer(stdin *bufio.Reader) error {
	r, err := read(stdin)
	if err != nil {
		return err
	}
	run := features[r.Feature](context.Background(), r)
	pipeline.DropShared() // so that the spatial lattice is built too
	start := time.Now()
	result, err := run()
	seconds := time.Since(start).Seconds()
	if err != nil {
		return err
	}
	raw := field.FromSlice(result, len(result)).Data
	fmt.Println(seconds, len(raw))
	_, err = os.Stdout.Write(raw)
	return err
}

func read(stdin *bufio.Reader) (r request, err error) {
	line, err := stdin.ReadBytes('\n')
	if err != nil {
		return r, err
	}
	if err := json.Unmarshal(line, &r); err != nil {
		return r, err
	}
	for i, layout := range r.Layouts {
		dtype, err := npy.ParseDType(layout.DType)
		if err != nil {
			return r, err
		}
		data := resize(&inputs[i], dtype.Size()*field.Shape(layout.Shape).Pixels())
		if _, err := io.ReadFull(stdin, data); err != nil {
			return r, err
		}
		r.arrays = append(r.arrays, field.Array{DType: dtype, Shape: layout.Shape, Data: data})
	}
	r.params, err = crfine.Preset(r.Preset)
	for name, value := range r.Settings {
		err = errors.Join(err, r.params.Set(name, value))
	}
	return r, err
}

// resize touches new memory, so that the timed call does not pay for its pages.
func resize[T any](buffer *[]T, n int) []T {
	if cap(*buffer) < n {
		*buffer = make([]T, n)
		clear((*buffer)[:cap(*buffer)])
	}
	return (*buffer)[:n]
}
