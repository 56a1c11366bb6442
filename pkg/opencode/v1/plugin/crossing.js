// OpenCode answers with the agent of the newest user message. A message of the wrapper's
// copies the prompt that the wrapper last saw, so it would hide the agent of one that the
// user sends at the same moment. Every message passes this hook just before it is stored,
// and whichever of the two passes second is put right here, before any step can begin.

// The id of a wrapper's message is that of the message which it follows, and a suffix.
const wrappersID = /^(.+?)(?:tell|back)?turbo$/
const choices = ["agent", "model", "system", "format"]

// keepUsersChoices returns a "chat.message" hook.
export function keepUsersChoices(client) {
  // By session: the user's last prompt with the time that it passed, and the date of the wrapper's last message.
  const prompts = new Map()
  const wrappersDates = new Map()

  // Some user messages pass no hook, such as the one that ends plan mode, or another process's.
  // So the last prompt that did counts only if it came after the message that the wrapper saw.
  async function cameAfter(prompt, id, messageID) {
    const read = await client.session.message({ path: { id, messageID } }).catch(() => {})
    return prompt.passed >= (read?.data?.info.time.created ?? 0)
  }

  return async (_, { message, parts }) => {
    const session = message.sessionID
    const follows = wrappersID.exec(message.id)?.[1]
    if (!follows) {
      if (parts.every((part) => part.ignored)) return // another plugin's note
      // A prompt is dated before its files are read, which may take long enough for ours to overtake it.
      message.time.created = Math.max(message.time.created, (wrappersDates.get(session) ?? 0) + 1)
      prompts.set(session, { message, passed: Date.now() })
      return
    }
    wrappersDates.set(session, message.time.created)
    const prompt = prompts.get(session)
    if (prompt && prompt.message.agent !== message.agent && (await cameAfter(prompt, session, follows))) {
      for (const choice of choices) message[choice] = prompt.message[choice]
    }
  }
}
