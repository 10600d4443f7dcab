package main

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/swatch"
)

func TestNoCommandReplacesAUsersFileInAFolder(t *testing.T) {
	for line, theirs := range map[string]string{
		"refine images scores -o out":                                      "out/01.png",
		"refine images scores -o masks --probs out":                        "out/01.npy",
		"refine images scores -o masks --overlay out":                      "out/01.png",
		"refine images scores -o masks --trace out":                        "out/01.json",
		"refine images scores -o masks --bounds out":                       "out/01.json",
		"refine images scores -o masks --candidates 2":                     "masks.candidates/01.01.png",
		"refine images/01.png scores/01.npy -o out/":                       "out/01.png",
		"refine images/01.png scores/01.npy -o m.npy --probs p/":           "p/01.npy",
		"refine images/01.png scores/01.npy -o m.npy --candidates 2":       "m.candidates/01.00.npy",
		"segment images strokes -o out --superpixels 20":                   "out/01.png",
		"superpixels images scores -o out --superpixels 20":                "out/01.npz",
		"compare solvers images scores -o out --solvers mf --lambdas none": "out/solvers.json",
		"compare predictors graphs -o out --predictors map --candidates 2": "out/predictors.html",
		"demo -o out": "out/astronaut.jpg",
	} {
		t.Run(line, func(t *testing.T) {
			if testing.Short() && strings.HasPrefix(line, "demo") {
				t.Skip("it refines a whole photo")
			}
			w := newWorkspace(t)
			for i := range 2 {
				s := w.writeScene(uint64(i), fmt.Sprintf("images/%02d.png", i), fmt.Sprintf("scores/%02d.npy", i))
				w.writeMask(fmt.Sprintf("strokes/%02d.png", i), s.shape, nil, recode[field.Label](s.truth, 1, 2)...)
				w.writeMask(fmt.Sprintf("truth/%02d.png", i), s.shape, nil, s.truth...)
			}
			w.expect(0, "superpixels images scores truth -o graphs --superpixels 6")
			w.write(theirs, []byte("the user's"))
			before := w.tree(".")
			w.expect(2, line, filepath.FromSlash(theirs), "--force")
			if !maps.Equal(w.tree("."), before) {
				t.Error("something was written before the refusal")
			}
			w.expect(0, line+" --force")
			if string(w.read(theirs)) == "the user's" {
				t.Error("--force left the file")
			}
			w.expect(0, line)
		})
	}
}

func TestALinkInAFolderIsNeverFollowed(t *testing.T) {
	w := newWorkspace(t)
	w.writeScenes(2)
	w.expect(0, "refine images scores -o out")
	w.check(os.Rename("out/00.png", "kept.png"))
	w.check(os.Remove("out/01.png"))
	w.symlink("../kept.png", "out/00.png")
	w.symlink("../absent.png", "out/01.png")
	kept := w.read("kept.png")
	w.expect(2, "refine images scores -o out --iterations 0", "00.png and 1 more")
	w.expect(0, "refine images scores -o out --iterations 0 --force")
	if !bytes.Equal(w.read("kept.png"), kept) || bytes.Equal(w.read("out/00.png"), kept) || fileExists("absent.png") {
		t.Error("a link was written through")
	}
}

func (w workspace) symlink(target, path string) {
	err := os.Symlink(target, path)
	if _, made := os.Readlink(path); runtime.GOOS == "windows" && made != nil {
		w.Skip("links need a privilege here")
	}
	w.check(err)
}

func TestAMaskThatWasCorrectedByHandIsKept(t *testing.T) {
	w := newWorkspace(t)
	s := w.writeScene(0, "images/a.png", "scores/a.npy")
	w.expect(0, "refine images scores -o out")
	w.writeMask("out/a.png", s.shape, swatch.VOC, s.noisy...)
	w.expect(2, "refine images scores -o out", "edited")
	w.wantMask("out/a.png", s.noisy)
}

