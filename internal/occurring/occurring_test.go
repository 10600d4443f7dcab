package occurring

import (
	"testing"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/metric"
)

func TestHighIDsTakeNoRoomAndScoreTheSame(t *testing.T) {
	first, _ := metric.Count([]field.Label{0, 60000, 60000, 7}, []field.Label{0, 60000, 7, 7}, metric.Void)
	second, _ := metric.Count([]field.Label{3, 3, 60000, 0}, []field.Label{3, 60000, 60000, 0}, metric.Void)
	places := Places{}
	spread := []metric.Counts{places.Spread(In(first)), places.Spread(In(second))}
	if got, want := metric.DatasetMIoU(spread), metric.DatasetMIoU([]metric.Counts{first, second}); got != want || len(spread[1]) != 4 {
		t.Errorf("%d classes score %g, want 4 that score %g", len(spread[1]), got, want)
	}
}
