package classnames

import (
	"strings"
	"testing"
)

var forms = []string{
	"sky\nsmall cat\n",
	"\ufeffsky \r\nsmall cat\r\n\r\n",
	"\xff\xfes\x00k\x00y\x00\n\x00s\x00m\x00a\x00l\x00l\x00 \x00c\x00a\x00t\x00",
	"1: small cat\n\n0,sky",
	"0\tsky\n1 small cat\n",
	"Classes\n\nid;name\r0;sky;\r1;small cat;",
	"\"id\",\"name\"\n\"0\",\"sky\"\n1.0, small cat",
	` ["sky", "small cat"]`,
	`{"1": "small cat", "0": "sky"}`,
	`{"depth": 3, "id2label": {"0": "sky", "1": "small cat"}}`,
}

func TestEveryFormGivesTheSameNames(t *testing.T) {
	for _, text := range forms {
		n, err := parse([]byte(text))
		if err != nil || n.Of(0) != "sky" || n.Of(1) != "small cat" || n.Of(2) != "label 2" || n.Cover(1) != nil {
			t.Errorf("%q gives %v, %v", text, n, err)
		}
	}
}

func TestBadNamesAreRefused(t *testing.T) {
	for text, want := range map[string]string{" \n": "no text", "\x89PNG\x00": "no text", "1 cat\n1 dog": "both", "name,id\nsky,0": "heading", "0 sky\n1 cat\ndog": "no label", "```\nsky\n```": "Markdown", `{"cat": 1}`: "expected JSON"} {
		if _, err := parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestOnlyAListMustCoverTheLabels(t *testing.T) {
	list, _ := parse([]byte("cat\ndog"))
	numbered, _ := parse([]byte("1 cat"))
	if list.Cover(2) == nil || numbered.Cover(2) != nil {
		t.Errorf("got %v and %v", list.Cover(2), numbered.Cover(2))
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range forms {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if n, err := parse(text); err == nil && n.Of(0) == "" {
			t.Error("label 0 has an empty name")
		}
	})
}
