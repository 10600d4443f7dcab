package batch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats"
	"github.com/crfine/crfine/internal/schedule"
)

// task is one set's turn.
type task struct {
	fileSet
	*schedule.Share
	// Notes is for the work to fill in.
	Notes notes

	run     *runner
	outputs *Outputs
	tiles   *progressBar
}

// showTiles draws a bar for a single file that is done in several tiles.
func (t *task) showTiles(_, tiles int) {
	if t.run.pairing.Folders || tiles == 1 {
		return
	}
	if t.tiles == nil {
		t.tiles = newProgress(t.run.Messages, "tiles", tiles)
	}
	t.tiles.step()
}

func (t *task) destination(role string) (_ destination, wanted bool) {
	if i := slices.IndexFunc(t.run.Outputs, func(d destination) bool { return d.Role == role }); i >= 0 {
		return t.run.Outputs[i], true
	}
	return destination{}, false
}

// create starts the output for a role, or returns nil if that was not asked for.
// The extension is used unless the user has named the file. The mask must be first.
func (t *task) create(role, extension string) (formats.File, error) {
	d, wanted := t.destination(role)
	if !wanted {
		return nil, nil
	}
	if p := d.places(t.fileSet, t.run.pairing.Folders)[0]; p.named {
		return t.outputs.create(p)
	}
	return t.outputs.create(d.place(t.fileSet, extension))
}

// write is create for an output that is written at once.
func (t *task) write(role, extension string, contents func(formats.File) error) error {
	file, err := t.create(role, extension)
	if file == nil {
		return err
	}
	return contents(file)
}

// programBytes covers the program itself, and scratch space.
const programBytes = 24 << 20

// reserveWhole counts the memory of work that cannot be done in parts.
func (t *task) reserveWhole(bytes int64) error {
	return t.Reserve(t.Paths[0]+": making superpixels, with the whole image at once,", bytes, "use a smaller copy")
}

// forReading returns what counts the memory of reading files against a share.
func forReading(share *schedule.Share) fileio.Reserve {
	return func(bytes int64) error {
		return share.Reserve("reading it", bytes, "save it as an uncompressed .npy, which is read by parts")
	}
}

// safely keeps a panic on one file from ending the batch.
func safely(path string, work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s: %w", path, fault.OfPanic(cause))
		}
	}()
	return work()
}

// each works on all sets, also after one has failed, and then joins the first errors.
func (p *paired) each(ctx context.Context, verb string, threads int, budget int64, messages io.Writer, work func(i int, share *schedule.Share) error) error {
	failures, progress := make([]error, len(p.Sets)), newProgress(messages, verb, len(p.Sets))
	defer progress.close()
	err := schedule.Run(ctx, threads, budget, schedule.All(len(p.Sets)), func(i int, share *schedule.Share) error {
		if failures[i] = safely(p.Sets[i].Paths[0], func() error { return work(i, share) }); errors.Is(failures[i], schedule.ErrPutOff) {
			return failures[i]
		}
		progress.step()
		return nil
	})
	const most = 10
	if failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil }); len(failures) > most {
		failures = append(failures[:most], fmt.Errorf("and %d more files failed", len(failures)-most))
	}
	return errors.Join(err, errors.Join(failures...))
}
