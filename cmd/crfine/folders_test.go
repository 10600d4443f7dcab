package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/crfine/crfine/internal/formats"
)

func (w workspace) writeScenes(count int) {
	for i := range count {
		w.writeScene(uint64(i%8), fmt.Sprintf("images/%02d.png", i), fmt.Sprintf("scores/%02d.npy", i))
	}
}

func TestFoldersPairByRelativePathAndStem(t *testing.T) {
	w := newWorkspace(t)
	scenes := map[string]discScene{
		"a":          w.writeScene(0, "images/a.JPG", "scores/a.NPY"),
		"city/a":     w.writeScene(1, "images/city/a.png", "scores/city/a.npy"),
		"two w.ords": w.writeScene(2, "images/two w.ords.png", "scores/two w.ords.npy"),
		"caf\u00e9":  w.writeScene(3, "images/cafe\u0301.png", "scores/caf\u00e9.npy"),
		"linked/b":   w.writeScene(4, "elsewhere/b.png", "scores/linked/b.npy"),
	}
	w.check(os.Symlink("../elsewhere", "images/linked"))
	w.check(os.Symlink("..", "images/city/circle"))
	w.writeScene(0, "images/lonely.png", "scores/alone.npy")
	for _, clutter := range []string{".DS_Store", "._a.jpg", "__MACOSX/a.jpg", "Thumbs.db", "notes.txt"} {
		w.write("images/"+clutter, []byte("x"))
	}
	w.expect(0, "refine images scores -o out --preset deeplab", "5 done", "3 unpaired", "lonely.png", "alone.npy", "notes.txt")
	for name, s := range scenes {
		w.wantMask("out/"+name+".png", s.truth)
	}

	w.write("images/a.png", w.read("images/a.JPG"))
	w.expect(1, "refine images scores -o out --preset deeplab", "a.JPG and images/a.png have the same stem", "4 up to date", "1 failed")
	w.expect(1, "refine elsewhere scores -o out", "no files pair up")
}

func TestOneFolderMayHoldPhotosScoresAndOutputs(t *testing.T) {
	w := newWorkspace(t)
	s := w.writeScene(0, "data/a.png", "data/a.npy")
	w.expect(0, "refine data data -o data/masks --probs data/probs --preset deeplab", "1 done")
	w.wantMask("data/masks/a.png", s.truth)
	if summary := w.object("refine data data -o data/masks --probs data/probs --preset deeplab"); summary["up_to_date"] != 1.0 || fmt.Sprint(summary["unpaired"]) != "[]" {
		t.Errorf("the second run: %v", summary)
	}
}

func TestOneBrokenFileDoesNotStopABatch(t *testing.T) {
	w := newWorkspace(t)
	w.writeScenes(4)
	whole := w.read("scores/01.npy")
	w.write("scores/01.npy", whole[:500])
	w.expect(1, "refine images scores -o out", "01.npy", "truncated", "3 done", "1 failed")
	if masks, _ := filepath.Glob("out/*.png"); len(masks) != 3 {
		t.Errorf("the masks are %v", masks)
	}
	w.write("scores/01.npy", whole)
	w.expect(0, "refine images scores -o out", "1 done", "3 up to date")
}

func TestARerunDoesOnlyWhatIsMissingOrStale(t *testing.T) {
	w := newWorkspace(t)
	w.writeScenes(4)
	redoes := func(count int, flags string) {
		t.Helper()
		if summary := w.object("refine images scores -o out --preset deeplab " + flags); summary["done"] != float64(count) || summary["up_to_date"] != float64(4-count) {
			t.Errorf("want %d done: %v", count, summary)
		}
	}
	redoes(4, "")
	redoes(0, "--threads 1 --memory 1GiB")
	w.write("images/00.png", w.read("images/00.png"))
	redoes(0, "")

	before, err := os.Stat("scores/00.npy")
	w.check(err)
	w.check(formats.WriteArray("scores/00.npy", newDiscScene(9, 30, 40).logits()))
	w.check(os.Chtimes("scores/00.npy", before.ModTime(), before.ModTime()))
	redoes(1, "")

	w.check(os.Remove("out/00.png"))
	w.write("out/01.png", w.read("out/01.png")[:100])
	w.write("out/.crfine/02.json", []byte(strings.Replace(string(w.read("out/.crfine/02.json")), `"version":1`, `"version":2`, 1)))
	redoes(3, "")
	redoes(4, "--force")
	redoes(4, "--probs probs")
	redoes(0, "")
	redoes(4, "--iterations 2")
}

