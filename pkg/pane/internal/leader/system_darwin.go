package leader

import "os"

func executable() (string, error) { return os.Executable() }

// adoptOrphans does nothing: on macOS every orphan goes to launchd.
func adoptOrphans() {}

// shedMemory does nothing: macOS does not count clean file pages in a
// process's footprint.
func shedMemory() {}
