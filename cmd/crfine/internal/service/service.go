// Package service is the request loop that the Python package talks to.
//
// Python starts `crfine serve` and sends one call at a time: a name, JSON
// arguments and named arrays. Small arrays follow the message in the stream.
// Large ones lie in shared segments, which Python owns and this side maps once.
// During a call the engine may send Python on errands, such as reading a window.
// Each handler registers itself from its own file.
package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/crfine/crfine"
)

// Version is the release, which the Python package must match.
const Version = "0.1.0"

// Handler answers one call. What it returns is sent as JSON, along with the
// call's outputs. An error becomes a ValueError with the same text.
type Handler func(ctx context.Context, call *Call) (result any, err error)

var handlers = map[string]Handler{}

// Register adds a call. It is meant for init functions.
func Register(name string, handler Handler) { handlers[name] = handler }

// withArgs decodes the call's arguments for a handler.
func withArgs[A any](handle func(context.Context, *Call, A) (any, error)) Handler {
	return func(ctx context.Context, call *Call) (any, error) {
		var args A
		if err := call.Args(&args); err != nil {
			return nil, err
		}
		return handle(ctx, call, args)
	}
}

// Conn is the link to Python.
type Conn interface {
	io.ReadWriter
	// Map attaches a segment that the last message announced. Segments must be
	// mapped in the order of their announcement.
	Map(name string, size int) (data []byte, unmap func() error, err error)
}

type server struct {
	stream   *stream
	segments map[int]segment
	cache    cache
	cores    int
}

type segment struct {
	data  []byte
	unmap func() error
}

// Serve answers calls until Python closes the link or ctx ends. It then returns
// at once, even in the middle of a call, so the caller should exit.
func Serve(ctx context.Context, conn Conn) error {
	s := &server{stream: newStream(conn), segments: map[int]segment{}, cores: runtime.GOMAXPROCS(0)}
	ended := make(chan error, 3)
	go func() { ended <- s.stream.listen() }()
	go func() { ended <- s.answerAll(ctx) }()
	defer context.AfterFunc(ctx, func() { ended <- ctx.Err() })()
	if err := <-ended; !hungUp(err) {
		return err
	}
	return nil
}

func (s *server) answerAll(ctx context.Context) error {
	if err := s.stream.send(reply{Result: Version, Cores: s.cores, Budget: int64(new(crfine.Params).Budget())}); err != nil {
		return err
	}
	for {
		answer := s.answer(ctx, s.receive())
		if ctx.Err() != nil {
			return ctx.Err() // no fault of the input, so not an answer
		}
		if err := s.stream.send(answer); err != nil {
			return err
		}
	}
}

// receive waits for Python's next message, and brings the segments and the
// cache up to date with it.
func (s *server) receive() *request {
	r := <-s.stream.requests
	for _, id := range r.Drop {
		s.cache.drop(id)
		if dropped, ok := s.segments[id]; ok {
			_ = dropped.unmap() // only address space is at stake
			delete(s.segments, id)
		}
	}
	for _, added := range r.Segments {
		s.segments[added.ID] = added.mapped
	}
	return r
}

func (s *server) answer(ctx context.Context, r *request) (answer reply) {
	defer func() {
		if cause := recover(); cause != nil {
			answer = reply{Fault: fmt.Sprintf("internal error in %s: %v\n%s", r.Call, cause, debug.Stack())}
		}
	}()
	handler, ok := handlers[r.Call]
	if !ok {
		return reply{Fault: fmt.Sprintf("the engine has no call named %q", r.Call)}
	}
	s.useThreads(r)
	call := &Call{server: s, request: r}
	result, err := handler(ctx, call)
	s.cache.trim()
	if err != nil {
		return reply{Error: err.Error()}
	}
	return reply{Result: result, Arrays: call.outputs}
}

// useThreads sets what "all cores" means during a call, so that no handler has
// to pass a thread count along.
func (s *server) useThreads(r *request) {
	threads := min(r.Threads, runtime.NumCPU())
	if threads < 1 {
		threads = max(1, s.cores/max(1, r.Busy))
	}
	runtime.GOMAXPROCS(threads)
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || isDisconnect(err)
}
