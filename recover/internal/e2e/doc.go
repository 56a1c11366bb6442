// Package e2e tests a Supervisor, in process, against the real OpenCode of both
// generations. It has only tests: each case is written once and played on both.
package e2e
