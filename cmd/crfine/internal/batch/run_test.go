package batch

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
)

// newJob returns a job over the sets a to d, which writes a mask unless work fails.
func newJob(t *testing.T, work func(*Task) error) *Job {
	t.Chdir(t.TempDir())
	for _, name := range []string{"a", "b", "c", "d"} {
		if err := fileio.WriteBytes(filepath.Join("in", name+".png"), []byte(name)); err != nil {
			t.Fatal(err)
		}
	}
	return &Job{
		Operands: []string{"in"}, Outputs: []Destination{{Role: maskRole, Path: "out"}},
		Threads: 1, Budget: 1000, Messages: io.Discard,
		Work: func(_ context.Context, task *Task) error {
			if err := work(task); err != nil {
				return err
			}
			path, err := task.Output(maskRole, ".png")
			if err != nil {
				return err
			}
			return fileio.WriteBytes(path, []byte("mask"))
		},
	}
}

func TestAFullDiskStopsTheBatchAndARerunKeepsItsNotes(t *testing.T) {
	full := true
	job := newJob(t, func(task *Task) error {
		if task.Notes.Vanished = []field.Label{7}; task.Name == "c" && full {
			return fmt.Errorf("cannot write c.png: %w", syscall.ENOSPC)
		}
		return nil
	})
	summary, err := job.Run(t.Context())
	if err == nil || !strings.Contains(err.Error(), "the disk is full") || summary.Done != 2 || summary.Remaining != 2 {
		t.Fatalf("got %+v and the error %v", summary, err)
	}
	full = false
	summary, err = job.Run(t.Context())
	if err != nil || summary.Done != 2 || summary.UpToDate != 2 || !slices.Equal(summary.Vanished[7], []string{"a", "b", "c", "d"}) {
		t.Fatalf("got %+v and the error %v", summary, err)
	}
}

func TestAPanicFailsOnlyItsOwnSet(t *testing.T) {
	summary, err := newJob(t, func(task *Task) error {
		if task.Name == "b" {
			panic("oh")
		}
		return nil
	}).Run(t.Context())
	if err == nil || summary.Done != 3 || !strings.Contains(summary.Failed["b"], "b.png: internal error: oh") {
		t.Fatalf("got %+v and the error %v", summary, err)
	}
}

func TestLargeSetsWaitForMoreMemoryAndCores(t *testing.T) {
	var threads sync.Map
	job := newJob(t, func(task *Task) error {
		if err := task.Reserve(100); err != nil {
			return err
		}
		err := task.Prefer(map[string]int64{"b": 300, "d": 5000}[task.Name])
		if err == nil {
			threads.Store(task.Name, task.Threads)
		}
		return err
	})
	job.Threads = 4
	if summary, err := job.Run(t.Context()); err != nil || summary.Done != 4 {
		t.Fatalf("got %+v and the error %v", summary, err)
	}
	for name, want := range map[string]int{"a": 1, "b": 2, "c": 1, "d": 4} {
		if got, _ := threads.Load(name); got != want {
			t.Errorf("%s had %v threads, want %d", name, got, want)
		}
	}
}

func TestAShardRemovesOnlyItsOwnDrafts(t *testing.T) {
	job := newJob(t, func(*Task) error { return nil })
	own, errOwn := fileio.NewDraft("out/a.png")
	other, errOther := fileio.NewDraft("out/b.png")
	if errOwn != nil || errOther != nil || own.Close() != nil || job.Shard.Set("0/2") != nil {
		t.Fatal(errOwn, errOther)
	}
	if _, err := job.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(own.Name()); err == nil {
		t.Error("the draft of a killed run is still there")
	}
	if err := other.Finish(nil); err != nil {
		t.Errorf("the other shard's draft: %v", err)
	}
}

// Every later release must find this record up to date.
func TestRecordsOfVersion1AreUnderstood(t *testing.T) {
	job := newJob(t, func(*Task) error { return nil })
	const record = `{"version":1,"settings":"e3b0c44298fc1c149afbf4c8996fb924","inputs":[{"stamp":"","digest":"1-c1d04330"}],` +
		`"outputs":{"output":{"extension":".png","digest":"1-c1d04330"}},"notes":{"pixels":9,"changed":2,"vanished":[3]}}`
	if fileio.WriteBytes("out/.crfine/a.json", []byte(record)) != nil || fileio.WriteBytes("out/a.png", []byte("a")) != nil {
		t.Fatal("cannot write")
	}
	if summary, err := job.Run(t.Context()); err != nil || summary.UpToDate != 1 || summary.Changed != 2 || len(summary.Vanished[3]) != 1 {
		t.Fatalf("got %+v and the error %v", summary, err)
	}
}
