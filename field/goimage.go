package field

import (
	"image"
	"image/color"
)

// FromImage returns a picture as an (H, W) array if it is grey, and otherwise
// as (H, W, 3) without its alpha. Common formats share their memory.
func FromImage(img image.Image) Array {
	bounds := img.Bounds()
	height, width := bounds.Dy(), bounds.Dx()
	switch img := img.(type) {
	case *image.Gray:
		return Array{DType: Uint8, Shape: []int{height, width}, Strides: []int{img.Stride, 1}, Data: img.Pix, Grey: true}
	case *image.Gray16:
		return Array{DType: Uint16, BigEndian: true, Shape: []int{height, width}, Strides: []int{img.Stride, 2}, Data: img.Pix, Grey: true}
	case *image.NRGBA:
		return Array{DType: Uint8, Shape: []int{height, width, 3}, Strides: []int{img.Stride, 4, 1}, Data: img.Pix}
	case *image.NRGBA64:
		return Array{DType: Uint16, BigEndian: true, Shape: []int{height, width, 3}, Strides: []int{img.Stride, 8, 2}, Data: img.Pix}
	case *image.RGBA:
		if img.Opaque() { // otherwise its colours are multiplied by alpha
			return Array{DType: Uint8, Shape: []int{height, width, 3}, Strides: []int{img.Stride, 4, 1}, Data: img.Pix}
		}
	case *image.RGBA64:
		if img.Opaque() {
			return Array{DType: Uint16, BigEndian: true, Shape: []int{height, width, 3}, Strides: []int{img.Stride, 8, 2}, Data: img.Pix}
		}
	}
	rgb := make([]uint8, 0, height*width*3)
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		for x := bounds.Min.X; x < bounds.Max.X; x++ {
			c, _ := color.NRGBAModel.Convert(img.At(x, y)).(color.NRGBA)
			rgb = append(rgb, c.R, c.G, c.B)
		}
	}
	return FromSlice(rgb, height, width, 3)
}
