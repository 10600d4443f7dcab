package crfine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/adapt"
	"github.com/crfine/crfine/internal/settings"
	"github.com/crfine/crfine/solver"
)

func TestSetReadsEveryForm(t *testing.T) {
	for _, c := range []struct {
		name        string
		value, want any
	}{
		{"iterations", "7", 7},
		{"iterations", 7.0, 7},
		{"spatial-weight", 2, 2.0},
		{"spatial_sigma", 2.5, []float64{2.5}},
		{"spatial_sigma", "1, 2.5", []float64{1, 2.5}},
		{"spatial_sigma", []any{1, 2.5}, []float64{1, 2.5}},
		{"spatial_compatibility", "[[0, 1], [1, 0]]", Compatibility{{0, 1}, {1, 0}}},
		{"spatial_compatibility", [][]float64{{0, 1}, {1, 0}}, Compatibility{{0, 1}, {1, 0}}},
		{"spatial_compatibility", nil, nil},
		{"kind", "probs", field.Probs},
		{"ignore", "0", 0},
		{"nodata", "-9999", -9999.0},
		{"memory", "2GiB", Bytes(2 << 30)},
		{"memory", 1e9, Bytes(1e9)},
	} {
		if got := with(t, "deeplab", c.name, c.value).Get(c.name); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s = %v gives %#v", c.name, c.value, got)
		}
	}
	p := Default()
	if err := p.UnmarshalJSON([]byte(`{"nodata": "nan", "memory": 3000000001, "bilateral_sigma": [1, 2]}`)); err != nil || !math.IsNaN(*p.NoData) || p.Memory != 3000000001 || len(p.BilateralSigma) != 2 {
		t.Errorf("from JSON: %v", err)
	}
	for name, value := range map[string]any{"iterations": 2.5, "spatial_weight": "much", "spatial_sigma": "1,x", "memory": "lots", "sxy": 3, "threads": nil} {
		wantError(t, p.Set(name, value), ErrSetting, name)
	}
}

func TestOutOfRangeSettingsAreNamed(t *testing.T) {
	for name, values := range map[string][]any{
		"spatial_sigma": {0, -1, "nan", 1e-9, "inf", ""}, "bilateral_color_sigma": {0, 1e-9}, "bilateral_weight": {"nan", 1e9},
		"local_compatibility": {"1,2;3", "nan"}, "normalization": {"both"}, "spacing": {"1,0"}, "balance": {2},
		"kind": {"softmax"}, "label_axis": {"1"}, "band_axis": {"x"}, "alpha": {"first"}, "temperature": {0, -1, "nan"},
		"confidence": {0, 1}, "classes": {-1}, "intensity_range": {"1", "2,1"}, "threads": {-1}, "iterations": {-1},
	} {
		for _, value := range values {
			wantError(t, with(t, "deeplab", name, value).Validate(), ErrSetting, name)
		}
	}
	_, err := Preset("best")
	wantError(t, err, ErrSetting, "deeplab")
}

