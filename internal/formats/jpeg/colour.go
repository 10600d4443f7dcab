package jpeg

// image brings the components to full size and converts them, row by row.
func (d *decoder) image() *Image {
	channels := min(len(d.components), 3)
	out := &Image{Height: d.height, Width: d.width, Channels: channels, Pix: make([]uint8, d.height*d.width*channels)}
	var scratch, rows [4][]uint8
	for i := range d.components {
		scratch[i] = make([]uint8, d.width+3)
	}
	luma := d.holdsLuma()
	for y := range d.height {
		for i := range d.components {
			c := &d.components[i]
			rows[i] = c.fullRow(scratch[i], y, d.maxAcross/c.across, d.maxDown/c.down)[:d.width]
		}
		dst := out.Pix[y*d.width*channels:][:d.width*channels]
		switch {
		case channels == 1:
			copy(dst, rows[0])
		case luma:
			lumaToRGB(dst, rows[0], rows[1], rows[2])
		default:
			for x := range d.width {
				dst[3*x], dst[3*x+1], dst[3*x+2] = rows[0][x], rows[1][x], rows[2][x]
			}
		}
		if len(d.components) == 4 {
			inkToRGB(dst, rows[3], !luma)
		}
	}
	return out
}

// holdsLuma reports whether the first three components are Y, Cb and Cr.
func (d *decoder) holdsLuma() bool {
	switch c := d.components; {
	case len(c) != 3:
		return d.adobe && d.adobeTransform != 0
	case d.jfif:
		return true
	case d.adobe:
		return d.adobeTransform != 0
	default:
		return string([]byte{c[0].id, c[1].id, c[2].id}) != "RGB"
	}
}

// fullRow returns row y of the component, stretched by whole factors. Doubling
// weighs the nearer sample ¾ and the farther ¼, with libjpeg's alternating
// rounding; other factors, and planes too narrow for it, repeat samples.
func (c *component) fullRow(scratch []uint8, y, wider, taller int) []uint8 {
	near := c.samples[y/taller*c.stride:][:c.width]
	far := c.samples[min(max(y/taller+y%2*2-1, 0), c.height-1)*c.stride:][:c.width]
	switch {
	case wider == 1 && taller == 1:
		return near
	case wider == 1 && taller == 2:
		for x := range near {
			scratch[x] = uint8((3*int(near[x]) + int(far[x]) + 1 + y%2) >> 2)
		}
	case wider == 2 && taller == 1 && c.width > 2:
		double(scratch, near, near, 4, 8)
	case wider == 2 && taller == 2 && c.width > 2:
		double(scratch, near, far, 8, 7)
	default:
		for x := range c.width * wider {
			scratch[x] = near[x/wider]
		}
	}
	return scratch
}

// double interpolates between two rows and along them. The biases, in 16ths,
// round the even and the odd columns.
func double(dst, near, far []uint8, evenBias, oddBias uint32) {
	far = far[:len(near)]
	left := 3*uint32(near[0]) + uint32(far[0])
	dst[0] = uint8((4*left + evenBias) >> 4)
	for x := 1; x < len(near); x++ {
		right := 3*uint32(near[x]) + uint32(far[x])
		pair := (*[2]uint8)(dst[2*x-1:])
		pair[0], pair[1] = uint8((3*left+right+oddBias)>>4), uint8((3*right+left+evenBias)>>4)
		left = right
	}
	dst[2*len(near)-1] = uint8((4*left + oddBias) >> 4)
}

// lumaToRGB applies JFIF's matrix, with 16 fractional bits.
func lumaToRGB(dst, lumas, blues, reds []uint8) {
	blues, reds = blues[:len(lumas)], reds[:len(lumas)]
	for x, luma := range lumas {
		y, cb, cr := int32(luma)<<16+1<<15, int32(blues[x])-128, int32(reds[x])-128
		pixel := (*[3]uint8)(dst[3*x:])
		pixel[0] = clamp((y + 91881*cr) >> 16)
		pixel[1] = clamp((y - 22554*cb - 46802*cr) >> 16)
		pixel[2] = clamp((y + 116130*cb) >> 16)
	}
}

// inkToRGB converts cyan, magenta and yellow in place, as Pillow does. Adobe
// stores black inverted, and the other inks too unless they went through YCbCr.
func inkToRGB(inks, whites []uint8, inverted bool) {
	for i, ink := range inks {
		if inverted {
			ink = ^ink
		}
		white := int(whites[i/3])
		inks[i] = uint8(white - (int(ink)*white+127)/255)
	}
}
