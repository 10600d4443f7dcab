// Command crfine refines segmentations with conditional random fields.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/cmd/crfine/internal/batch"
)

// Exit statuses.
const (
	exitFailure     = 1
	exitWrongCall   = 2
	exitInterrupted = 130 // what a shell reports for Ctrl-C
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second signal kills at once
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// run executes a command line and returns its exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1)) // undoes limitHeap
	root := newRoot()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	started := false
	onStart(root, func() { started = true })

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "crfine: interrupted")
		return exitInterrupted
	case !started || errors.Is(err, crfine.ErrSetting) || errors.Is(err, batch.ErrCall):
		fmt.Fprintf(stderr, "crfine: %v\nSee '%s --help'.\n", err, cmd.CommandPath())
		return exitWrongCall
	default:
		fmt.Fprintf(stderr, "crfine: %v\n", err)
		return exitFailure
	}
}

// limitHeap has the collector work harder before garbage takes the process past
// its budget, less a part for the program itself.
func limitHeap(budget int64) { debug.SetMemoryLimit(min(budget/8*7, max(budget/2, budget-16<<20))) }

// putOffCollecting lets the heap reach 64 MiB before its first collection. Up to
// there a refinement leaves little garbage, and looking for it slows a photo by 6%.
var putOffCollecting = sync.OnceFunc(func() {
	runtime.AddCleanup(new(*byte), func(usual int) { debug.SetGCPercent(usual) }, debug.SetGCPercent(1600))
})

// onStart arranges a call before any command runs, which tells its errors from
// those that cobra finds in the command line.
func onStart(cmd *cobra.Command, notify func()) {
	if runE := cmd.RunE; runE != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			notify()
			return runE(cmd, args)
		}
	}
	for _, child := range cmd.Commands() {
		onStart(child, notify)
	}
}

// wrongCall returns an error for a mistake in the command line itself.
func wrongCall(format string, args ...any) error { return batch.WrongCall(format, args...) }
