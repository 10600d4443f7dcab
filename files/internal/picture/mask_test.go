package picture

import (
	"bytes"
	"compress/zlib"
	"image"
	"image/png"
	"math/rand/v2"
	"testing"

	"github.com/crfine/crfine/field"
)

// randomMask returns a PNG whose rows are noise under every filter in turn.
func randomMask(rng *rand.Rand, palette field.Palette) []byte {
	p := PNG{Height: 1 + rng.IntN(12), Width: 1 + rng.IntN(40), PixelBytes: 1, Palette: palette}
	var stream bytes.Buffer
	z, levels := zlib.NewWriter(&stream), 1<<rng.IntN(9)
	for range p.Height {
		row := []byte{byte(rng.IntN(filterPaeth + 1))}
		for range p.Width {
			row = append(row, byte(rng.IntN(levels)))
		}
		_, _ = z.Write(row)
	}
	_ = z.Close()
	file := appendChunk(p.lead(), "IDAT", stream.Next(rng.IntN(stream.Len())))
	return appendChunk(appendChunk(file, "IDAT", stream.Bytes()), "IEND", nil)
}

func requireSame(t *testing.T, got, want image.Image) {
	t.Helper()
	if got == nil || got.Bounds() != want.Bounds() {
		t.Fatalf("got %T, want a picture of %v", got, want.Bounds())
	}
	for y := range want.Bounds().Dy() {
		for x := range want.Bounds().Dx() {
			if got.At(x, y) != want.At(x, y) {
				t.Fatalf("(%d, %d) is %v, want %v", x, y, got.At(x, y), want.At(x, y))
			}
		}
	}
}

func TestMasksEqualTheStandardDecoders(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for i := range 400 {
		file := randomMask(rng, []field.Palette{nil, field.VOC}[i%2])
		want, err := png.Decode(bytes.NewReader(file))
		if err != nil {
			t.Fatal(err)
		}
		requireSame(t, decodeMask(file), want)
	}
}

func TestADamagedMaskIsDeclined(t *testing.T) {
	file := randomMask(rand.New(rand.NewPCG(3, 4)), nil)
	for at := range file {
		altered := bytes.Clone(file)
		altered[at] ^= 0x10
		if decodeMask(altered) != nil || decodeMask(file[:at]) != nil {
			t.Errorf("a file that is altered or cut at byte %d was decoded", at)
		}
	}
}

// FuzzMask varies the deflated pixels, since the CRCs would stop any other change.
func FuzzMask(f *testing.F) {
	f.Add([]byte{0x78, 1, 1, 6, 0, 0xf9, 0xff, 1, 2, 3, 4, 5, 6, 0, 0x3e, 0, 0x16})
	f.Fuzz(func(t *testing.T, stream []byte) {
		file := appendChunk(appendChunk(PNG{Height: 2, Width: 2, PixelBytes: 1}.lead(), "IDAT", stream), "IEND", nil)
		got := decodeMask(file)
		if want, err := png.Decode(bytes.NewReader(file)); err == nil && got != nil {
			requireSame(t, got, want)
		}
	})
}
