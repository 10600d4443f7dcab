package batch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
)

// newJob returns a job over the sets a to d, which writes a mask unless work fails.
func newJob(t *testing.T, work func(*task) error) *Job {
	t.Chdir(t.TempDir())
	for _, name := range []string{"a", "b", "c", "d"} {
		if err := fileio.WriteBytes(filepath.Join("in", name+".png"), []byte(name)); err != nil {
			t.Fatal(err)
		}
	}
	return &Job{
		Operands: []string{"in"}, Outputs: []destination{{Role: maskRole, Path: "out", Extensions: []string{".png"}}},
		Threads: 1, Budget: 1000, Messages: io.Discard,
		Work: func(_ context.Context, k *task) error {
			if err := work(k); err != nil {
				return err
			}
			return k.write(maskRole, ".png", Bytes([]byte("mask")))
		},
	}
}

func TestAFullDiskStopsTheBatchAndARerunKeepsItsNotes(t *testing.T) {
	full := true
	job := newJob(t, func(k *task) error {
		if k.Notes.Vanished = []field.Label{7}; k.Name == "c" && full {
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
	summary, err := newJob(t, func(k *task) error {
		if k.Name == "b" {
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
	job := newJob(t, func(k *task) error {
		if err := k.Reserve("it", 100, ""); err != nil {
			return err
		}
		err := k.Prefer(map[string]int64{"b": 300, "d": 5000}[k.Name])
		if err == nil {
			threads.Store(k.Name, k.Threads)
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

func TestARunRemovesOnlyTheAbandonedDraftsOfItsOwnSets(t *testing.T) {
	job := newJob(t, func(*task) error { return nil })
	drafts := map[string]*fileio.Draft{}
	for name, path := range map[string]string{
		"killed": "out/a.png", "killed candidate": "out/a.03.png", "killed record": "out/.crfine/a.json", "live": "out/c.png", "another shard's": "out/b.png",
	} {
		draft, err := fileio.NewDraft(path, false)
		if err != nil || name != "live" && draft.Close() != nil {
			t.Fatal(err)
		}
		defer draft.Discard()
		drafts[name] = draft
	}
	job.Shard = Shard{0, 2}
	if _, err := job.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	for name, draft := range drafts {
		if stays := exists(draft.File.Name()); stays == strings.HasPrefix(name, "killed") {
			t.Errorf("%s draft: stays is %v", name, stays)
		}
	}
}

// A kill leaves the new record with the old mask, or with the new.
func TestAKillBetweenTheRecordAndTheMaskIsResumed(t *testing.T) {
	for _, left := range []string{"older", "mask"} {
		job := newJob(t, func(*task) error { return nil })
		if _, err := job.Run(t.Context()); err != nil {
			t.Fatal(err)
		}
		o := &Outputs{folder: "out", name: "a"}
		clean, killed := o.readRecord(), o.readRecord()
		older, _ := digestOf(strings.NewReader("older"))
		killed.Replaced = []output{{Digest: older, Path: "a.png"}}
		if killed.save(o.recordPath()) != nil || fileio.WriteBytes("out/a.png", []byte(left)) != nil {
			t.Fatal("cannot write")
		}
		if summary, err := job.Run(t.Context()); err != nil || summary.Done != 1 {
			t.Fatalf("got %+v and the error %v", summary, err)
		}
		if mask, _ := os.ReadFile("out/a.png"); string(mask) != "mask" || !reflect.DeepEqual(o.readRecord().Outputs, clean.Outputs) || o.readRecord().Replaced != nil {
			t.Errorf("the mask is %q, and the record %+v", mask, o.readRecord())
		}
	}
}

func TestAFileThatAppearsDuringTheWorkIsSpared(t *testing.T) {
	job := newJob(t, func(*task) error { return fileio.WriteBytes("out/a.png", []byte("the user's")) })
	_, err := job.Run(t.Context())
	if left, _ := os.ReadFile("out/a.png"); !errors.As(err, new(foreign)) || string(left) != "the user's" {
		t.Errorf("the file holds %q, and the error is %v", left, err)
	}
}

// Every later release must find this record up to date.
func TestRecordsOfVersion1AreUnderstood(t *testing.T) {
	job := newJob(t, func(*task) error { return nil })
	const record = `{"version":1,"settings":"e3b0c44298fc1c149afbf4c8996fb924","inputs":[{"stamp":"","digest":"1-c1d04330"}],` +
		`"outputs":{"output":{"extension":".png","digest":"1-c1d04330"}},"notes":{"pixels":9,"changed":2,"vanished":[3]}}`
	if fileio.WriteBytes("out/.crfine/a.json", []byte(record)) != nil || fileio.WriteBytes("out/a.png", []byte("a")) != nil {
		t.Fatal("cannot write")
	}
	if summary, err := job.Run(t.Context()); err != nil || summary.UpToDate != 1 || summary.Changed != 2 || len(summary.Vanished[3]) != 1 {
		t.Fatalf("got %+v and the error %v", summary, err)
	}
}

// The first records have the list of candidates, and not their masks.
func TestCandidatesInAListOfVersion1AreCrfines(t *testing.T) {
	t.Chdir(t.TempDir())
	const list = `{"version":1,"candidates":[{"file":"a.00.png"}]}`
	sum, _ := digestOf(strings.NewReader(list))
	for path, contents := range map[string]string{"c/a.json": list, "c/a.00.png": "listed", "c/a.01.png": "not listed"} {
		if err := fileio.WriteBytes(path, []byte(contents)); err != nil {
			t.Fatal(err)
		}
	}
	earlier := &record{Outputs: map[string]output{candidatesRole: {Extension: ".json", Digest: sum}}}
	for extension, want := range map[string]bool{".json": true, ".00.png": true, ".01.png": false} {
		p := destination{Role: candidatesRole, Path: "c"}.place(fileSet{Name: "a"}, extension)
		if got := (&Outputs{folder: "out"}).owns(p, earlier); got != want {
			t.Errorf("%s: owned is %v", p.path, got)
		}
	}
}

func TestSurplusOutputsAreFoundWhenTheWorkEnds(t *testing.T) {
	t.Chdir(t.TempDir())
	at := func(i int) place { return place{role: fmt.Sprint(i), path: fmt.Sprintf("out/%d.txt", i)} }
	begin := func(count int) *Outputs {
		o := &Outputs{folder: "out", name: "a", inputs: func() inputIndex { return nil }, surplus: func(i int) place { return at(count + i) }}
		for i := range count {
			if _, err := o.create(at(i)); err != nil {
				t.Fatal(err)
			}
		}
		return o
	}
	few, many := begin(1), begin(3)
	if err := errors.Join(many.finish(nil), os.Remove("out/1.txt"), few.finish(nil)); err != nil {
		t.Fatal(err)
	}
	if left, _ := filepath.Glob("out/*.txt"); len(left) != 1 || len(few.readRecord().all()) != 1 {
		t.Errorf("it left %v, and the record %+v", left, few.readRecord())
	}
}
