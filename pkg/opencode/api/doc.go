// Package api holds the values that both generations of OpenCode share: models,
// errors, times and the marks that wrappers leave in sessions. It is free of
// net/http, so that pure code can import it.
package api
