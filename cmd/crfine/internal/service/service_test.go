package service

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
)

// The handlers are tested from Python. These tests cover what Python cannot provoke.

type memoryConn struct{ io.ReadWriter }

func (memoryConn) Map(string, int) ([]byte, func() error, error) {
	return nil, nil, errors.New("no segments here")
}

func frame(header string, data ...byte) []byte {
	return slices.Concat(binary.LittleEndian.AppendUint32(nil, uint32(len(header))), []byte(header), data)
}

// start returns a function that sends a request, and returns the reply's header.
func start(t *testing.T) func(header string) reply {
	ours, theirs := net.Pipe()
	ended := make(chan error)
	go func() { ended <- Serve(context.Background(), memoryConn{theirs}) }()
	t.Cleanup(func() {
		if err := errors.Join(ours.Close(), <-ended); err != nil {
			t.Error(err)
		}
	})
	receive := func() (r reply) {
		var length uint32
		err := binary.Read(ours, binary.LittleEndian, &length)
		if err := errors.Join(err, json.NewDecoder(io.LimitReader(ours, int64(length))).Decode(&r)); err != nil {
			t.Fatal(err)
		}
		return r
	}
	if greeting := receive(); greeting.Result != Version || greeting.Budget <= 0 {
		t.Fatalf("greeted with %+v", greeting)
	}
	return func(header string) reply {
		if _, err := ours.Write(frame(header)); err != nil {
			t.Fatal(err)
		}
		return receive()
	}
}

func TestFaultsAreAnswered(t *testing.T) {
	Register("panic", func(context.Context, *Call) (any, error) { panic("oops") })
	Register("unsendable", func(context.Context, *Call) (any, error) { return func() {}, nil })
	ask := start(t)
	for call, want := range map[string]string{"panic": "oops", "unsendable": "cannot be sent", "absent": "no call named"} {
		if r := ask(`{"call": "` + call + `"}`); !strings.Contains(r.Fault, want) {
			t.Errorf("%s gave %+v; expected a fault with %q", call, r, want)
		}
	}
	if r := ask(`{"call": "refine", "args": {"sxy": 3}}`); !strings.Contains(r.Error, "sxy") {
		t.Errorf("an unknown argument gave %+v", r)
	}
}

type releaser func()

func (r releaser) Release() { r() }

func TestCacheReleasesTheLeastRecentlyUsed(t *testing.T) {
	call := &Call{server: new(server)}
	var built, released []int
	use := func(key int) {
		_, _ = Cached(call, key, func() (releaser, error) {
			built = append(built, key)
			return func() { released = append(released, key) }, nil
		})
	}
	for key := range cacheLimit + 2 {
		use(key)
		use(0)
	}
	if len(built) != cacheLimit+2 || released != nil {
		t.Fatalf("within one call, built %v and released %v", built, released)
	}
	call.server.cache.trim()
	call.server.cache.drop(5)
	if !slices.Equal(released, []int{1, 2, 5}) {
		t.Errorf("released %v", released)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(frame(`{"call": "echo", "arrays": [{"name": "values", "size": 2}]}`, 1, 2))
	f.Add(frame(`{"arrays": [{"size": -1}]}`))
	f.Add([]byte("text, not a message"))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := newStream(memoryConn{bytes.NewBuffer(data)}).read()
		if err == nil && slices.ContainsFunc(r.Arrays, func(a array) bool { return a.Segment == 0 && len(a.inline) != a.Size }) {
			t.Errorf("an array came short: %+v", r.Arrays)
		}
	})
}
