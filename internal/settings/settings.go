// Package settings gives each tagged field of a struct a name, by which flags,
// parameter files and Python's keywords all set it.
package settings

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Setting describes one field.
type Setting struct {
	// Name is the key in parameter files and the keyword in Python.
	Name    string
	Help    string
	Section string
	// Type is "bool", "int", "float", "string", "ints", "floats", "matrix" or "size".
	Type string
	// Choices lists the values that a string may have, if they are few.
	Choices []string

	index []int
}

// Flag returns the setting's name on the command line, without the leading dashes.
func (s Setting) Flag() string { return strings.ReplaceAll(s.Name, "_", "-") }

// Table lists the settings of a struct T, section by section. A section is an
// embedded struct, and a setting is a field of it with toml and help tags.
type Table[T any] []Setting

// Of returns the table for T.
func Of[T any]() (table Table[T]) {
	for section := range reflect.TypeFor[T]().Fields() {
		for f := range section.Type.Fields() {
			if name := f.Tag.Get("toml"); name != "" && name != "-" {
				choices := strings.FieldsFunc(f.Tag.Get("choices"), func(r rune) bool { return r == '|' })
				table = append(table, Setting{name, f.Tag.Get("help"), section.Tag.Get("section"), typeName(f.Type), choices, []int{section.Index[0], f.Index[0]}})
			}
		}
	}
	return table
}

func typeName(t reflect.Type) string {
	switch {
	case t.Kind() == reflect.Pointer:
		return typeName(t.Elem())
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Slice:
		return "matrix"
	case t == reflect.TypeFor[[]int]():
		return "ints"
	case t.Kind() == reflect.Slice:
		return "floats"
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return "size"
	}
	return strings.TrimSuffix(t.Kind().String(), "64")
}

func (t Table[T]) field(in *T, name string) (reflect.Value, error) {
	name = strings.ReplaceAll(name, "-", "_")
	if i := slices.IndexFunc(t, func(s Setting) bool { return s.Name == name }); i >= 0 {
		return reflect.ValueOf(in).Elem().FieldByIndex(t[i].index), nil
	}
	var names, alike []string
	for _, s := range t {
		if names = append(names, s.Name); strings.HasPrefix(s.Name, name[:min(len(name), 5)]) {
			alike = append(alike, s.Name)
		}
	}
	if alike != nil {
		return reflect.Value{}, fmt.Errorf("there is no setting %q; did you mean %s?", name, strings.Join(alike, " or "))
	}
	return reflect.Value{}, fmt.Errorf("there is no setting %q; the settings are %s", name, strings.Join(names, ", "))
}

// Get returns the value of a setting, or nil if it is unset or there is none of that name.
func (t Table[T]) Get(in *T, name string) any {
	v, err := t.field(in, name)
	if err != nil || (v.Kind() == reflect.Pointer && v.IsNil()) || (v.Kind() == reflect.Slice && v.Len() == 0) {
		return nil
	}
	return reflect.Indirect(v).Interface()
}

// Set assigns settings by their names or flags. Each value may also be text.
func (t Table[T]) Set(in *T, values map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		key := strings.ReplaceAll(name, "-", "_")
		if key != name && values[key] != nil {
			return fmt.Errorf("%s is given twice, once with dashes", key)
		}
		target, err := t.field(in, name)
		if err != nil {
			return err
		}
		if err := assign(target, values[name]); err != nil {
			return fmt.Errorf("%s is %.80s; %w", key, fmt.Sprint(values[name]), err)
		}
	}
	return nil
}

// JSON returns an object with every setting. It spells NaN and infinities as text.
func (t Table[T]) JSON(in T) ([]byte, error) {
	values := map[string]any{}
	for _, s := range t {
		values[s.Name] = t.Get(&in, s.Name)
		if number, ok := values[s.Name].(float64); ok && (math.IsNaN(number) || math.IsInf(number, 0)) {
			values[s.Name] = fmt.Sprint(number)
		}
	}
	return json.Marshal(values)
}

// SetJSON assigns the settings that a JSON object names.
func (t Table[T]) SetJSON(in *T, object []byte) error {
	var values map[string]any
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.UseNumber()
	if err := decoder.Decode(&values); err != nil {
		return fmt.Errorf("the settings are not a JSON object: %w", err)
	}
	return t.Set(in, values)
}

// assign leaves the target as it was if the value does not suit it.
func assign(target reflect.Value, value any) error {
	kind := target.Kind()
	if value == nil && (kind == reflect.Pointer || kind == reflect.Slice) {
		target.SetZero()
		return nil
	}
	fresh := reflect.New(target.Type())
	text := strings.TrimSpace(fmt.Sprint(value))
	var rows [][]float64
	var err error
	switch typeName(target.Type()) {
	case "size":
		err = fresh.Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
	case "matrix":
		rows, err = parseMatrix(text)
		fresh.Elem().Set(reflect.ValueOf(rows).Convert(target.Type()))
	case "floats":
		rows, err = parseMatrix(text)
		fresh.Elem().Set(reflect.ValueOf(slices.Concat(rows...)))
	case "ints":
		rows, err = parseMatrix(text)
		for _, number := range slices.Concat(rows...) {
			whole := reflect.New(target.Type().Elem()).Elem()
			err = cmp.Or(err, assignScalar(whole, fmt.Sprint(number)))
			fresh.Elem().Set(reflect.Append(fresh.Elem(), whole))
		}
	default:
		err = assignScalar(fresh.Elem(), text)
	}
	if err == nil {
		target.Set(fresh.Elem())
	}
	return err
}

func assignScalar(target reflect.Value, text string) error {
	number, notNumber := strconv.ParseFloat(text, 64)
	switch target.Kind() {
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return assignScalar(target.Elem(), text)
	case reflect.String:
		target.SetString(text)
	case reflect.Bool:
		truth, err := strconv.ParseBool(text)
		if err != nil {
			return errors.New("expected true or false")
		}
		target.SetBool(truth)
	case reflect.Float32, reflect.Float64:
		if notNumber != nil {
			return errors.New("expected a number")
		}
		target.SetFloat(number)
	default:
		if notNumber != nil || number != math.Trunc(number) || math.Abs(number) > 1<<53 {
			return errors.New("expected a whole number")
		}
		target.SetInt(int64(number))
	}
	return nil
}

// parseMatrix reads a number, a list or a list of lists, as rows.
func parseMatrix(text string) ([][]float64, error) {
	var rows [][]float64
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ']' || r == ';' }) {
		var row []float64
		for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune("[(), \t\r\n", r) }) {
			number, err := strconv.ParseFloat(word, 64)
			if err != nil {
				return nil, errors.New("expected numbers, separated by commas")
			}
			row = append(row, number)
		}
		if row != nil {
			rows = append(rows, row)
		}
	}
	return rows, nil
}
