// Keeps a plain `opencode run` alive across recoveries. Left alone, it would end
// with the turn's first failure, and it is what prints and answers permission requests.
// So the end of the turn is kept from it until the wrapper says that the job is over.

// The host to which `run` addresses its requests. Plugins use another.
const runHost = "opencode.internal"
// The wrapper gets these too, and first stops the turn with its tools.
const signals = ["SIGINT", "SIGTERM", "SIGHUP"]

// serverApp returns the object whose fetch answers the requests of this process. No plugin API gives it.
export function serverApp() {
  const server = Object.values(require.cache).find((module) => module?.exports?.Server?.Default)
  return server?.exports.Server.Default().app
}

// holdRun reports the run's prompt, and passes it on once awaitWrapper returns.
// It holds the answer until finished gives whether the job succeeded.
export function holdRun(app, report, awaitWrapper, finished) {
  const plainFetch = app.fetch
  const run = { session: undefined }
  const ignore = () => {}
  // finished also settles when the wrapper cannot be reached. The run must then print and end as a plain one.
  finished.then(() => (app.fetch = plainFetch))
  app.fetch = async (request) => {
    const { host, pathname } = new URL(request.url)
    if (host !== runHost) return plainFetch(request)
    if (pathname === "/event") {
      const response = await plainFetch(request)
      return new Response(withoutEnds(response.body, run, finished), response)
    }
    const session = request.method === "POST" && /^\/session\/([^/]+)\/(?:message|command)$/.exec(pathname)?.[1]
    if (!session) return plainFetch(request)

    await awaitWrapper()
    run.session = session
    for (const signal of signals) process.on(signal, ignore)
    report({ kind: "prompted", session })
    const answer = await plainFetch(request)
    report({ kind: "answered" })
    // Nothing else need keep the process alive during a countdown.
    const keepAlive = setInterval(ignore, 2 ** 30)
    const succeeded = await finished
    clearInterval(keepAlive)
    for (const signal of signals) process.off(signal, ignore)
    return succeeded && !answer.ok ? Response.json({}) : answer
  }
}

// withoutEnds passes on a stream of events. It leaves out the session's idle
// events, at which `run` stops reading, and the errors that were recovered.
function withoutEnds(events, run, finished) {
  const reader = events.pipeThrough(new TextDecoderStream()).getReader()
  // errors are held until it is known whether the turn went on.
  let errors = []
  let idle = false

  function sift(text) {
    if (!/"type":"session\.(?:error|status)"/.test(text)) return [text]
    const { type, properties } = JSON.parse(text.slice(text.indexOf("{")))
    if (properties?.sessionID !== run.session) return [text]
    if (type === "session.error") {
      if (!idle) errors.push(text)
      return []
    }
    if (type !== "session.status") return [text]
    const wasIdle = idle
    idle = properties.status.type === "idle"
    const held = idle ? [] : errors.splice(0)
    return wasIdle ? [] : held // errors with no idle event after them did not end the turn
  }

  return new ReadableStream({
    async start(output) {
      const pass = (texts) => texts.forEach((text) => output.enqueue(Buffer.from(text + "\n\n")))
      // Events are read as they come, however slowly `run` prints, so none is behind when the job is over.
      let succeeded
      finished.then((value) => {
        succeeded = value
        setTimeout(() => reader.cancel().catch(() => {}))
      })
      for (let unread = ""; ; ) {
        const { done, value } = await reader.read()
        if (done) break
        const texts = (unread + value).split("\n\n")
        unread = texts.pop()
        pass(texts.flatMap(sift))
      }
      if (!succeeded) pass(errors)
      output.close()
    },
  })
}
