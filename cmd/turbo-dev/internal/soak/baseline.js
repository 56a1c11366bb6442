// The night's baseline: a plugin for OpenCode 2's server that does what fallback
// plugins commonly do. At a limit it moves the session to another model, and has
// OpenCode try again. If that model is limited too, it waits as the provider asks.
const fallback = { providerID: "test", id: "spare" }
const limits = ["provider.quota", "provider.rate-limit"]
const defaultWaitMs = 2000

async function onRetry(context, attempt) {
  if (!limits.includes(attempt.error.type)) return
  let delay = attempt.error.retryAfterMs ?? defaultWaitMs
  if (attempt.model.id !== fallback.id) {
    await context.session.switchModel({ sessionID: attempt.sessionID, model: fallback })
    delay = 0
  }
  attempt.decision = { retry: true, delay }
}

export default {
  id: "soak.baseline",
  async setup(context) {
    await context.session.hook("retry", (attempt) => onRetry(context, attempt))
  },
}
