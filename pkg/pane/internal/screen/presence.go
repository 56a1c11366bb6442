package screen

// presence tells whether the child has lent the terminal to another program.
//
// OpenCode turns bracketed paste off and leaves the alternate screen before it
// starts $EDITOR. Editors turn both on again, some draw in frames, and they
// share its process group, so none of that shows its return. What does is how
// it enters the alternate screen: straight after CSI s, which editors do not
// send. The habit is learnt from the child's first entry, so that a child
// without it counts as back at any entry, rather than never.
type presence struct {
	away       bool
	leftScreen bool
	entered    bool
	savesFirst bool
}

func (p *presence) pasteMode(on bool) {
	if !on {
		p.away = true
	} else if !p.leftScreen {
		p.away = false
	}
}

func (p *presence) alternateScreen(on, afterSave bool) {
	if !on {
		p.leftScreen = p.entered
		return
	}
	if !p.entered {
		p.entered, p.savesFirst = true, afterSave
	}
	if afterSave || !p.savesFirst {
		p.away, p.leftScreen = false, false
	}
}