func TestOutputsStayCrfinesThroughARunThatLeavesThemOut(t *testing.T) {
	w := newWorkspace(t)
	w.writeScenes(1)
	w.expect(0, "refine images scores -o out --probs probs")
	w.expect(0, "refine images scores -o out --iterations 1")
	w.expect(0, "refine images scores -o out --iterations 2 --probs probs")
	w.write("other/00.npy", []byte("not an array"))
	w.expect(2, "refine images scores -o out --iterations 2 --probs other", "--force")
}

func TestResumingMendsCandidates(t *testing.T) {
	w := newWorkspace(t)
	w.writeScenes(2)
	const line = "refine images scores -o m --candidates "
	w.expect(0, line+"3")
	whole := w.tree("m.candidates")
	w.check(os.Remove("m.candidates/00.01.png"))
	w.write("m.candidates/01.00.png", []byte("junk"))
	w.expect(0, line+"3", "2 done")
	if !maps.Equal(w.tree("m.candidates"), whole) {
		t.Error("the candidates were not mended")
	}
	w.write("m.candidates/00.03.png", []byte("the user's"))
	w.expect(0, line+"2", "2 done")
	if fileExists("m.candidates/00.02.png") || !fileExists("m.candidates/00.03.png") {
		t.Error("fewer candidates must remove the earlier run's last, and nothing else")
	}
}

func TestNamesMayBeAsLongAsTheSystemAllows(t *testing.T) {
	w := newWorkspace(t)
	for _, stem := range []string{strings.Repeat("x", 230), "x" + strings.Repeat("é", 125)} {
		w.writeScene(0, "images/"+stem+".png", "scores/"+stem+".npy")
		w.expect(0, "refine images/"+stem+".png scores/"+stem+".npy -o "+stem+".png")
	}
	w.expect(0, "refine images scores -o out", "2 done")
	w.expect(0, "refine images scores -o out", "2 up to date")
}

func TestNamesThatAreNotUTF8StayDistinct(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("its names must be Unicode")
	}
	w := newWorkspace(t)
	for _, name := range []string{"a\xff", "a\xfe", `a\xff`, `"a\xff"`} {
		w.writeMask("masks/"+name+".png", field.Shape{1, 2}, nil, 0, 1)
	}
	if byImage, _ := w.object("eval masks masks")["miou_by_image"].(map[string]any); len(byImage) != 4 {
		t.Errorf("the scores are %v", byImage)
	}
}

func TestConcurrentRunsWithKillsEndWithTheBytesOfACleanRun(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts forty processes")
	}
	w := newWorkspace(t)
	w.writeScenes(6)
	line := func(folder string) string {
		return fmt.Sprintf("refine images scores -o %s/masks --probs %[1]s/probs --threads 2 --candidates 2 ", folder)
	}
	started := time.Now()
	w.check(w.start(line("clean"), nil).Wait())
	took := time.Since(started) // only to spread the kills over a run

	random := rand.New(rand.NewPCG(3, 4))
	variants := []string{"", "", "--shard 0/2", "--shard 1/2", "--iterations 1", "--candidates 3", "--force"}
	for round := range 20 {
		folder := fmt.Sprint("run", round/2) // every other pair finds an empty folder
		var pair [2]*exec.Cmd
		var said [2]strings.Builder
		for i := range pair {
			pair[i] = w.start(line(folder)+variants[random.IntN(len(variants))], &said[i])
		}
		killed := 1 + random.IntN(2)
		time.Sleep(time.Duration(random.Float64() * float64(took)))
		for _, child := range pair[:killed] {
			_ = child.Process.Kill() // it may have finished
		}
		for i, child := range pair {
			if err := child.Wait(); err != nil && i >= killed || strings.Contains(said[i].String(), "crfine:") {
				t.Fatalf("in round %d a run failed: %v\n%s", round, err, &said[i])
			}
		}
		if round%2 == 0 {
			continue
		}
		w.expect(0, line(folder))
		got, want := w.tree(folder), w.tree("clean")
		for path := range maps.Keys(got) {
			if got[path] != want[path] {
				t.Errorf("after round %d, %s differs from a clean run's", round, path)
			}
		}
		if len(got) != len(want) {
			t.Errorf("after round %d there are %d files, want %d", round, len(got), len(want))
		}
	}
}
