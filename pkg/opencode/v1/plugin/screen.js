// A plugin for OpenCode 1's TUI. It tells the wrapper which session is on screen,
// and that the TUI is about to end. screen.go describes the messages.
import { createEffect, createRoot } from "solid-js"
import { connect, launch } from "./link.js"

let link
let mayLeave

export default {
  id: "opencode-turbo",
  async tui(api) {
    if (!launch) return
    link ??= connect("screen", () => mayLeave?.())
    const stopReporting = createRoot((dispose) => {
      // A view such as that of a diff names its session too.
      createEffect(() => link.send({ kind: "shown", session: api.route.current.params?.sessionID }))
      return dispose
    })
    api.lifecycle.onDispose(async () => {
      stopReporting()
      if (!api.renderer.isDestroyed) return // the user has only turned this plugin off
      link.send({ kind: "leaving" })
      await Promise.race([link.closed, new Promise((resolve) => (mayLeave = resolve))])
    })
  },
}
