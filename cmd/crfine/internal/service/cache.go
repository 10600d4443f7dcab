package service

import "slices"

// cacheLimit bounds the objects kept between calls, since a user may hold
// thousands of the Python objects that name them.
const cacheLimit = 16

// cache lists objects from the least to the most recently used.
type cache []cached

type cached struct {
	key   int
	value any
}

// Cached returns the object kept under key, which is the JSON form of a Python
// Key, or builds and keeps it. Any call may find the cache empty, so Python
// sends the inputs every time. An object with a Release or Close method has it
// called when the Key is collected or the object is evicted.
func Cached[T any](c *Call, key int, build func() (T, error)) (T, error) {
	value, ok := c.server.cache.take(key).(T)
	if !ok {
		var err error
		if value, err = build(); err != nil {
			return value, err
		}
	}
	c.server.cache = append(c.server.cache, cached{key, value})
	return value, nil
}

func (c *cache) take(key int) any {
	i := slices.IndexFunc(*c, func(entry cached) bool { return entry.key == key })
	if i < 0 {
		return nil
	}
	value := (*c)[i].value
	*c = slices.Delete(*c, i, i+1)
	return value
}

func (c *cache) drop(key int) {
	switch value := c.take(key).(type) {
	case interface{ Release() }:
		value.Release()
	case interface{ Close() }:
		value.Close()
	}
}

// trim runs between calls, so that nothing is released while in use.
func (c *cache) trim() {
	for len(*c) > cacheLimit {
		c.drop((*c)[0].key)
	}
}
