package graph

import "math"

// A count less likely than exp(−negligibleLog) times the likeliest is dropped.
const negligibleLog = 30

// countTree passes messages up and down a binary tree whose vertices count the
// events among their leaves (Tarlow, Swersky, Zemel, Adams and Frey 2012).
//
// A count has most of its probability within a few deviations of its mean, and
// only that window is kept. A level then takes time in proportion to the
// leaves, not to their number times the radius.
type countTree struct {
	// Vertex 1 is the root, the children of v are 2v and 2v+1, and leaf i is
	// vertex len(windows)/2 + i.
	windows []window
	// up holds the probability of each count at a vertex. down holds the
	// expected weight at the root, given that count.
	up, down []float64
}

// window says that the counts from least on have their values in [start, end).
type window struct{ least, start, end int }

// solve takes the odds of two or more independent events, and weighs s events
// by exp(tilt·(s − radius)) up to radius, and by 0 beyond. It returns the
// expected weight.
func (t *countTree) solve(odds []float64, radius int, tilt float64) float64 {
	leaves := len(odds)
	t.windows, t.up = zeros(t.windows, 2*leaves), t.up[:0]
	for i, each := range odds {
		t.windows[leaves+i] = window{0, 2 * i, 2*i + 2}
		stay := 1 / (1 + each)
		t.up = append(t.up, stay, each*stay)
	}
	for v := leaves - 1; v > 0; v-- {
		t.convolve(v, radius)
	}

	t.down = zeros(t.down, len(t.up))
	root, expected := t.windows[1], 0.0
	for at := root.start; at < root.end; at++ {
		t.down[at] = boundedExp(tilt * float64(root.least+at-root.start-radius))
		expected += t.down[at] * t.up[at]
	}
	for v := 1; v < leaves; v++ {
		t.distribute(v)
	}
	// Only a tilt too large for a float64 to place can leave nothing here.
	return max(expected, math.SmallestNonzeroFloat64)
}

// ratio returns the expected weight if an event happens, over that if it does not.
func (t *countTree) ratio(leaf int) float64 {
	const floor = 1e-150
	return (t.down[2*leaf+1] + floor) / (t.down[2*leaf] + floor)
}

// convolve finds the distribution of a vertex's count from its children's.
func (t *countTree) convolve(v, radius int) {
	left, right := t.windows[2*v], t.windows[2*v+1]
	least, start := left.least+right.least, len(t.up)
	t.up = append(t.up, make([]float64, max(1, left.end-left.start+right.end-right.start-1))...)
	sum, others := t.up[start:], t.up[right.start:right.end]
	for i, p := range t.up[left.start:left.end] {
		shifted := sum[i:][:len(others)]
		for j, q := range others {
			shifted[j] += p * q
		}
	}
	sum = sum[:max(0, min(len(sum), radius-least+1))]
	from, to := likely(sum)
	t.windows[v], t.up = window{least + from, start + from, start + to}, t.up[:start+to]
}

// likely returns the range of a distribution that is not negligible, and one
// more count on each side: the message to an event that is all but certain
// depends on what happens if it goes the other way.
func likely(probs []float64) (from, to int) {
	to = len(probs)
	if to <= 5 {
		return 0, to
	}
	top := 0.0
	for _, p := range probs {
		if p > top {
			top = p
		}
	}
	threshold := top * negligibleShare
	for from+1 < to && probs[from]+probs[from+1] < threshold {
		from++
	}
	for to-2 > from && probs[to-1]+probs[to-2] < threshold {
		to--
	}
	return from, to
}

var negligibleShare = math.Exp(-negligibleLog)

// distribute sends a vertex's expected weights to its children.
func (t *countTree) distribute(v int) {
	parent, left, right := t.windows[v], t.windows[2*v], t.windows[2*v+1]
	weights := t.down[parent.start:parent.end]
	leftUp, leftDown := t.up[left.start:left.end], t.down[left.start:left.end]
	for i, p := range leftUp {
		// Count j of the right child makes entry j+shift of the parent.
		shift := left.least + i + right.least - parent.least
		from, to := max(0, -shift), min(right.end-right.start, len(weights)-shift)
		if from >= to {
			continue
		}
		shifted := weights[from+shift : to+shift]
		rightUp, rightDown := t.up[right.start+from:][:len(shifted)], t.down[right.start+from:][:len(shifted)]
		sum := 0.0
		for j, weight := range shifted {
			sum += weight * rightUp[j]
			rightDown[j] += weight * p
		}
		leftDown[i] = sum
	}
}
