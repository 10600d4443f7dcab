package learn

import (
	"math"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
)

// The values of [TuneOptions.Loss]. Void pixels count in neither.
const crossEntropyLoss, iouLoss = "cross-entropy", "iou"

// differentiate replaces log-probabilities by the gradient of the loss, and
// returns the loss. True labels that have no channel count as void.
func differentiate(loss string, values *field.Field, truth []field.Label) float64 {
	if loss == crossEntropyLoss {
		return crossEntropy(values, truth)
	}
	return relaxedIoU(values, truth)
}

// crossEntropy is the mean of −log p over each pixel's true label.
func crossEntropy(values *field.Field, truth []field.Label) float64 {
	var sum, counted float64
	for i, label := range truth {
		if int(label) < values.Channels {
			sum, counted = sum-float64(values.Data[int(label)*len(truth)+i]), counted+1
		}
	}
	clear(values.Data)
	for i, label := range truth {
		if int(label) < values.Channels {
			values.Data[int(label)*len(truth)+i] = float32(-1 / counted)
		}
	}
	return sum / math.Max(counted, 1)
}

// relaxedIoU is 1 − the mean, over the classes in the truth, of expected intersection over expected union.
func relaxedIoU(values *field.Field, truth []field.Label) (loss float64) {
	areas, classes := make([]float64, values.Channels), 0.0
	for _, label := range truth {
		if int(label) < len(areas) {
			if areas[label]++; areas[label] == 1 {
				classes++
			}
		}
	}
	for k, area := range areas {
		p := values.Plane(k)
		if area == 0 {
			clear(p)
			continue
		}
		vec.Exp(p, p)
		intersection, union := 0.0, area
		for i, label := range truth {
			if int(label) == k {
				intersection += float64(p[i])
			} else if int(label) < len(areas) {
				union += float64(p[i])
			}
		}
		loss += (1 - intersection/union) / classes
		inside, outside := float32(-1/union/classes), float32(intersection/union/union/classes)
		for i, label := range truth {
			switch {
			case int(label) == k:
				p[i] *= inside
			case int(label) < len(areas):
				p[i] *= outside
			default:
				p[i] = 0
			}
		}
	}
	return loss
}
