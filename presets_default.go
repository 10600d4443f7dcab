package crfine

// defaultParams returns the default preset for an input. It must leave the
// settings that say how to read the input (kind, axes, ignore, classes, alpha,
// nodata, intensity_range) unset, as the input has been read by then.
func defaultParams(Traits) Params {
	return twoKernels(1, 3, 67, 3, 4)
}
