package servers

import (
	"io"
	"regexp"

	"github.com/charmbracelet/x/ansi"
)

// bannerWindow is how much of a server's latest output is searched.
const bannerWindow = 1024

// Banner is what a server has printed about itself so far.
type Banner struct {
	// Address is the one that it announced. If the words were not those of a known
	// OpenCode, Guessed is set, and Address is that of the first URL in its output.
	Address Address
	Guessed bool
	// Password is the one that OpenCode 2 makes up and prints when it is given none.
	Password string
}

// Announced reports whether the address is known for certain.
func (b Banner) Announced() bool { return b.Address.Port != "" && !b.Guessed }

// BannerReader passes a server's output on, and finds the server's address in it.
type BannerReader struct {
	// Banners gets a value at the first output and at each change. It holds only the newest.
	Banners chan Banner

	out    io.Writer
	banner Banner
	recent []byte
	// afterwards counts the bytes since the announcement.
	afterwards int
}

// NewBannerReader returns a reader that passes the output on to out.
func NewBannerReader(out io.Writer) *BannerReader {
	return &BannerReader{out: out, Banners: make(chan Banner, 1)}
}

// Write never fails. If it did, the server's pipe would close when the reader of
// our own output has gone, and the server would be the worse for being wrapped.
func (r *BannerReader) Write(p []byte) (int, error) {
	announced := r.banner.Announced()
	_, _ = r.out.Write(p)
	if r.afterwards < bannerWindow {
		r.search(p)
	}
	if announced {
		r.afterwards += len(p)
	}
	return len(p), nil
}

func (r *BannerReader) search(p []byte) {
	before, first := r.banner, r.recent == nil
	r.recent = append(r.recent[max(len(r.recent)-bannerWindow, 0):], p...)
	text := ansi.Strip(string(r.recent))
	find := func(pattern string) []string { return regexp.MustCompile(pattern).FindStringSubmatch(text) }

	const url = `http://([\w.:\[\]-]+):(\d+)[^\d:]`
	if match := find(`(?:(?:listening on|Web interface:|Local access:)\s+|\{"url":")` + url); match != nil && !r.banner.Announced() {
		r.banner = Banner{Address: Address{Host: match[1], Port: match[2]}}
	} else if match := find(url); match != nil && r.banner.Address.Port == "" {
		r.banner = Banner{Address: Address{Host: match[1], Port: match[2]}, Guessed: true}
	}
	if match := find(`server password (\S+)\s`); match != nil {
		r.banner.Password = match[1]
	}
	if first || r.banner != before {
		select {
		case <-r.Banners:
		default:
		}
		r.Banners <- r.banner
	}
}
