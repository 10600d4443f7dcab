package dense

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/crfine/crfine/field"
)

// Problems of several strengths, which stop after different numbers of sweeps, get
// the products that they would alone, and from one operator.
func TestLockstepSharesOneOperator(t *testing.T) {
	grid := field.Shape{21, 30}
	kernel, err := NewKernel(t.Context(), Spatial(grid, 2), KernelOptions{})
	if err != nil {
		t.Fatal(err)
	}
	random, teams := rand.New(rand.NewPCG(1, 1)), map[*team]bool{}
	err = Lockstep(t.Context(), 8, func(i int, join func(*Model) solverModel) error {
		model, _ := NewModel(grid.Pixels(), 2, Term{kernel, Diagonal([]float64{-1, -float64(i)})})
		operator := join(model).Operator(field.OperatorOptions{SumsToOne: true})
		defer operator.Close()
		x, got, want := field.New(grid, 2), field.New(grid, 2), field.New(grid, 2)
		for sweep := range 2 + i {
			err := model.Product(t.Context(), want, x, field.OperatorOptions{})
			for j := range grid.Pixels() {
				x.Plane(1)[j] = random.Float32()
				x.Plane(0)[j] = 1 - x.Plane(1)[j]
			}
			err = errors.Join(err, operator.Sweep(t.Context(), func(_, block int, product []float32) []float32 {
				if product != nil {
					got.WriteBlock(product, block)
				}
				next := make([]float32, 2*field.BlockSize)
				x.ReadBlock(next, block)
				return next
			}))
			if err != nil {
				return err
			}
			for j := range got.Data {
				if gap := got.Data[j] - want.Data[j]; max(gap, -gap) > 2*lockstepTolerance {
					t.Errorf("problem %d, sweep %d: a product is %g; want %g", i, sweep, got.Data[j], want.Data[j])
					break
				}
			}
		}
		teams[operator.(*member).team] = true
		return nil
	})
	for only := range teams {
		if err != nil || len(teams) != 1 || only.sweeps != 9 {
			t.Errorf("%d operators, one of %d sweeps, and error %v; want one of 9", len(teams), only.sweeps, err)
		}
	}

	failure := errors.New("failure")
	err = Lockstep(t.Context(), 3, func(i int, join func(*Model) solverModel) error {
		if i == 2 {
			return failure
		}
		model, _ := NewModel(grid.Pixels(), 2, Term{kernel, Potts(1)})
		operator := join(model).Operator(field.OperatorOptions{SumsToOne: true})
		defer operator.Close()
		return operator.Sweep(t.Context(), func(int, int, []float32) []float32 { return nil })
	})
	if !errors.Is(err, failure) {
		t.Errorf("got %v; want the error of the problem that failed", err)
	}
}
