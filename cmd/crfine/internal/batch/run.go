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

	"golang.org/x/sync/errgroup"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/schedule"
)

// Job is a command that makes files from each set of its operands.
type Job struct {
	// Verb names the work in the progress bar.
	Verb     string
	Operands []string
	// Suffixes picks among the files of a folder that has several for a name.
	Suffixes []string
	// Outputs starts with the masks. Those without a path are dropped.
	Outputs []destination
	// Settings is any text that changes whenever the outputs would.
	Settings string
	// Params, unless nil, are the settings that were asked for, which the summary is to give.
	Params *crfine.Params
	// Protected lists files besides the operands that must not be overwritten.
	Protected []string
	Shard     Shard
	// Force redoes the sets that are up to date, and replaces files that crfine did not write.
	Force bool

	Threads  int
	Budget   int64
	Messages io.Writer

	// Settle, unless nil, is called once before any work, to find how the folders are read.
	Settle func(context.Context, *paired) (*field.Dataset, error)
	// Work makes one set's outputs. Its errors should name a file.
	Work func(context.Context, *task) error
}

type runner struct {
	*Job
	pairing  *paired
	dataset  *field.Dataset
	settings string
	inputs   func() inputIndex
}

// Run does the job. One set's failure does not stop the others. A summary is
// returned if any work was begun, also beside an error.
func (j *Job) Run(ctx context.Context) (*Summary, error) {
	started := time.Now()
	r, err := j.prepare(ctx)
	if err != nil {
		return nil, err
	}
	sets := j.Shard.of(r.pairing.Sets)
	outcomes := make([]outcome, len(sets))
	if r.pairing.Folders {
		err = r.runAll(ctx, sets, outcomes)
	} else {
		err = schedule.Run(ctx, j.Threads, j.Budget, []int{0}, func(_ int, share *schedule.Share) error {
			outcomes[0] = conclude(r.work(ctx, sets[0], share))
			return outcomes[0].err
		})
	}
	if errors.As(err, new(foreign)) && !slices.ContainsFunc(outcomes, func(o outcome) bool { return o.state == done }) {
		return nil, err
	}
	summary := summarize(r.pairing, sets, outcomes, time.Since(started))
	if r.dataset != nil {
		summary.Reading = &r.dataset.Account
	}
	summary.settingsInForce = summarizeSettings(j.Params, sets, outcomes)
	if err == nil && len(summary.Failed) > 0 {
		err = fmt.Errorf("%d of %d failed", len(summary.Failed), len(sets))
	}
	if err == nil && summary.Remaining > 0 {
		err = ctx.Err()
	}
	return summary, err
}

func (j *Job) prepare(ctx context.Context) (*runner, error) {
	if j.Outputs[0].Path == "" {
		return nil, WrongCall("--%s is empty; give a file or a folder", j.Outputs[0].Role)
	}
	j.Outputs = slices.DeleteFunc(j.Outputs, func(d destination) bool { return d.Path == "" })
	// A run's own outputs may lie within an input folder. They are not inputs, but
	// anything else there is.
	var own []string
	for _, to := range j.Outputs {
		if _, err := os.Stat(filepath.Join(to.Path, recordFolder)); err == nil {
			own = append(own, to.Path)
		}
	}
	pairing, err := pairExcept(own, j.Suffixes, j.Operands...)
	if err != nil {
		return nil, err
	}
	if !pairing.Folders && j.Shard != (Shard{}) {
		return nil, WrongCall("--shard divides folders, but the inputs are single files")
	}
	for _, to := range j.Outputs {
		if err := to.check(pairing, j.Operands); err != nil {
			return nil, err
		}
	}
	r, settings := &runner{Job: j, pairing: pairing}, j.Settings
	if j.Settle != nil {
		if r.dataset, err = j.Settle(ctx, pairing); err != nil {
			return nil, err
		}
	}
	if r.dataset != nil { // if files that were added change the reading, the masks so far are out of date
		a := r.dataset.Account
		settings += fmt.Sprint(a.Kind, a.Scale, a.Form, a.Void != nil, a.IntensityRange, a.Alpha)
	}
	r.settings = fmt.Sprintf("%.16x", sha256.Sum256([]byte(settings)))
	r.inputs = sync.OnceValue(func() inputIndex { return indexInputs(slices.Concat(pairing.Files, j.Protected)) })
	return r, nil
}

func (s fileSet) inputs() []string { return slices.Concat(s.Paths, s.Modalities) }

