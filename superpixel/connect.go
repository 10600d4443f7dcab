package superpixel

import "math"

// forest is a union-find structure in which the lowest member names each set.
type forest []int32

func (f forest) find(i int32) int32 {
	for f[i] != i {
		f[i] = f[f[i]]
		i = f[i]
	}
	return i
}

func (f forest) join(a, b int32) {
	a, b = f.find(a), f.find(b)
	f[max(a, b)] = min(a, b)
}

// number replaces each entry by the rank of its set, and returns how many there are.
func (f forest) number() (sets int) {
	for i, parent := range f {
		if int(parent) == i {
			f[i] = int32(sets)
			sets++
		} else {
			f[i] = f[parent] // a parent is lower, so it is already a rank
		}
	}
	return sets
}

// run is a stretch of one row within one region. There are several times
// fewer runs than pixels.
type run struct{ start, end int32 }

// contact says that two runs share so many pixel sides.
type contact struct{ a, b, length int32 }

// runsOf splits the rows wherever the owner changes. It returns the forest of
// connected runs with one owner, and the contacts between runs with different ones.
func runsOf(owner []int32, width int) (runs []run, connected forest, contacts []contact) {
	above, w := 0, int32(width)
	for row := int32(0); int(row) < len(owner); row += w {
		first := len(runs)
		for start := row; start < row+w; {
			end := start + 1
			for end < row+w && owner[end] == owner[start] {
				end++
			}
			id := int32(len(runs))
			runs, connected = append(runs, run{start, end}), append(connected, id)
			if start > row {
				contacts = append(contacts, contact{id - 1, id, 1})
			}
			for ; above < first; above++ {
				over := runs[above]
				if owner[over.start] == owner[start] {
					connected.join(int32(above), id)
				} else {
					contacts = append(contacts, contact{int32(above), id, min(over.end+w, end) - max(over.start+w, start)})
				}
				if over.end+w >= end {
					if over.end+w == end {
						above++
					}
					break
				}
			}
			start = end
		}
	}
	return runs, connected, contacts
}

// connect turns clusters into the map's connected regions, in place. Pieces of
// fewer than smallest pixels join the neighbour closest in colour.
func (m *Map) connect(smallest int) {
	runs, regionOf, contacts := runsOf(m.Of, m.Shape[1])
	pieces := make([]moments, regionOf.number())
	for i, r := range runs {
		pieces[regionOf[i]].addRun(m.Colors[r.start:r.end], int(r.start)/m.Shape[1], int(r.start)%m.Shape[1])
	}
	contacts = relabel(contacts, regionOf)
	// Every small piece joins another in each round, so their number at least halves.
	for {
		merged := mergeSmall(pieces, contacts, float64(smallest))
		count := merged.number()
		if count == len(pieces) {
			break
		}
		larger := make([]moments, count)
		for i, piece := range pieces {
			larger[merged[i]].add(piece)
		}
		for i, piece := range regionOf {
			regionOf[i] = merged[piece]
		}
		pieces, contacts = larger, relabel(contacts, merged)
	}
	for i, r := range runs {
		for p := r.start; p < r.end; p++ {
			m.Of[p] = regionOf[i]
		}
	}
	m.Regions = make([]Region, len(pieces))
	for i, piece := range pieces {
		m.Regions[i] = piece.region()
	}
	m.Borders = bordersOf(contacts, len(pieces))
}

// relabel renames the ends of contacts, in place, and drops those within one region.
func relabel(contacts []contact, names []int32) []contact {
	kept := contacts[:0]
	for _, c := range contacts {
		if a, b := names[c.a], names[c.b]; a != b {
			kept = append(kept, contact{min(a, b), max(a, b), c.length})
		}
	}
	return kept
}

func mergeSmall(pieces []moments, contacts []contact, smallest float64) forest {
	type match struct {
		color    Color
		small    bool
		distance float32
		with     int32
	}
	matches, merged := make([]match, len(pieces)), make(forest, len(pieces))
	for i, piece := range pieces {
		merged[i] = int32(i)
		matches[i] = match{piece.region().Color, piece.area < smallest, math.MaxFloat32, int32(i)}
	}
	for _, c := range contacts {
		a, b := &matches[c.a], &matches[c.b]
		if !a.small && !b.small {
			continue
		}
		distance := a.color.distance2(b.color)
		if a.small && distance < a.distance {
			a.distance, a.with = distance, c.b
		}
		if b.small && distance < b.distance {
			b.distance, b.with = distance, c.a
		}
	}
	for i, match := range matches {
		merged.join(int32(i), match.with)
	}
	return merged
}

// bordersOf adds up the contacts of each pair of regions.
func bordersOf(contacts []contact, regions int) (borders []Border) {
	// Each region heads a short chain of the borders that start from it, counted from 1.
	head, next := make([]int32, regions), []int32{0}
	for _, c := range contacts {
		e := head[c.a]
		for e != 0 && borders[e-1].B != c.b {
			e = next[e]
		}
		if e == 0 {
			borders, next = append(borders, Border{A: c.a, B: c.b}), append(next, head[c.a])
			e = int32(len(borders))
			head[c.a] = e
		}
		borders[e-1].Length += float32(c.length)
	}
	return borders
}

// moments holds sums over the pixels of a region.
type moments struct{ area, l, a, b, y, x float64 }

func (m *moments) addRun(colors []Color, y, x int) {
	var l, a, b float32
	for i := range colors {
		l, a, b = l+colors[i][0], a+colors[i][1], b+colors[i][2]
	}
	n := float64(len(colors))
	m.add(moments{n, float64(l), float64(a), float64(b), n * float64(y), n * (float64(x) + (n-1)/2)})
}

func (m *moments) add(o moments) {
	*m = moments{m.area + o.area, m.l + o.l, m.a + o.a, m.b + o.b, m.y + o.y, m.x + o.x}
}

func (m *moments) region() Region {
	mean := func(sum float64) float32 { return float32(sum / m.area) }
	return Region{Area: float32(m.area), Y: mean(m.y), X: mean(m.x), Color: Color{mean(m.l), mean(m.a), mean(m.b)}}
}
