package locate

// IsLauncher reports whether the file is a script or a shim, which may start
// OpenCode with another environment than ours.
func IsLauncher(file string) bool { return !isOpenCodeItself(file) }
