// Command divmbest times 30 diverse solutions of a two-label graph file, for
// bench/graphs.py. It prints the seconds, and writes the solutions to a .npy file.
//
//	divmbest GRAPH LAMBDA boundary|plain OUT.npy
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/files"
	"github.com/crfine/crfine/graph"
	"github.com/crfine/crfine/internal/formats"
)

const count, runs = 30, 3

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: divmbest GRAPH LAMBDA boundary|plain OUT.npy")
	}
	ctx := context.Background()
	file, lambda := must(files.ReadGraph(ctx, os.Args[1])), must(strconv.ParseFloat(os.Args[2], 64))
	var solutions [count][]field.Label
	var seconds [runs]float64
	for run := range seconds {
		start := time.Now()
		search := must(must(graph.New(&file.Graph)).NewSearch())
		for i := range solutions {
			if i > 0 {
				check(search.Penalize(solutions[i-1], lambda, os.Args[3] == "boundary"))
			}
			solutions[i] = must(search.Best(ctx))
		}
		seconds[run] = time.Since(start).Seconds()
	}
	check(formats.WriteArray(os.Args[4], field.FromSlice(slices.Concat(solutions[:]...), count, file.Nodes())))
	fmt.Println(slices.Min(seconds[:]))
}