func (r *runner) runAll(ctx context.Context, sets []fileSet, outcomes []outcome) error {
	pending, err := r.findPending(ctx, sets, outcomes)
	if err != nil {
		return err
	}
	if err := r.claimFolders(); err != nil {
		return err
	}
	var stems []string
	for _, set := range sets {
		stems = append(stems, (&Outputs{folder: r.Outputs[0].Path, name: set.Name}).recordPath())
		for _, to := range r.Outputs {
			stems = append(stems, filepath.Join(to.Path, set.Name))
		}
	}
	removeDrafts(stems, -1)

	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	progress := newProgress(r.Messages, r.Verb, len(pending))
	defer progress.close()
	note := func(i int, o outcome) error {
		switch {
		case errors.Is(o.err, schedule.ErrPutOff), errors.Is(o.err, context.Canceled):
			return o.err
		case errors.Is(o.err, ErrCall):
			stop(o.err)
			return nil
		case fileio.DiskFull(o.err):
			stop(fmt.Errorf("the disk is full (%w); the outputs so far are whole, so free some space and run the same command again", o.err))
			return nil
		case o.err != nil:
			progress.printf("crfine: %v", o.err)
		}
		outcomes[i] = o
		progress.step()
		return nil
	}
	// A core goes on to its next set while the disk takes the last one's outputs.
	var saving errgroup.Group
	saving.SetLimit(parallel.Workers(r.Threads, len(pending)))
	_ = schedule.Run(working, r.Threads, r.Budget, pending, func(i int, share *schedule.Share) error {
		outputs, err := r.work(working, sets[i], share)
		if err != nil {
			return note(i, conclude(outputs, err))
		}
		saving.Go(func() error { return note(i, conclude(outputs, nil)) })
		return nil
	})
	_ = saving.Wait() // failures are among the outcomes
	return context.Cause(working)
}

// claimFolders makes the folder of records, and marks with an empty one each other
// output folder that lies among the inputs. Later runs do not look into those, so
// they must hold no inputs.
func (r *runner) claimFolders() error {
	for i, to := range r.Outputs {
		folder := to.Path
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

// findPending also refuses the batch if it would replace a file that it may not.
func (r *runner) findPending(ctx context.Context, sets []fileSet, outcomes []outcome) (pending []int, _ error) {
	progress := newProgress(r.Messages, "checking", len(sets))
	defer progress.close()
	refusals := make([]error, len(sets))
	_ = parallel.For(ctx, r.Threads, len(sets), func(_, i int) { // the caller sees that ctx has ended
		defer progress.step()
		if sets[i].Err != nil {
			return
		}
		outputs := r.outputsOf(sets[i])
		if !r.Force {
			if earlier, ok := r.upToDate(sets[i], outputs); ok {
				outcomes[i] = outcome{state: upToDate, notes: earlier.Notes}
				return
			}
		}
		refusals[i] = outputs.check()
	})
	for i, o := range outcomes {
		if o.state == remaining {
			pending = append(pending, i)
		}
	}
	return pending, oneRefusal(refusals)
}

// outputsOf keeps the record with the masks or, if the user has named that file, in
// the last folder of outputs, which is that of its candidates if it has any.
func (r *runner) outputsOf(set fileSet) *Outputs {
	o := &Outputs{name: set.Name, force: r.Force, inputs: r.inputs}
	for _, to := range r.Outputs {
		places := to.places(set, r.pairing.Folders)
		o.expected = append(o.expected, places...)
		if !places[0].named && (o.folder == "" || o.expected[0].named) {
			o.folder = to.Path
		}
	}
	return o
}

// work leaves a set's outputs as drafts, for conclude.
func (r *runner) work(ctx context.Context, set fileSet, share *schedule.Share) (*Outputs, error) {
	t := &task{fileSet: set, Share: share, run: r, outputs: r.outputsOf(set)}
	made, err := &t.outputs.made, set.Err
	if err == nil && r.pairing.Folders {
		// Inputs are described first, so that one that changes meanwhile is done again.
		made.Settings = r.settings
		made.Inputs, err = describe(set.inputs(), nil)
	} else if err == nil {
		t.outputs.removeDrafts()
		err = t.outputs.check()
	}
	if err == nil {
		err = safely(set.Paths[0], func() error { return r.Work(ctx, t) })
	}
	if t.tiles != nil {
		t.tiles.close()
	}
	made.Notes = t.Notes
	return t.outputs, err
}

func conclude(outputs *Outputs, err error) outcome {
	if err := outputs.finish(err); err != nil {
		return failure(err)
	}
	return outcome{state: done, notes: outputs.made.Notes}
}
