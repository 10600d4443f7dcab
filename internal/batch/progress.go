package batch

import (
	"fmt"
	"io"
	"sync"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// Progress is a bar that shows only on a terminal. It is safe for concurrent use.
type Progress struct {
	container *mpb.Progress
	bar       *mpb.Bar

	messages io.Writer
	mutex    sync.Mutex
}

// NewProgress starts a bar of so many steps. End it with Close.
func NewProgress(w io.Writer, label string, steps int) *Progress {
	p := &Progress{container: mpb.New(mpb.WithOutput(w), mpb.WithWidth(40)), messages: w}
	p.bar = p.container.AddBar(int64(steps),
		mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.Name(label+" "), decor.CountersNoUnit("%d/%d")),
		mpb.AppendDecorators(decor.AverageETA(decor.ET_STYLE_GO), decor.Name(" left")),
	)
	return p
}

// Step advances the bar.
func (p *Progress) Step() { p.bar.Increment() }

// Printf writes a line above the bar.
func (p *Progress) Printf(format string, args ...any) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if _, err := fmt.Fprintf(p.container, format+"\n", args...); err != nil {
		fmt.Fprintf(p.messages, format+"\n", args...) // no bar is being drawn
	}
}

// Close removes the bar.
func (p *Progress) Close() {
	p.bar.Abort(true)
	p.container.Wait()
}
