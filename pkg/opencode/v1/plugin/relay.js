// A plugin for OpenCode 1's server. It carries out the wrapper's requests inside
// the process, so that the server needs no port and no password. relay.go describes the messages.
import { keepUsersChoices } from "./crossing.js"
import { connect, launch } from "./link.js"
import { holdRun, serverApp } from "./run.js"

// Pieces of a streaming reply are sent together, since each write wakes the wrapper.
const gatherMs = 200
// OpenCode starts without the wrapper if that takes longer to listen.
const listenMs = 5000

let started

function start({ fetch, baseUrl, headers: own }) {
  const app = launch.holdsRun && serverApp()
  if (launch.holdsRun && !app) return // the wrapper then leaves this run alone

  const running = new Map()
  const listening = Promise.withResolvers()
  let subscribed = false
  const finished = Promise.withResolvers()
  const link = connect("relay", (order) => {
    if (order.kind === "request") answer(order)
    if (order.kind === "cancel") running.get(order.id)?.()
    if (order.kind === "finish") finished.resolve(order.succeeded === true)
  })
  link.closed.then(() => {
    for (const cancel of running.values()) cancel()
    finished.resolve(false)
    listening.resolve()
  })
  if (app) holdRun(app, link.send, awaitSubscription, finished.promise)

  let gathered = []
  let timer
  function flush() {
    timer = clearTimeout(timer)
    link.write(Buffer.concat(gathered))
    gathered = []
  }
  function send(message, piece = Buffer.alloc(0)) {
    gathered.push(Buffer.from(JSON.stringify({ ...message, size: piece.length }) + "\n"), piece)
    const onlyDeltas = piece.includes('"type":"message.part.delta"') && !/"type":"(?!message\.part\.delta)/.test(piece)
    if (onlyDeltas) timer ??= setTimeout(flush, gatherMs)
    else flush()
  }

  // OpenCode subscribes a stream only some time after its first event, and a run prompts at once.
  // So a TUI command that does not exist is published until the stream has had a further event.
  async function awaitSubscription() {
    const body = JSON.stringify({ type: "tui.command.execute", properties: { command: "opencode-turbo.echo." } })
    for (const end = Date.now() + listenMs; !subscribed && Date.now() < end; await Bun.sleep(2)) {
      await call("POST", "/tui/publish", body).catch(() => {})
    }
  }

  function call(method, path, body) {
    // The plugin's own headers hold the login, if the user has set one.
    const headers = new Headers(own)
    if (body) headers.set("content-type", "application/json")
    return fetch(new Request(new URL(path, baseUrl), { method, headers, body }))
  }

  async function answer({ id, method, path, body }) {
    let reader
    running.set(id, () => running.delete(id) && reader?.cancel().catch(() => {}))
    try {
      const response = await call(method, path, body)
      send({ kind: "status", id, status: response.status })
      reader = response.body?.getReader()
      while (reader && running.has(id)) {
        const { done, value } = await reader.read()
        if (done) break
        send({ kind: "piece", id }, Buffer.from(value))
        if (path !== "/global/event") continue
        subscribed ||= /"type":"(?!server\.connected)/.test(Buffer.from(value))
        listening.resolve()
      }
      send({ kind: "end", id })
    } catch {
      send({ kind: "broken", id })
    }
    running.delete(id)
    reader?.cancel().catch(() => {})
  }

  // OpenCode takes no prompt until its plugins have started, so the wrapper misses no event of one.
  const giveUp = setTimeout(listening.resolve, listenMs)
  return listening.promise.then(() => clearTimeout(giveUp))
}

export default {
  id: "opencode-turbo-relay",
  async server({ client }) {
    // Each folder loads its plugins, and one connection serves them all.
    if (launch) await (started ??= start(client._client.getConfig()))
    return {
      "chat.message": keepUsersChoices(client),
      // The user's list of plugins stays their own.
      async config(config) {
        config.plugin = config.plugin?.filter((entry) => entry !== launch?.relayURL)
      },
    }
  },
}
