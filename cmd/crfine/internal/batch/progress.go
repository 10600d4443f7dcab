package batch

import (
	"fmt"
	"io"
	"sync"

	"github.com/vbauerster/cupwriter"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// progressBar is a bar that shows only on a terminal. It is safe for concurrent use.
type progressBar struct {
	container *mpb.Progress
	bar       *mpb.Bar

	messages io.Writer
	mutex    sync.Mutex
}

// newProgress starts a bar of so many steps. End it with close.
func newProgress(w io.Writer, label string, steps int) *progressBar {
	p := &progressBar{container: mpb.New(mpb.WithOutput(w), mpb.WithWidth(40)), messages: w}
	if cupwriter.New(w, false).IsTerminal() {
		p.messages = p.container
	}
	p.bar = p.container.AddBar(0,
		mpb.PrependDecorators(decor.Name(label+" "), decor.CountersNoUnit("%d/%d")),
		mpb.AppendDecorators(decor.AverageETA(decor.ET_STYLE_GO), decor.Name(" left")),
	)
	// A bar that completes by itself could not be removed, nor written above.
	p.bar.SetTotal(int64(steps), false)
	return p
}

// step advances the bar.
func (p *progressBar) step() { p.bar.Increment() }

// printf writes a line above the bar.
func (p *progressBar) printf(format string, args ...any) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	fmt.Fprintf(p.messages, format+"\n", args...)
}

// close removes the bar.
func (p *progressBar) close() {
	p.bar.Abort(true)
	p.container.Wait()
}