func TestShardsMakeUpTheWholeCountingFromZeroOrOne(t *testing.T) {
	w := newWorkspace(t)
	w.writeScenes(7)
	w.expect(0, "refine images scores -o whole --threads 1")
	for first := range 2 {
		out := fmt.Sprint("from", first)
		for i := range 3 {
			if summary := w.object(fmt.Sprintf("refine images scores -o %s --shard %d/3", out, first+i)); summary["up_to_date"] != 0.0 || summary["done"] == 0.0 {
				t.Errorf("shard %d overlaps another, or is empty: %v", first+i, summary)
			}
		}
		if !maps.Equal(w.tree(out), w.tree("whole")) {
			t.Errorf("the shards from %d do not give the whole", first)
		}
	}
}

// onWrite calls a function whenever an error is written to it.
type onWrite func()

func (f onWrite) Write(text []byte) (int, error) {
	if strings.HasPrefix(string(text), "crfine: ") {
		f()
	}
	return len(text), nil
}

func TestAnInterruptedBatchStopsCleanlyAndResumes(t *testing.T) {
	w := newWorkspace(t)
	w.writeScenes(5)
	whole := w.read("scores/02.npy")
	w.write("scores/02.npy", nil) // its error is the cue
	ctx, interrupt := context.WithCancel(t.Context())
	if status := run(ctx, strings.Fields("refine images scores -o out --threads 1"), io.Discard, onWrite(interrupt)); status != exitInterrupted {
		t.Errorf("the exit status is %d", status)
	}
	if paths := slices.Sorted(maps.Keys(w.tree("out"))); !slices.Equal(paths, []string{".crfine/00.json", ".crfine/01.json", "00.png", "01.png"}) {
		t.Errorf("it left %v", paths)
	}
	w.write("scores/02.npy", whole)
	w.expect(0, "refine images scores -o out", "3 done", "2 up to date")
}

const childLine = "CRFINE_TEST_COMMAND"

// TestMain lets the test program stand in for the command.
func TestMain(m *testing.M) {
	if line := os.Getenv(childLine); line != "" {
		os.Exit(run(context.Background(), strings.Fields(line), io.Discard, os.Stderr))
	}
	m.Run()
}

// start runs a command line in a process of its own.
func (w workspace) start(line string, stderr io.Writer) *exec.Cmd {
	self, err := os.Executable()
	w.check(err)
	child := exec.CommandContext(w.Context(), self)
	child.Env, child.Stderr = append(os.Environ(), childLine+"="+line), stderr
	w.check(child.Start())
	return child
}

func TestAKilledBatchEndsWithTheSameBytes(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts twenty processes")
	}
	w := newWorkspace(t)
	w.writeScenes(60)
	w.expect(0, "refine images scores -o whole/masks --probs whole/probs")
	want := w.tree("whole")

	const line = "refine images scores -o killed/masks --probs killed/probs"
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 20 {
		child := w.start(line, nil)
		ended := make(chan error, 1)
		go func() { ended <- child.Wait() }()
		for cue := fmt.Sprintf("killed/masks/%02d.png", 3*round); !fileExists(cue); {
			select {
			case err := <-ended:
				ended <- err
				if !fileExists(cue) {
					t.Fatalf("the batch ended without %s: %v", cue, err)
				}
			default:
			}
			time.Sleep(50 * time.Microsecond)
		}
		time.Sleep(time.Duration(random.IntN(500)) * time.Microsecond)
		_ = child.Process.Kill() // it may have finished
		<-ended
		for path, contents := range w.tree("killed") {
			if !strings.HasPrefix(filepath.Base(path), ".") && contents != want[path] {
				t.Fatalf("after kill %d, %s is partial", round, path)
			}
		}
	}
	w.expect(0, line)
	if !maps.Equal(w.tree("killed"), want) {
		t.Error("the result differs from an unbroken run's")
	}
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
