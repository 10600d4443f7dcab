package service

import "github.com/crfine/crfine/field"

// ask has Python run an errand in the middle of a call. give, which may be nil,
// adds the errand's arrays as outputs. use, which may be nil too, is shown the
// arrays of the answer, which last until it returns. An errand that fails ends
// this process, and its exception is raised in Python.
func (c *Call) ask(errand string, args any, give func(*Call), use func(*Call) error) error {
	c.errand.Lock()
	defer c.errand.Unlock()
	exchange := &Call{server: c.server, request: new(request)}
	if give != nil {
		give(exchange)
	}
	if err := c.server.stream.send(reply{Ask: errand, Result: args, Arrays: exchange.outputs}); err != nil {
		return err
	}
	if exchange.request = c.server.receive(); use == nil {
		return nil
	}
	return use(exchange)
}

// fetcher reads boxes of an input that stayed with Python.
func (c *Call) fetcher(name string) func(field.Window, []int, func(field.Array) error) error {
	return func(w field.Window, step []int, use func(field.Array) error) error {
		box := map[string][]int{"origin": w.Origin, "shape": w.Shape, "step": step}
		return c.ask("read", map[string]any{"name": name, "box": box}, nil, func(answer *Call) error {
			part, err := answer.Array(name)
			if err != nil {
				return err
			}
			return use(part)
		})
	}
}
