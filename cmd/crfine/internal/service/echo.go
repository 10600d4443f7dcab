package service

import (
	"context"
	"os"
	"runtime"
)

func init() { Register("echo", echo) }

// echo returns its float32 "values", and says how the helper is running. It
// checks and times the link alone.
func echo(_ context.Context, call *Call) (any, error) {
	if call.Has("values") {
		values, shape, err := Input[float32](call, "values")
		if err != nil {
			return nil, err
		}
		copy(Output[float32](call, "values", shape...), values)
	}
	return map[string]int{"pid": os.Getpid(), "threads": runtime.GOMAXPROCS(0), "cached": len(call.server.cache)}, nil
}
