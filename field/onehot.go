package field

// OneHot returns the probabilities, on a point set, that are certain of a
// labelling. Every label must be below channels.
func OneHot(labels []Label, channels int) *Field {
	f := New(Shape{len(labels)}, channels)
	for i, label := range labels {
		f.Data[int(label)*len(labels)+i] = 1
	}
	return f
}
