package crfine

// defaultParams returns the default preset for an input. It must leave the
// settings that say how to read the input (kind, axes, ignore, classes, alpha,
// nodata, intensity_range) unset, as the input has been read by then.
func defaultParams(Traits) Params {
	p := twoKernels(2.5, 2, 80, 4, 3)
	p.Balance, p.MinPeak = 0.22, 0.6
	return p
}
