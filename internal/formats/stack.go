package formats

import (
	"context"
	"fmt"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/input"
)

// stackedMask reads a file that has a mask for each channel, which come first unless it is a
// picture. The ids are those of one channel after another, and the shape is that of one.
func (f *file) stackedMask(ctx context.Context, align func(*file) error, reserve fileio.Reserve) (*idMap, error) {
	all := f.Array
	if f.Picture != nil && f.Picture.Bands != nil {
		all = *f.Picture.Bands
	}
	all.Strides = fileio.Strides(all)
	switch {
	case len(all.Shape) == 2:
		all.Shape, all.Strides = append([]int{1}, all.Shape...), append([]int{0}, all.Strides...)
	case f.Picture != nil:
		all.Shape, all.Strides = []int{all.Shape[2], all.Shape[0], all.Shape[1]}, []int{all.Strides[2], all.Strides[0], all.Strides[1]}
	case len(all.Shape) < 2:
		return nil, fmt.Errorf("%s: its shape is %v; expected a mask for each channel, (K, H, W) or (K, D, H, W)", f.Path, field.Shape(all.Shape))
	}
	if err := reserve.Check(fileio.Bytes(2, all.Shape...)); err != nil {
		return nil, fmt.Errorf("%s: %w", f.Path, err)
	}
	stack := &idMap{IDs: make([]field.Label, 0, field.Shape(all.Shape).Pixels())}
	for k := range all.Shape[0] {
		channel := &file{Path: f.Path, Array: input.Item(all, k), Grid: f.Grid}
		if f.Grid != nil { // a volume keeps its axis of channels
			channel.Array = all.Crop(append([]int{k}, 0, 0, 0), slices.Concat([]int{1}, all.Shape[1:]))
		}
		if align != nil {
			if err := align(channel); err != nil {
				return nil, fmt.Errorf("%w for each channel, with the channels first", err)
			}
		}
		mask, err := channel.mask(ctx, nil)
		if err != nil {
			return nil, err
		}
		stack.Shape, stack.IDs = mask.Shape, append(stack.IDs, mask.IDs...)
	}
	return stack, nil
}