func TestSettingsAreWellFormed(t *testing.T) {
	seen := map[string]bool{}
	for _, s := range table {
		if seen[s.Name] || s.Help == "" || s.Section == "" {
			t.Errorf("%s is repeated, or lacks help or a section", s.Name)
		}
		seen[s.Name] = true
		for _, choice := range s.Choices {
			if err := with(t, "deeplab", s.Name, choice).Validate(); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestNamedPresetsHaveThePublishedNumbers(t *testing.T) {
	for name, want := range map[string][]any{
		"deeplab":     {1.0, 3.0, 67.0, 3.0, 4.0, "mf", 10},
		"pydensecrf":  {3.0, 3.0, 80.0, 13.0, 10.0, "mf", 5},
		"frank-wolfe": {3.0, 1.0, 80.0, 13.0, 1.0, "l2fw", 10},
	} {
		p := with(t, name).suited(adapt.Traits{Kind: field.Labels, Labels: 2, Axes: 3, Bands: 1})
		got := []any{p.SpatialSigma[0], p.SpatialWeight, p.BilateralSigma[0], p.BilateralColorSigma[0], p.BilateralWeight, p.Solver, p.Iterations}
		if !reflect.DeepEqual(got, want) || p.Decide != "argmax" || p.LocalWeight+p.Balance+p.MinPeak != 0 {
			t.Errorf("%s is %v", name, got)
		}
	}
}

func TestTheDefaultKeepsWhatWasGivenEvenIfAPhotoWouldGetIt(t *testing.T) {
	p, photo := Default(), Default().Fixed()
	p.Iterations, p.SpatialWeight = photo.Iterations, photo.SpatialWeight
	text, _ := p.TOML("")
	reread, err := ParseTOML(text)
	if err != nil {
		t.Fatal(err)
	}
	var sent Params
	if object, err := json.Marshal(p); err != nil || json.Unmarshal(object, &sent) != nil {
		t.Fatal(err)
	}
	for _, p := range []Params{p, reread, sent} {
		plan, err := Inspect(t.Context(), newScene(field.Shape{9, 10, 11}, 1, 2).input(), p)
		if err != nil {
			t.Fatal(err)
		}
		if got := plan.Params; got.Iterations != photo.Iterations || got.SpatialWeight != photo.SpatialWeight || got.BilateralSigma[0] == photo.BilateralSigma[0] {
			t.Errorf("a volume gets %+v", got)
		}
	}
}

func TestParameterFilesRoundTrip(t *testing.T) {
	for _, name := range PresetNames() {
		p := with(t, name, "local_weight", 1e-7, "local_compatibility", "0.1,-2;3,4e-9", "spatial_compatibility", "1,2", "steps", "0.5",
			"nodata", -3.4e38, "ignore", 0, "memory", 1<<31+1, "spacing", "1,2,3").Fixed()
		text, err := p.TOML("first\r\nversion = 9\x00")
		if err != nil {
			t.Fatal(err)
		}
		got, err := ParseTOML(text)
		if err != nil || !reflect.DeepEqual(got.Fixed(), p) || !strings.HasPrefix(string(text), "# first\n# version = 9\nversion = 2\n") {
			t.Errorf("%s: error %v from\n%s", name, err, text)
		}
	}
}

func TestParameterFilesAreStrict(t *testing.T) {
	for text, phrase := range map[string]string{
		"sxy = 3": `no setting "sxy"`, "strenght = 2": "did you mean strength?", "version = 3": "upgrade", "\n\niterations = ": "line 3", "preset = 'x'": "no preset",
		"spatial_sigma = 0": "spatial_sigma", "[spatial]\nsigma = 3": `no setting "spatial"`, "iterations = 1\niterations = 2": "iterations",
		"spatial_sigma = 1\nspatial-sigma = 2": "twice", "": "empty", "preset = ''": "empty",
	} {
		_, err := ParseTOML([]byte(text))
		wantError(t, err, ErrSetting, phrase)
	}
	p, err := ParseTOML([]byte("\ufeffpreset = 'pydensecrf'\r\niterations = 3\r\n"))
	if err != nil || p.Iterations != 3 || p.BilateralWeight != 10 {
		t.Errorf("a file from Windows: %v", err)
	}
}

func FuzzParseTOML(f *testing.F) {
	text, _ := with(f, "mask", "spatial_compatibility", "1,2;3,4", "nodata", "nan").TOML("")
	f.Add(text)
	f.Add([]byte("spatial_sigma = [1, '2']\nmemory = '1GB'"))
	f.Fuzz(func(t *testing.T, text []byte) {
		p, err := ParseTOML(text)
		if err != nil {
			return
		}
		first, _ := p.TOML("")
		again, err := ParseTOML(first)
		if second, _ := again.TOML(""); err != nil || !bytes.Equal(first, second) {
			t.Errorf("error %v; wrote\n%s\nthen\n%s", err, first, second)
		}
	})
}

func TestParameterFilesMayBeUTF16OrHaveLatinCommentsOrNoBreakSpaces(t *testing.T) {
	for _, text := range []string{"\xff\xfem\x00i\x00x\x00=\x001\x00", "# caf\xe9\nmix=1", "mix\u00a0=\u00a01"} {
		if p, err := ParseTOML([]byte(text)); err != nil || p.Mix == nil || *p.Mix != 1 {
			t.Errorf("%q gives mix %v, %v", text, p.Mix, err)
		}
	}
}

// Struct tags are literals, so they repeat the names that other packages define.
func TestChoicesAreThePackagesOwnNames(t *testing.T) {
	for name, known := range map[string]any{
		"solver":        solver.Methods(),
		"predictor":     append(decide.Predictors(), noPredictor),
		"normalization": normalizations,
	} {
		i := slices.IndexFunc(table, func(s settings.Setting) bool { return s.Name == name })
		want := slices.Sorted(strings.FieldsSeq(strings.Trim(fmt.Sprint(known), "[]")))
		if got := slices.Sorted(slices.Values(table[i].Choices)); !slices.Equal(got, want) {
			t.Errorf("%s offers %v; expected %v", name, got, want)
		}
	}
	// The solver lists its step rules when it refuses one.
	rules := table[slices.IndexFunc(table, func(s settings.Setting) bool { return s.Name == "step_rule" })].Choices
	if err := (solver.Options{StepRule: "?"}).Validate(); rules[0] != autoStepRule || !strings.HasSuffix(fmt.Sprint(err), fmt.Sprint(rules[1:])) {
		t.Errorf("step_rule offers %v, and the solver says: %v", rules, err)
	}
}
