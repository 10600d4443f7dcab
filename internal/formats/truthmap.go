package formats

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/metric"
)

// TruthMap turns the ids of a ground truth into the labels of the scores. As text it is
// a shift such as "-1", pairs such as "7:0,8:1", "cityscapes" or "same". Ids that are
// left without a label are void. The zero value says nothing, and changes nothing.
type TruthMap struct {
	text  string
	label *[math.MaxUint16 + 1]field.Label
}

// cityscapes lists the labelIds that Cityscapes scores, in the order of their trainIds.
var cityscapes = []int{7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33}

// IsSet reports whether the user has said how the truth is numbered.
func (m TruthMap) IsSet() bool { return m.label != nil }

// Of returns the label of an id.
func (m TruthMap) Of(id field.Label) field.Label { return m.label[id] }

// MarshalText returns the text that the map was made from.
func (m TruthMap) MarshalText() ([]byte, error) { return []byte(m.text), nil }

// UnmarshalText parses a map.
func (m *TruthMap) UnmarshalText(text []byte) error {
	spelling := strings.TrimSpace(string(text))
	if *m = (TruthMap{}); spelling == "" {
		return nil
	}
	label := (*[math.MaxUint16 + 1]field.Label)(slices.Repeat([]field.Label{metric.Void}, math.MaxUint16+1))
	switch shift, err := strconv.ParseInt(spelling, 10, 16); {
	case err == nil, spelling == "same":
		for id := max(0, -shift); max(id, id+shift) < math.MaxUint16; id++ {
			label[id] = field.Label(id + shift)
		}
	case spelling == "cityscapes":
		for trainID, id := range cityscapes {
			label[id] = field.Label(trainID)
		}
	default:
		for pair := range strings.SplitSeq(spelling, ",") {
			from, to, _ := strings.Cut(pair, ":")
			id, errFrom := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
			own, errTo := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
			if errFrom != nil || errTo != nil || id == math.MaxUint16 || label[id] != metric.Void {
				return fmt.Errorf("truth_map has %q; expected a shift such as -1, pairs ID:LABEL that name each id once, such as 7:0,8:1, or cityscapes or same", pair)
			}
			label[id] = field.Label(own)
		}
	}
	*m = TruthMap{spelling, label}
	return nil
}
