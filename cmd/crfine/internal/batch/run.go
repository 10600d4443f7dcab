package batch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/crfine/crfine/internal/fileio"
)

// Job is a command that makes files from each set of its operands.
type Job struct {
	// Verb names the work in the progress bar.
	Verb     string
	Operands []string
	// Outputs starts with the masks. Those without a path are dropped.
	Outputs []Destination
	// Settings is any text that changes whenever the outputs would.
	Settings string
	// Protected lists files besides the operands that must not be overwritten.
	Protected []string
	Shard     Shard
	// Force redoes the sets that are up to date.
	Force bool

	Threads  int
	Budget   int64
	Messages io.Writer

	// Work makes one set's outputs, atomically. Its errors should name a file.
	Work func(context.Context, *Task) error
}

type runner struct {
	*Job
	pairing  *Pairing
	settings string
	inputs   func() Inputs
}

// Run does the job. One set's failure does not stop the others. A summary is
// returned if any work was begun, also beside an error.
func (j *Job) Run(ctx context.Context) (*Summary, error) {
	started := time.Now()
	r, err := j.prepare()
	if err != nil {
		return nil, err
	}
	sets := j.Shard.of(r.pairing.Sets)
	outcomes := make([]outcome, len(sets))
	if r.pairing.Folders {
		err = r.runAll(ctx, sets, outcomes)
	} else {
		shareOut(ctx, j.Threads, j.Budget, []int{0}, func(_ int, share *Share) error {
			outcomes[0] = r.work(ctx, sets[0], share)
			return nil
		})
		err = outcomes[0].err
	}
	summary := summarize(r.pairing, sets, outcomes, time.Since(started))
	if err == nil && len(summary.Failed) > 0 {
		err = fmt.Errorf("%d of %d failed", len(summary.Failed), len(sets))
	}
	if err == nil && summary.Remaining > 0 {
		err = ctx.Err()
	}
	return summary, err
}

func (j *Job) prepare() (*runner, error) {
	if j.Outputs[0].Path == "" {
		return nil, WrongCall("--%s is empty; give a file or a folder", j.Outputs[0].Role)
	}
	j.Outputs = slices.DeleteFunc(j.Outputs, func(d Destination) bool { return d.Path == "" })
	// A run's own outputs may lie within an input folder. They are not inputs, but
	// anything else there is.
	var own []string
	for _, destination := range j.Outputs {
		if _, err := os.Stat(filepath.Join(destination.Path, recordFolder)); err == nil {
			own = append(own, destination.Path)
		}
	}
	pairing, err := pairExcept(own, j.Operands...)
	if err != nil {
		return nil, err
	}
	if !pairing.Folders && j.Shard != (Shard{}) {
		return nil, WrongCall("--shard divides folders, but the inputs are single files")
	}
	for _, destination := range j.Outputs {
		if err := destination.check(pairing, j.Operands); err != nil {
			return nil, err
		}
	}
	r := &runner{Job: j, pairing: pairing, settings: fmt.Sprintf("%.16x", sha256.Sum256([]byte(j.Settings)))}
	r.inputs = sync.OnceValue(func() Inputs { return NewInputs(slices.Concat(pairing.Files, j.Protected)...) })
	return r, nil
}

func (j *Job) inputsOf(set Set) []string { return slices.Concat(set.Paths, set.Modalities) }

func (r *runner) runAll(ctx context.Context, sets []Set, outcomes []outcome) error {
	if err := r.claimFolders(); err != nil {
		return err
	}
	r.removeDrafts(sets)
	pending := r.findPending(ctx, sets, outcomes)

	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	progress := NewProgress(r.Messages, r.Verb, len(pending))
	defer progress.Close()
	shareOut(working, r.Threads, r.Budget, pending, func(i int, share *Share) error {
		o := r.workAndRecord(working, sets[i], share)
		switch {
		case errors.Is(o.err, errPutOff), errors.Is(o.err, context.Canceled):
			return o.err
		case errors.Is(o.err, ErrCall):
			stop(o.err)
			return nil
		case fileio.DiskFull(o.err):
			stop(fmt.Errorf("the disk is full (%w); the outputs so far are whole, so free some space and run the same command again", o.err))
			return nil
		case o.err != nil:
			progress.Printf("crfine: %v", o.err)
		}
		outcomes[i] = o
		progress.Step()
		return nil
	})
	return context.Cause(working)
}

// claimFolders makes the folder of records, and marks with an empty one each other
// output folder that lies among the inputs. Later runs do not look into those, so
// they must hold no inputs.
func (r *runner) claimFolders() error {
	outputs := make([]string, len(r.Outputs))
	for i, destination := range r.Outputs {
		outputs[i] = destination.Path
	}
	for _, folder := range statAll(outputs) {
		if among(folder, r.pairing.subfolders) {
			return WrongCall("the output folder %s is also an input, since it lies in an input folder and holds other files; choose another", folder.Name())
		}
	}
	for i, folder := range outputs {
		holds := func(operand string) bool {
			return strings.HasPrefix(resolved(folder), resolved(operand)+string(filepath.Separator))
		}
		if i > 0 && !slices.ContainsFunc(r.Operands, holds) {
			continue
		}
		if err := os.MkdirAll(filepath.Join(folder, recordFolder), 0o777); err != nil {
			return fmt.Errorf("cannot write to %s: %w", folder, errors.Unwrap(err))
		}
	}
	return nil
}

func (r *runner) findPending(ctx context.Context, sets []Set, outcomes []outcome) (pending []int) {
	progress := NewProgress(r.Messages, "checking", len(sets))
	defer progress.Close()
	each(ctx, r.Threads, len(sets), func(i int) {
		defer progress.Step()
		if r.Force || sets[i].Err != nil {
			return
		}
		if earlier, ok := r.upToDate(sets[i], r.settings); ok {
			outcomes[i] = outcome{state: upToDate, notes: earlier.Notes}
		}
	})
	for i, o := range outcomes {
		if o.state == remaining {
			pending = append(pending, i)
		}
	}
	return pending
}

func (r *runner) work(ctx context.Context, set Set, share *Share) outcome {
	task := &Task{Set: set, Share: share, run: r, written: map[string]string{}}
	err := safely(set.Paths[0], func() error { return r.Work(ctx, task) })
	if task.tiles != nil {
		task.tiles.Close()
	}
	if err != nil {
		return failure(err)
	}
	return outcome{state: done, notes: task.Notes, written: task.written}
}

func (r *runner) workAndRecord(ctx context.Context, set Set, share *Share) outcome {
	if set.Err != nil {
		return failure(set.Err)
	}
	// Inputs are described first, so that one that changes meanwhile is done again.
	inputs, err := describe(r.inputsOf(set), nil)
	if err != nil {
		return failure(err)
	}
	o := r.work(ctx, set, share)
	if o.err != nil {
		return o
	}
	made := record{Version: recordVersion, Settings: r.settings, Inputs: inputs, Outputs: map[string]output{}, Notes: o.notes}
	for role, path := range o.written {
		sum, err := digest(path)
		if err != nil {
			return failure(err)
		}
		made.Outputs[role] = output{Extension: fileio.Extension(path), Digest: sum}
	}
	if err := made.save(r.recordPath(set)); err != nil {
		return failure(err)
	}
	return o
}
