package metric

import "math"

// DatasetMIoU sums the counts of all images, then averages the IoU of the
// classes that occur in the truth. It is the usual score of PASCAL VOC.
func DatasetMIoU(images []Counts) float64 { return datasetMean(images, Class.IoU) }

// DatasetDice is [DatasetMIoU] with Dice in place of IoU.
func DatasetDice(images []Counts) float64 { return datasetMean(images, Class.Dice) }

// ImageMIoU averages, for each image, the IoU of the classes in its truth or
// its prediction, then averages the images. Wholly void images are left out.
func ImageMIoU(images []Counts) float64 { return imageMean(images, Class.IoU) }

// ImageDice is [ImageMIoU] with Dice in place of IoU.
func ImageDice(images []Counts) float64 { return imageMean(images, Class.Dice) }

func datasetMean(images []Counts, score func(Class) float64) float64 {
	var classes mean
	for _, class := range Sum(images) {
		if class.True > 0 {
			classes.add(score(class))
		}
	}
	return classes.value()
}

func imageMean(images []Counts, score func(Class) float64) float64 {
	var all mean
	for _, image := range images {
		var classes mean
		for _, class := range image {
			classes.add(score(class))
		}
		all.add(classes.value())
	}
	return all.value()
}

// mean averages the values that are not NaN.
type mean struct{ sum, count float64 }

func (m *mean) add(value float64) {
	if !math.IsNaN(value) {
		m.sum += value
		m.count++
	}
}

func (m *mean) value() float64 { return m.sum / m.count }
