package crfine

import (
	"bytes"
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
	"sync"
)

// Setting describes one field of [Params].
type Setting struct {
	// Name is the key in parameter files and the keyword in Python.
	Name    string
	Help    string
	Section string
	// Type is "bool", "int", "float", "string", "floats", "matrix" or "size".
	Type string
	// Choices lists the values that a string may have, if they are few.
	Choices []string

	index []int
}

// Flag returns the setting's name on the command line, without the leading dashes.
func (s Setting) Flag() string { return strings.ReplaceAll(s.Name, "_", "-") }

// Settings lists every setting, section by section.
func Settings() []Setting { return slices.Clone(settings()) }

var settings = sync.OnceValue(func() (all []Setting) {
	params := reflect.TypeFor[Params]()
	for i := range params.NumField() {
		section := params.Field(i)
		if !section.Anonymous {
			continue
		}
		for j := range section.Type.NumField() {
			f := section.Type.Field(j)
			name := f.Tag.Get("toml")
			if name == "" || name == "-" {
				continue
			}
			choices := strings.FieldsFunc(f.Tag.Get("choices"), func(r rune) bool { return r == '|' })
			all = append(all, Setting{name, f.Tag.Get("help"), section.Tag.Get("section"), typeName(f.Type), choices, []int{i, j}})
		}
	}
	return all
})

func typeName(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[Bytes]():
		return "size"
	case t == reflect.TypeFor[Compatibility]():
		return "matrix"
	case t.Kind() == reflect.Pointer:
		return typeName(t.Elem())
	case t.Kind() == reflect.Slice:
		return "floats"
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return "string"
	}
	return strings.TrimSuffix(t.Kind().String(), "64")
}

func (s Setting) in(p *Params) reflect.Value { return reflect.ValueOf(p).Elem().FieldByIndex(s.index) }

func findSetting(name string) (int, error) {
	name = strings.ReplaceAll(name, "-", "_")
	if i := slices.IndexFunc(settings(), func(s Setting) bool { return s.Name == name }); i >= 0 {
		return i, nil
	}
	var names []string
	for _, s := range settings() {
		names = append(names, s.Name)
	}
	return 0, badSetting("there is no setting %q; the settings are %s", name, strings.Join(names, ", "))
}

// Get returns the value of a setting, or nil if it is unset or there is none of that name.
func (p Params) Get(name string) any {
	i, err := findSetting(name)
	if err != nil {
		return nil
	}
	v := settings()[i].in(&p)
	if (v.Kind() == reflect.Pointer && v.IsNil()) || (v.Kind() == reflect.Slice && v.Len() == 0) {
		return nil
	}
	return reflect.Indirect(v).Interface()
}

// Set assigns a setting by its name or flag. The value is a number, a bool, a
// slice or nil, or any of them as text: "3", "1,1,2.5", "[[0,1],[1,0]]", "2GiB".
// Ranges are left to [Params.Validate].
func (p *Params) Set(name string, value any) error {
	i, err := findSetting(name)
	if err != nil {
		return err
	}
	s := settings()[i]
	if err := assign(s.in(p), value); err != nil {
		return badSetting("%s is %.80s; %w", s.Name, fmt.Sprint(value), err)
	}
	p.assigned |= 1 << i
	return nil
}

// SetJSON calls [Params.Set] for each member of a JSON object.
func (p *Params) SetJSON(object []byte) error {
	var values map[string]any
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.UseNumber()
	if err := decoder.Decode(&values); err != nil {
		return badSetting("the settings are not a JSON object: %w", err)
	}
	return p.setAll(values)
}

func (p *Params) setAll(values map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if other := strings.ReplaceAll(name, "-", "_"); other != name && values[other] != nil {
			return badSetting("%s is given twice, once with dashes", other)
		}
		if err := p.Set(name, values[name]); err != nil {
			return err
		}
	}
	return nil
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
	var err error
	switch into := fresh.Interface().(type) {
	case encoding.TextUnmarshaler:
		err = into.UnmarshalText([]byte(text))
	case *Compatibility:
		*into, err = parseMatrix(value)
	case *[]float64:
		var rows [][]float64
		rows, err = parseMatrix(value)
		*into = slices.Concat(rows...)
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
func parseMatrix(value any) ([][]float64, error) {
	text, isText := value.(string)
	if !isText {
		text = fmt.Sprint(value)
	}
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
