package launch

import (
	"io"
	"regexp"

	"github.com/charmbracelet/x/ansi"
)

// AddressReader passes a server's output on, and finds its address in it.
type AddressReader struct {
	Out   io.Writer
	Found chan<- Address
	// hide keeps back the output up to and with the address.
	hide bool
	// recent is the end of the output so far, until the address is found.
	recent []byte
}

func (r *AddressReader) Write(p []byte) (int, error) {
	if r.Found != nil {
		r.recent = append(r.recent[max(len(r.recent)-1024, 0):], p...)
		announcement := regexp.MustCompile(`(?:listening on|Web interface:|Local access:)\s+http://(\S+):(\d+)/?\s`)
		if match := announcement.FindStringSubmatch(ansi.Strip(string(r.recent))); match != nil {
			r.Found <- Address{Host: match[1], Port: match[2]}
			r.Found, r.recent = nil, nil
		}
		if r.hide {
			return len(p), nil
		}
	}
	return r.Out.Write(p)
}
