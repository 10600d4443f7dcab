package npy

import (
	"errors"
	"testing"

	"github.com/crfine/crfine/field"
)

func TestTypeNames(t *testing.T) {
	if dtype, big, err := parseDescr(">f2"); dtype != field.Float16 || !big || err != nil {
		t.Errorf(">f2 is %v, %v, %v", dtype, big, err)
	}
	if dtype, err := ParseDType("int64"); dtype != field.Int64 || err != nil {
		t.Errorf("int64 is %v, %v", dtype, err)
	}
	for _, descr := range []string{"", "|O", "<c8", "float32"} {
		if _, _, err := parseDescr(descr); !errors.Is(err, field.ErrInput) {
			t.Errorf("%q gave %v", descr, err)
		}
	}
}
