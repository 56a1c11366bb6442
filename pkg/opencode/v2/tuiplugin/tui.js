// The plugin that opencode-turbo loads into OpenCode 2's TUI for one launch.
// It reports what the TUI shows and sends, and decides nothing about a job.
// messages.go describes the lines that it exchanges with the wrapper.
import fs from "node:fs"
import net from "node:net"
import { createEffect, createRoot, createSignal } from "solid-js"

const folder = import.meta.dirname
// launch is what plugin.go has to tell of this launch.
const launch = JSON.parse(fs.readFileSync(`${folder}/launch.json`, "utf8"))
const variable = "OPENCODE_CLI_CONFIG_CONTENT"
// OpenCode's name for a model with no variant.
const noVariant = "default"
// OpenCode's own time limit for the second press of Esc.
const doubleEscapeMs = 5000
// The TUI shows one toast at a time, and ours must come after its own for the same failure.
const toastDelayMs = 300
// How often to look whether an input box that is to be cleared is on screen.
const boxIntervalMs = 500

// The TUI sets its plugins up again when their list changes, but loads this file
// once. So the connection and the watch on requests live outside setup.
let tui
// swap is a Swap of messages.go, if there is one.
let swap
// ownModels has, by session, the model that was swapped in, until the session has had its first input.
const ownModels = new Map()
const [retryKeys, setRetryKeys] = createSignal([])

const socket = net.connect(launch.port, "127.0.0.1")
socket.setNoDelay(true)
socket.setEncoding("utf8")
socket.unref()
socket.on("error", () => {}) // without the wrapper, OpenCode works on
socket.write(launch.secret + "\n")
const report = (message) => socket.destroyed || socket.write(JSON.stringify(message) + "\n")

let unread = ""
socket.on("data", (chunk) => {
  const lines = (unread + chunk).split("\n")
  unread = lines.pop()
  for (const line of lines) guarded(obey)(line)
})
// A wrapper that was killed cannot remove this file. The TUI watches it, so it has to stay until the exit.
process.on("exit", guarded(() => fs.rmSync(folder, { recursive: true, force: true })))

// guarded keeps a fault of ours, as on a version with another API, away from the TUI.
function guarded(action) {
  return (...values) => {
    try {
      return action(...values)
    } catch (fault) {
      report({ type: "fault", text: String(fault) })
    }
  }
}

function obey(line) {
  const order = JSON.parse(line)
  if (order.type === "keys") setRetryKeys(order.keys ?? [])
  if (order.type === "swap") swap = order.swap
  if (order.type === "toast") toast(order.text)
}

function toast(message) {
  setTimeout(guarded(() => tui?.ui.toast.show({ message, variant: "warning" })), toastDelayMs)
}

// withoutOurVariable gives an environment the value that the user had set, if any.
function withoutOurVariable(environment) {
  if (launch.usersContent) environment[variable] = launch.usersContent
  else delete environment[variable]
  return environment
}
withoutOurVariable(process.env)

// No plugin API tells what this TUI sends, but every request goes through the global fetch.
const plainFetch = globalThis.fetch
globalThis.fetch = Object.assign((url, init) => guarded(watchedFetch)(url, init) ?? plainFetch(url, init), plainFetch)

// watchedFetch makes the requests that matter to the wrapper, and returns nothing for the others.
function watchedFetch(url, init) {
  if (init?.method !== "POST" && init?.method !== "PUT") return
  const match = /\/api\/session(?:\/([^/]+)\/(prompt|command|compact|environment|model|shell))?(?:\?|$)/.exec(String(url))
  if (!match) return
  const [, session, route] = match
  const body = JSON.parse(init.body ?? "{}")
  const sendWith = (changes) => plainFetch(url, { ...init, body: JSON.stringify({ ...body, ...changes }) })
  // The TUI copied its environment before it loaded this file.
  if (route === "environment") return sendWith({ variables: withoutOurVariable(body.variables) })
  // No plugin API sets the selector. So a fallback that /new has copied there is replaced
  // in both requests that carry it: the one that makes the session, and the one before its first input.
  if (!session) {
    if (!swap || body.model?.providerID !== swap.lent.providerID || body.model.id !== swap.lent.modelID) return
    ownModels.set(body.id, swap.own)
    toast(`This session uses ${swap.own.id}, since ${swap.lent.modelID} was only a fallback`)
    return sendWith({ model: swap.own })
  }
  const own = ownModels.get(session)
  ownModels.delete(session)
  if (route === "model") return own && sendWith({ model: own })
  if (route === "shell") return
  if (route === "prompt" && body.id) {
    report({ type: "prompt", session, prompt: body.id })
    return
  }
  report({ type: "command", session, name: body.name, text: body.name === "goal" ? body.text : undefined })
  const answered = (ok) => report({ type: "answer", session, ok })
  const response = plainFetch(url, init)
  response.then(({ ok }) => answered(ok), () => answered(false))
  return response
}

const shownSession = () => {
  const route = tui.ui.router.current()
  return route.type === "session" ? tui.data.session.root(route.sessionID) : ""
}

