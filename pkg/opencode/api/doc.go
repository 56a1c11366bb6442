// Package api holds the values that an OpenCode server sends and accepts, cut
// down to the fields that this module reads. It is free of net/http, so that
// pure code can import it.
package api
