package main

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio/npy"
)

// writeVolume writes an array of shape (channels, Z, Y, X) on the fixtures' grid,
// whose voxels are 3, 2 and 0.5 mm along those axes. Edit may alter the header.
func (w workspace) writeVolume(path string, a field.Array, edit ...func(header []byte)) {
	grid := w.open(w.fixtures + "/plain.nii").Grid
	grid.Shape = a.Shape[1:]
	header := grid.Header(a.DType, a.Shape[0])
	for _, change := range edit {
		change(header)
	}
	w.write(path, append(header, a.Data...))
}

func setReal(at int, value float32) func([]byte) {
	return func(header []byte) { binary.LittleEndian.PutUint32(header[at:], math.Float32bits(value)) }
}

// Where a NIfTI-1 header has these numbers.
const slopeAt, interceptAt, originXAt = 112, 116, 292

func (s discScene) modality(ground, disc int16) field.Array {
	return field.FromSlice(recode(s.truth, ground, disc), append([]int{1}, s.shape...)...)
}

func TestAVolumeKeepsItsAffineAndUsesItsSpacing(t *testing.T) {
	w := newWorkspace(t)
	s := newDiscScene(0, 10, 12, 14)
	w.writeVolume("ct.nii", s.modality(-800, 600))
	w.writeVolume("logits.nii", s.logits())
	w.expect(0, "refine ct.nii logits.nii -o m.nii.gz --probs p.nii --overlay o.png --preset deeplab")
	w.wantMask("m.nii.gz", s.truth)
	if want := w.open("ct.nii").Grid.Header(field.Uint8, 1); !bytes.Equal(w.open("m.nii.gz").Grid.Header(field.Uint8, 1), want) {
		t.Error("the mask's grid is not the image's")
	}
	if shape := w.open("o.png").Array.Shape; !slices.Equal(shape, []int{12, 14, 3}) {
		t.Errorf("the overlay's shape is %v", shape)
	}

	w.check(npy.Write("ct.npy", s.modality(-800, 600)))
	w.check(npy.Write("logits.npy", s.logits()))
	gap := func(flags string) (most float64) {
		w.expect(0, "refine ct.npy logits.npy -o m.npy --probs p.npy --preset deeplab "+flags)
		want := w.values("p.nii")
		for i, p := range w.values("p.npy") {
			most = max(most, math.Abs(float64(p-want[i])))
		}
		return most
	}
	if inMillimetres, inVoxels := gap("--spacing 3,2,0.5"), gap(""); inMillimetres > 1e-4 || inVoxels < 1e-3 {
		t.Errorf("the result is %g from that with the spacing, and %g from that without", inMillimetres, inVoxels)
	}
}

func TestAHeadersScalingIsApplied(t *testing.T) {
	w := newWorkspace(t)
	s := newDiscScene(0, 10, 12, 14)
	w.writeVolume("ct.nii", s.modality(-800, 600))
	w.writeVolume("p.nii", field.FromSlice(recode[int16](s.noisy, -100, 100), 1, 10, 12, 14), setReal(slopeAt, 0.001), setReal(interceptAt, 0.5))
	w.expect(0, "refine ct.nii p.nii -o m.nii --preset deeplab")
	w.wantMask("m.nii", s.truth)
}

func TestModalitiesComeInOneFileOrSeveral(t *testing.T) {
	w := newWorkspace(t)
	s := newDiscScene(0, 10, 12, 14)
	flat, telling := s.modality(500, 500), s.modality(-800, 600)
	w.writeVolume("images/case_0000.nii", flat)
	w.writeVolume("images/case_0001.nii", telling)
	w.writeVolume("scores/case.nii", s.logits())
	flat.Shape[0], flat.Data = 2, slices.Concat(flat.Data, telling.Data)
	w.writeVolume("both.nii", flat)

	w.expect(0, "refine both.nii scores/case.nii -o m.nii --probs one.nii --preset deeplab")
	w.wantMask("m.nii", s.truth)
	w.expect(0, "refine images/case_0000.nii scores/case.nii --modality images/case_0001.nii -o m.nii --probs two.nii --preset deeplab")
	w.expect(0, "refine images scores -o masks --probs probs --preset deeplab", "1 done")
	w.wantMask("masks/case.nii", s.truth)
	if want := w.read("one.nii"); !bytes.Equal(w.read("two.nii"), want) || !bytes.Equal(w.read("probs/case.nii"), want) {
		t.Error("the result depends on how the modalities are stored")
	}
}

func TestVolumesOnOtherGridsAreRefused(t *testing.T) {
	w := newWorkspace(t)
	s := newDiscScene(0, 10, 12, 14)
	w.writeVolume("ct.nii", s.modality(0, 1))
	w.writeVolume("logits.nii", s.logits())
	w.writeVolume("moved.nii", s.modality(0, 1), setReal(originXAt, 17))
	w.writeVolume("short.nii", newDiscScene(0, 8, 12, 14).modality(0, 1))
	w.expect(1, "refine moved.nii logits.nii -o m.nii", "origins", "7 mm")
	w.expect(1, "refine short.nii logits.nii -o m.nii", "14 × 12 × 8", "14 × 12 × 10")
	w.expect(1, "refine ct.nii logits.nii --modality moved.nii -o m.nii", "moved.nii", "origins")
	w.expect(1, "eval ct.nii moved.nii", "origins")
	w.wantClassIoU("ct.nii moved.nii --same-grid", "[100 100]")
}

func TestNumPyArraysFollowAVolumeInEitherAxisOrder(t *testing.T) {
	w := newWorkspace(t)
	for _, depth := range []int{10, 14} {
		s := newDiscScene(0, depth, 12, 14)
		w.writeVolume("ct.nii", s.modality(-800, 600))
		w.writeVolume("truth.nii", s.modality(0, 1))
		w.check(npy.Write("zyx.npy", s.logits()))
		w.write("xyz.npy", append(npy.Header(field.Float32, s.logits().Shape, true), s.logits().Data...))
		for _, order := range []string{"zyx", "xyz"} {
			flags := ""
			if depth == 14 {
				w.expect(1, "refine ct.nii "+order+".npy -o m.nii", "--axes")
				flags = " --axes " + order
			}
			w.expect(0, "refine ct.nii "+order+".npy -o m.nii --preset deeplab"+flags)
			w.wantMask("m.nii", s.truth)
			w.expect(0, "refine ct.nii "+order+".npy -o m.npy --preset deeplab"+flags)
			if first := w.open("m.npy").Array.Shape[0]; first != map[string]int{"zyx": depth, "xyz": 14}[order] {
				t.Errorf("the mask for scores in %s order starts with an axis of %d", order, first)
			}
			w.wantClassIoU("m.npy truth.nii"+flags, "[100 100]")
		}
	}
}