// resendEnvironment replaces what a TUI that opened on a session has sent before it loaded this file.
function resendEnvironment() {
  const { sessionID } = tui.ui.router.current()
  if (!launch.sendsEnvironment || !sessionID) return
  const { OPENCODE_PASSWORD, OPENCODE_SERVER_PASSWORD, ...variables } = process.env
  tui.client.session.environment({ sessionID, variables }).catch(() => {})
}

// retry reports the selector's model and variant only if the user has picked one that the session does not have yet.
function retry() {
  const session = shownSession()
  const selected = tui.ui.model.current()
  const stored = tui.data.session.get(session)?.model
  const onSubagent = session !== tui.ui.router.current().sessionID
  const otherModel = selected?.providerID !== stored?.providerID || selected?.modelID !== stored?.id
  const otherVariant = (selected?.variant ?? noVariant) !== (stored?.variant ?? noVariant)
  if (onSubagent || !(otherModel || otherVariant)) return report({ type: "retry", session })
  report({ type: "retry", session, model: selected, variant: selected?.variant ?? (otherModel ? undefined : noVariant) })
}

// watchEscape reports two presses of Esc in one session, of which neither closes a dialog or a list.
function watchEscape() {
  let first
  const pressed = guarded((key) => {
    const previous = first
    first = undefined
    // Without a keyboard protocol, two quick presses arrive as one Alt+Esc.
    const both = key.sequence === "\x1b\x1b"
    const plainEscape = key.name === "escape" && !key.ctrl && !key.meta && !key.shift
    if (!(both || plainEscape) || tui.keymap.mode.current() !== "base") return
    const press = { at: Date.now(), view: tui.ui.router.current().sessionID }
    const second = previous && previous.view === press.view && press.at - previous.at <= doubleEscapeMs
    if (both || second) report({ type: "cancel", session: shownSession() })
    else first = press
  })
  // It must come before the TUI's own listener, which closes the dialog.
  const { keyInput } = tui.renderer
  keyInput.prependListener("keypress", pressed)
  return () => keyInput.off("keypress", pressed)
}

// clearReturnedPrompts empties the input box of the prompt that the TUI puts back there after
// a limit of OpenCode's own plans, once the job has gone on. Enter would run that job again.
// It clears only the very text of the session's newest prompt, which the transcript keeps.
function clearReturnedPrompts() {
  const limited = new Set()
  const timers = new Map()
  const stopTimer = (sessionID) => clearInterval(timers.get(sessionID))
  const clear = guarded((sessionID) => {
    const boxIsInReach = tui.ui.router.current().sessionID === sessionID && tui.keymap.mode.current() === "base"
    if (!boxIsInReach) return
    stopTimer(sessionID)
    const prompt = tui.data.session.message.list(sessionID).findLast((message) => message.type === "user")
    if (prompt?.text && prompt.text === tui.renderer.currentFocusedEditor?.plainText) tui.keymap.dispatch("prompt.clear")
  })
  const stops = [
    tui.data.on("session.step.failed", ({ data }) => {
      if (["provider.go-limit", "provider.free-limit"].includes(data.error?.type)) limited.add(data.sessionID)
    }),
    tui.data.on("session.step.ended", ({ data }) => {
      if (!limited.delete(data.sessionID)) return
      stopTimer(data.sessionID)
      timers.set(data.sessionID, setInterval(clear, boxIntervalMs, data.sessionID))
    }),
  ]
  return () => {
    for (const stop of stops) stop()
    for (const sessionID of timers.keys()) stopTimer(sessionID)
  }
}

function addCommands() {
  // A command that returns false lets its key go on to other bindings.
  const run = () => void guarded(retry)()
  const command = {
    id: "turbo.retry",
    title: "Retry now",
    description: "Go on with this job (opencode-turbo)",
    group: "Session",
    palette: true,
    slash: { name: "retry" },
    run() {
      tui.ui.dialog.clear() // the palette
      run()
    },
  }
  tui.keymap.layer(() => ({ mode: "global", commands: [command] }))
  tui.keymap.layer(() => ({ mode: "global", priority: 10, commands: retryKeys().map((bind) => ({ bind, run })) }))
}

// watchScreen reports the mark of a lent model along with the model, since a busy server may take long to give it.
function watchScreen() {
  // The TUI of 2.1.2 does not keep a session's metadata current.
  const heard = new Map()
  const stop = tui.data.on("session.metadata.updated", guarded(({ data }) => heard.set(data.sessionID, data.metadata?.opencodeTurboModel)))
  const reportScreen = () => {
    const session = shownSession()
    const loan = tui.data.session.get(session)?.metadata?.opencodeTurboModel ?? heard.get(session)
    report({ type: "screen", session, model: tui.ui.model.current(), loan })
  }
  return createRoot((dispose) => {
    createEffect(guarded(reportScreen))
    return () => {
      stop()
      dispose()
    }
  })
}

export default {
  id: "opencode-turbo",
  setup(context) {
    tui = context
    const parts = [resendEnvironment, watchEscape, clearReturnedPrompts, addCommands, watchScreen]
    const stops = parts.map((part) => guarded(part)())
    return () => {
      for (const stop of stops) stop?.()
      report({ type: "off" })
    }
  },
}
