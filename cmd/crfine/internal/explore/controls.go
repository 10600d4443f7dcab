package explore

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/internal/settings"
)

// foremost is the setting that stands alone, above the folded ones.
const foremost = "strength"

// control is a setting as the page offers it: a menu of Choices, or a box for any
// text, which has a slider if Step is not 0.
type control struct {
	Name string `json:"name"`
	Help string `json:"help"`
	// Section is "" for the foremost.
	Section string `json:"section"`
	// Value is the one in force before the user changes it, or "" if there is none.
	Value   string   `json:"value"`
	Choices []string `json:"choices"`
	Min     float64  `json:"min"`
	Max     float64  `json:"max"`
	Step    float64  `json:"step"`
}

// controlsFor returns a control for each setting that changes how an image is refined.
// Those that say how it is read stay as the command line gave them.
func controlsFor(given, inForce crfine.Params) (controls []control) {
	for _, s := range settings.Of[crfine.Params]() {
		c := control{Name: s.Name, Help: s.Help, Section: s.Section, Choices: s.Choices}
		value := inForce.Get(s.Name)
		numbers := numbersIn(value)
		switch {
		case s.Name == foremost:
			c.Section = ""
		case s.Section == "Resources", s.Section == "Reading the input" && (s.Type != "float" || cmp.Or(numbers...) == 0):
			continue
		case s.Type == "matrix", s.Type != "float" && value == nil:
			continue
		}
		switch value := value.(type) {
		case string:
			c.Value = value
		case bool:
			c.Value, c.Choices = strconv.FormatBool(value), []string{"false", "true"}
		default:
			var texts []string
			for _, number := range numbers {
				texts = append(texts, strconv.FormatFloat(number, 'g', 4, 64))
			}
			if c.Value = strings.Join(texts, ","); len(numbers) <= 1 {
				// A setting that is turned off has its scale from the default.
				usual := append(numbers, numbersIn(crfine.Default().Get(s.Name))...)
				c.fitSlider(given, cmp.Or(usual...), s.Type == "int")
			}
		}
		controls = append(controls, c)
	}
	return controls
}

func numbersIn(value any) []float64 {
	switch value := value.(type) {
	case int:
		return []float64{float64(value)}
	case float64:
		return []float64{value}
	case []float64:
		return slices.Clone(value)
	}
	return nil
}

// fitSlider reaches to about three times the usual value, within what the settings' own check allows.
func (c *control) fitSlider(p crfine.Params, usual float64, whole bool) {
	allows := func(value float64) bool { return p.Set(c.Name, value) == nil && p.Validate() == nil }
	high := 3 * usual
	if !(high > 0 && high < math.Inf(1)) {
		high = 10
	}
	if !allows(high) && usual <= 1 {
		high = 1
	}
	step := math.Pow10(int(math.Floor(math.Log10(high / 30))))
	if whole {
		step = max(step, 1)
	}
	first, last := 0.0, math.Ceil(high/step-1e-9)
	for last > first && !allows(last*step) {
		last--
	}
	for !allows(first*step) || !allows((first+1)*step) { // 0 may stand for a default that lies apart from the rest
		if first++; first >= last {
			return
		}
	}
	// Rounded, since the browser counts steps from Min in decimal.
	c.Min, c.Max, c.Step = math.Round(first*step*1e9)/1e9, math.Round(last*step*1e9)/1e9, step
}
