// Package leader is the small process between the pane and its child, and the
// pane's handle on it.
//
// OpenCode suspends with kill(0, SIGTSTP). If it led the PTY's session itself,
// its group would count as orphaned, the kernel would drop the signal, and it
// would hang. So the leader plays the shell: it leads the session, runs the
// child as the foreground job, and reports stops and the exit. Being a separate
// process, it also cleans up when the pane's own is killed, and starts its successor.
package leader
