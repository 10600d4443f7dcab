// Command library times crfine.Refine for bench/dense.py.
//
// It reads a line of JSON, an (H, W, 3) uint8 image and (K, H, W) float32
// energies. It answers with a line of seconds and uint16 labels. The time covers
// building the lattices, and writing labels and probabilities to reused buffers.
package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/service"
)

type timer struct {
	image           []uint8
	energies, probs []float32
	labels          []field.Label
}

func main() {
	stdin, t := bufio.NewReader(os.Stdin), new(timer)
	for {
		if err := t.answer(stdin); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			log.Fatal(err)
		}
	}
}

func (t *timer) answer(stdin *bufio.Reader) error {
	in, p, err := t.read(stdin)
	if err != nil {
		return err
	}
	dense.DropSpares() // so that the spatial lattice is built too
	start := time.Now()
	if _, err := crfine.Refine(context.Background(), in, p, crfine.Outputs{LabelBuffer: t.labels, ProbBuffer: t.probs}); err != nil {
		return err
	}
	fmt.Println(time.Since(start).Seconds())
	return binary.Write(os.Stdout, binary.NativeEndian, t.labels)
}

func (t *timer) read(stdin *bufio.Reader) (in crfine.Input, p crfine.Params, err error) {
	var header struct {
		service.Choice
		Shape [3]int
	}
	line, err := stdin.ReadBytes('\n')
	if err != nil {
		return in, p, err
	}
	if err := json.Unmarshal(line, &header); err != nil {
		return in, p, err
	}
	k, h, w := header.Shape[0], header.Shape[1], header.Shape[2]
	t.image, t.labels = resized(t.image, h*w*3), resized(t.labels, h*w)
	t.energies, t.probs = resized(t.energies, k*h*w), resized(t.probs, k*h*w)
	in = crfine.Input{Image: field.FromSlice(t.image, h, w, 3), Scores: field.FromSlice(t.energies, k, h, w)}
	for _, data := range [][]byte{in.Image.Data, in.Scores.Data} {
		if _, err := io.ReadFull(stdin, data); err != nil {
			return in, p, err
		}
	}
	p, err = header.Params()
	p.Kind = field.Energies
	return in, p, err
}

// resized touches new memory, so that the timed call does not pay for its pages.
func resized[T any](buffer []T, n int) []T {
	if cap(buffer) < n {
		buffer = make([]T, n)
		clear(buffer[:cap(buffer)])
	}
	return buffer[:n]
}
