package explore

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/image/bmp"
)

//go:embed page
var pageFiles embed.FS

// mostRequestBytes leaves room for hours of brushwork.
const mostRequestBytes = 32 << 20

// Serve tells announce the page's address, and answers until ctx ends.
func (s *Session) Serve(ctx context.Context, listener *net.TCPListener, announce func(address string)) error {
	token := rand.Text()
	server := &http.Server{
		Handler:           guard(listener.Addr().(*net.TCPAddr).Port, token, s.routes()),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: time.Minute,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // Serve reports the outcome
	announce(fmt.Sprintf("http://%s/%s/", listener.Addr(), token))
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	s.turn <- struct{}{} // so that a save that is under way ends whole
	return nil
}

// guard keeps out the machine's other users, by the token, and sites that point a name
// of their own at loopback, by the Host header.
func guard(port int, token string, next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(http.StripPrefix("/"+token, next))
	suffix := fmt.Sprintf(":%d", port)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; frame-ancestors 'none'")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		host, hasPort := strings.CutSuffix(r.Host, suffix)
		given, _, hasSlash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch {
		case host != "127.0.0.1" && host != "localhost", !hasPort && port != 80:
			http.Error(w, "This page answers only at 127.0.0.1"+suffix+". If you forward its port, keep the number.", http.StatusForbidden)
		case subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1:
			http.Error(w, "Open the whole address that crfine explore printed. It changes with each start.", http.StatusForbidden)
		case !hasSlash:
			http.Redirect(w, r, "/"+token+"/", http.StatusFound)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// routes names an image by its place in the dataset, so that no request holds a path.
func (s *Session) routes() http.Handler {
	page, _ := fs.Sub(pageFiles, "page") // the name is valid
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.HandleFunc("GET /names", func(w http.ResponseWriter, _ *http.Request) { reply(w, s.names(), nil) })
	mux.Handle("POST /describe", s.inTurn(func(_ context.Context, w http.ResponseWriter, _ request) { reply(w, s.describe(), nil) }))
	mux.Handle("POST /refine", s.inTurn(func(ctx context.Context, w http.ResponseWriter, r request) {
		outcome, err := s.refine(ctx, r)
		reply(w, outcome, err)
	}))
	mux.Handle("POST /save", s.inTurn(func(ctx context.Context, w http.ResponseWriter, r request) {
		saved, err := s.save(ctx, r)
		reply(w, saved, err)
	}))
	mux.Handle("POST /picture", s.inTurn(func(ctx context.Context, w http.ResponseWriter, r request) {
		picture, err := s.picture(ctx, r.Slice)
		if err != nil {
			reply(w, nil, err)
			return
		}
		w.Header().Set("Content-Type", "image/bmp") // on loopback, compressing takes longer than sending
		_ = bmp.Encode(w, picture)                  // it fails only if the page has moved on
	}))
	return mux
}

// inTurn answers one request at a time, with its image open. One that the page gives
// up, because the user has moved on, leaves the queue or is stopped.
func (s *Session) inTurn(answer func(context.Context, http.ResponseWriter, request)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Only once the body is read to its end does the server notice a page that hangs up.
		asked, err := parseRequest(http.MaxBytesReader(w, r.Body, mostRequestBytes))
		if err != nil {
			reply(w, nil, err)
			return
		}
		select {
		case s.turn <- struct{}{}:
			defer func() { <-s.turn }()
		case <-r.Context().Done():
			return
		}
		if err := s.open(r.Context(), asked.Image); err != nil {
			reply(w, nil, err)
			return
		}
		answer(r.Context(), w, asked)
	})
}

func reply(w http.ResponseWriter, value any, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // it fails only if the page has moved on
}
