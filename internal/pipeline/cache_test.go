package pipeline

import (
	"errors"
	"testing"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
)

// builds reports whether a term's kernel had to be built, by whether its values were asked for.
func builds(t *testing.T, owner *Owner, sigma float64, limits Limits) (built bool, err error) {
	t.Helper()
	image := field.New(field.Shape{20, 30}, 1)
	term := Term{Features: dense.Bilateral(image, sigma, 5), Compatibility: dense.Potts(1), Owner: owner}
	term.Values = func() (*field.Field, error) {
		built = true
		return image, nil
	}
	crf := CRF{Unary: field.New(image.Shape, 2)}
	defer crf.Close()
	err = crf.Build(t.Context(), limits, term)
	return built, err
}

func TestKernelsAreKeptForTheirOwnerWithinTheLimits(t *testing.T) {
	owner, other, roomy := NewOwner(), NewOwner(), Limits{Keep: 1 << 30}
	expect := func(why string, want bool, owner *Owner, sigma float64, limits Limits) {
		t.Helper()
		if built, err := builds(t, owner, sigma, limits); built != want || err != nil {
			t.Errorf("%s: built is %v, error %v", why, built, err)
		}
	}
	expect("at first", true, owner, 1, roomy)
	expect("again", false, owner, 1, roomy)
	expect("for another image", true, other, 1, roomy)
	expect("without an owner", true, nil, 1, roomy)
	expect("again without an owner", true, nil, 1, roomy)
	for i := range mostOwned {
		expect("for another width", true, owner, float64(2+i), roomy)
	}
	expect("after many other widths", true, owner, 1, roomy)
	if _, err := builds(t, owner, 1, Limits{Vertices: 100, Keep: 1 << 30}); !errors.Is(err, dense.ErrTooManyVertices) {
		t.Errorf("a kept kernel passes the limit with %v", err)
	}
	owner.Release()
	expect("after the release", true, owner, 1, roomy)
	expect("with no room to keep it", false, other, 1, Limits{})
	expect("after that", true, other, 1, roomy)
}

func TestImagesOfOneShapeShareASpatialKernel(t *testing.T) {
	kernel := func(shape field.Shape) *dense.Kernel {
		crf := CRF{Unary: field.New(shape, 2)}
		defer crf.Close()
		if err := crf.Build(t.Context(), Limits{Keep: 1 << 30}, Term{Features: dense.Spatial(shape, 3), Compatibility: dense.Potts(1)}); err != nil {
			t.Fatal(err)
		}
		return crf.kernels[0].kernel
	}
	first := kernel(field.Shape{20, 30})
	if kernel(field.Shape{30, 20}) == first || kernel(field.Shape{20, 30}) != first {
		t.Error("kernels are not shared by shape")
	}
	if DropShared(); kernel(field.Shape{20, 30}) == first {
		t.Error("a dropped kernel was used again")
	}
}
