// What both of opencode-turbo's plugins need: their launch, and a connection to the wrapper.
import fs from "node:fs"
import net from "node:net"

const variable = "OPENCODE_TURBO_LAUNCH"

// launch is undefined in an OpenCode that the wrapper did not start.
export const launch = JSON.parse(process.env[variable] ?? "null") ?? undefined

// Programs that OpenCode starts get the environment that the user had.
for (const [name, value] of Object.entries(launch?.restore ?? {})) {
  if (value) process.env[name] = value
  else delete process.env[name]
}

// connect dials one of the wrapper's sockets, and calls heard with each line of JSON from it.
// Without the wrapper, OpenCode works on.
export function connect(name, heard) {
  const socket = net.connect(launch.sockets + name)
  let unread = ""
  socket.setEncoding("utf8")
  socket.on("data", (chunk) => {
    const lines = (unread + chunk).split("\n")
    unread = lines.pop()
    for (const line of lines) heard(JSON.parse(line))
  })
  socket.on("error", () => {})
  const closed = new Promise((resolve) => socket.on("close", resolve))
  // A wrapper that was killed cannot remove the folder.
  socket.on("end", () => fs.rm(launch.folder, { recursive: true, force: true }, () => {}))
  socket.unref()
  const write = (bytes) => socket.destroyed || socket.write(bytes)
  return { closed, write, send: (message) => write(JSON.stringify(message) + "\n") }
}
