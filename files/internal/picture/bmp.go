package picture

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"image"
	"image/color"
	"io"

	"golang.org/x/image/bmp"
)

// x/image lacks the run-length coding in which ImageMagick and GIMP save grey and
// palette pictures. Such a file is shown to it as uncompressed, for its header.

const bmpDepthAt = 28 // the compression follows

// bmpHeader returns the file as the library takes it, and whether it is in runs.
func bmpHeader(r io.Reader) (_ io.Reader, inRuns bool) {
	lead := make([]byte, bmpDepthAt+6)
	n, _ := io.ReadFull(r, lead) // a short file fails in the library
	if inRuns = string(lead[bmpDepthAt:]) == "\x08\x00\x01\x00\x00\x00"; inRuns {
		binary.LittleEndian.PutUint32(lead[bmpDepthAt+2:], 0)
	}
	return io.MultiReader(bytes.NewReader(lead[:n]), r), inRuns
}

func bmpConfig(r io.Reader) (image.Config, error) {
	r, _ = bmpHeader(r)
	return bmp.DecodeConfig(r)
}

func bmpDecode(r io.Reader) (image.Image, error) {
	r, inRuns := bmpHeader(bufio.NewReader(r))
	if !inRuns {
		return bmp.Decode(r)
	}
	config, err := bmp.DecodeConfig(r)
	if err != nil {
		return nil, err
	}
	palette, _ := config.ColorModel.(color.Palette)
	img := image.NewPaletted(image.Rect(0, 0, config.Width, config.Height), palette)
	const endOfRow, endOfPicture, skip = 0, 1, 2
	buffer := make([]byte, 256)
	read := func(n int) []byte {
		if err == nil {
			_, err = io.ReadFull(r, buffer[:n])
		}
		return buffer[:n]
	}
	for x, y := 0, config.Height-1; err == nil; {
		var run []byte
		switch code := [2]byte(read(2)); {
		case code[0] > 0:
			run = bytes.Repeat(code[1:], int(code[0]))
		case code[1] == endOfRow:
			x, y = 0, y-1
		case code[1] == endOfPicture:
			return img, err
		case code[1] == skip:
			step := read(2)
			x, y = x+int(step[0]), y-int(step[1])
		default:
			run = read((int(code[1]) + 1) &^ 1)[:code[1]]
		}
		if y >= 0 && x < config.Width {
			copy(img.Pix[y*img.Stride:][x:config.Width], run)
		}
		x += len(run)
	}
	return nil, err
}
