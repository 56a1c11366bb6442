package journal

// isSuspended reports false, since Windows has no Ctrl+Z.
func isSuspended(int) bool { return false }
