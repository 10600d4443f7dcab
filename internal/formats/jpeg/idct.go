package jpeg

// The factorisation is that of Loeffler, Ligtenberg and Moschytz (1989). To
// agree with libjpeg's default to the bit, its constants have 13 fractional
// bits, columns go first, and 2 fractional bits are kept between the passes.
const (
	constantBits = 13
	keptBits     = 2
)

// inverseDCT writes the 8 × 8 samples of a block of coefficients to dst.
func inverseDCT(block *[64]int32, dst []uint8, stride int) {
	var transposed [64]int32
	transformColumns(&transposed, block, constantBits-keptBits)
	transformColumns(block, &transposed, constantBits+keptBits+3)
	for y := range 8 {
		row, values := (*[8]uint8)(dst[y*stride:]), (*[8]int32)(block[8*y:])
		row[0], row[1], row[2], row[3] = level(values[0]), level(values[1]), level(values[2]), level(values[3])
		row[4], row[5], row[6], row[7] = level(values[4]), level(values[5]), level(values[6]), level(values[7])
	}
}

func level(centred int32) uint8 { return clamp(centred + 128) }

func clamp(value int32) uint8 {
	if uint32(value) > 255 {
		return uint8(^value >> 31)
	}
	return uint8(value)
}

// transformColumns transforms each column of src into a row of dst, rounding
// away so many fractional bits.
func transformColumns(dst, src *[64]int32, drop uint) {
	drop %= 32
	half := int32(1) << drop >> 1
	for i := range 8 {
		x0, x1, x2, x3, x4, x5, x6, x7 := src[i], src[8+i], src[16+i], src[24+i], src[32+i], src[40+i], src[48+i], src[56+i]
		out := (*[8]int32)(dst[8*i:])
		flat := x0<<constantBits + half
		if x1|x2|x3|x4|x5|x6|x7 == 0 {
			flat >>= drop
			*out = [8]int32{flat, flat, flat, flat, flat, flat, flat, flat}
			continue
		}

		shared := (x2 + x6) * 4433
		outer, inner := shared+x2*6270, shared-x6*15137
		sum, difference := flat+x4<<constantBits, flat-x4<<constantBits
		even0, even1, even2, even3 := sum+outer, difference+inner, difference-inner, sum-outer

		shared = (x1 + x3 + x5 + x7) * 9633
		r17, r35 := (x1+x7)*-7373, (x3+x5)*-20995
		r37, r15 := shared-(x3+x7)*16069, shared-(x1+x5)*3196
		odd0, odd1, odd2, odd3 := x1*12299+r17+r15, x3*25172+r35+r37, x5*16819+r35+r15, x7*2446+r17+r37

		out[0], out[7] = (even0+odd0)>>drop, (even0-odd0)>>drop
		out[1], out[6] = (even1+odd1)>>drop, (even1-odd1)>>drop
		out[2], out[5] = (even2+odd2)>>drop, (even2-odd2)>>drop
		out[3], out[4] = (even3+odd3)>>drop, (even3-odd3)>>drop
	}
}
