package api

// Catalog is what a server offers in one folder.
type Catalog struct {
	Models []Model
	// PinnedAgents have a model of their own, which they keep as subagents.
	PinnedAgents []string
	// Windows has the number of tokens that a model can read, where that is known.
	Windows map[Model]int
	// SeesImages is true for the models that take images.
	SeesImages map[Model]bool
	// Tools are the names of OpenCode's and its plugins' tools. Those of MCP servers are not listed.
	Tools []string
	// ManualCompaction means that the user has turned automatic compaction off.
	ManualCompaction bool
	// StepLimits has the limit on steps of each agent that has one.
	StepLimits map[string]int
}
