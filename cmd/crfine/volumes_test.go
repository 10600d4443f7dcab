package main

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/files"
	"github.com/crfine/crfine/internal/formats"
)

// writeVolume writes an array of shape (channels, Z, Y, X) on the fixtures' grid,
// whose voxels are 3, 2 and 0.5 mm along those axes. Edit may alter the header.
func (w workspace) writeVolume(path string, a field.Array, edit ...func(header []byte)) {
	header := w.read(w.fixtures + "/plain.nii")[:352]
	code := map[field.DType]int{field.Uint8: 2, field.Int16: 4, field.Float32: 16}[a.DType]
	const axesAt, typeAt = 40, 70
	for at, value := range map[int]int{
		axesAt: 4, axesAt + 2: a.Shape[3], axesAt + 4: a.Shape[2], axesAt + 6: a.Shape[1], axesAt + 8: a.Shape[0],
		typeAt: code, typeAt + 2: 8 * a.DType.Size(),
	} {
		binary.LittleEndian.PutUint16(header[at:], uint16(value))
	}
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
	headerOf := func(path string) []byte {
		c, err := files.Load(w.Context(), path, path)
		w.check(err)
		w.check(formats.WriteMask("like.nii", c.Style, s.truth, 1))
		return w.read("like.nii")
	}
	if !bytes.Equal(headerOf("m.nii.gz"), headerOf("ct.nii")) {
		t.Error("the mask's grid is not the image's")
	}
	if shape := w.array("o.png").Shape; !slices.Equal(shape, []int{12, 14, 3}) {
		t.Errorf("the overlay's shape is %v", shape)
	}

	w.check(formats.WriteArray("ct.npy", s.modality(-800, 600)))
	w.check(formats.WriteArray("logits.npy", s.logits()))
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
		w.check(formats.WriteArray("zyx.npy", s.logits()))
		var xyz []float32
		for k, zyx := 0, w.values("zyx.npy"); k < 2; k++ {
			for i := range depth * 12 * 14 {
				x, y, z := i/(12*depth), i/depth%12, i%depth
				xyz = append(xyz, zyx[((k*depth+z)*12+y)*14+x])
			}
		}
		w.check(formats.WriteArray("xyz.npy", field.FromSlice(xyz, 2, 14, 12, depth)))
		for _, order := range []string{"zyx", "xyz"} {
			flags := ""
			if depth == 14 {
				w.expect(1, "refine ct.nii "+order+".npy -o m.nii", "--axes")
				flags = " --axes " + order
			}
			w.expect(0, "refine ct.nii "+order+".npy -o m.nii --preset deeplab"+flags)
			w.wantMask("m.nii", s.truth)
			w.expect(0, "refine ct.nii "+order+".npy -o m.npy --preset deeplab"+flags)
			if first := w.array("m.npy").Shape[0]; first != map[string]int{"zyx": depth, "xyz": 14}[order] {
				t.Errorf("the mask for scores in %s order starts with an axis of %d", order, first)
			}
			w.wantClassIoU("m.npy truth.nii"+flags, "[100 100]")
		}
	}
}
