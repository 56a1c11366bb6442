package classify

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// The conditions that the rule table needs beyond codes and phrases.

func fromProvider(r *report) bool { return r.fromProvider }

func hasNoStatus(r *report) bool { return r.status == 0 }

// shouldRetry looks at the header with which OpenAI and Anthropic overrule the status.
func shouldRetry(answer string) func(*report) bool {
	return func(r *report) bool { return strings.EqualFold(r.values["xshouldretry"], answer) }
}

func hasStatus(r *report) bool { return r.fromProvider && r.status != 0 }

// statusIs looks at the response's status and at the upstream's that it quotes.
func statusIs(statuses ...int) func(*report) bool {
	return func(r *report) bool {
		return r.fromProvider && (slices.Contains(statuses, r.status) || slices.Contains(statuses, r.innerStatus))
	}
}

func hasTransientStatus(r *report) bool {
	return r.fromProvider && slices.Contains([]int{
		400, 402, 403, 405, 408, 409, 422, 499, 500, 502, 503, 504, 520, 521, 522, 523, 524, 529, 530,
	}, r.status)
}

// mayBlameRequest says that the status does not speak against a fault in the
// request, so that loose words such as "invalid" can be believed.
func mayBlameRequest(r *report) bool {
	switch status := cmp.Or(r.innerStatus, r.status); {
	case !r.fromProvider:
		return false
	case status == 0:
		return !slices.Contains(retriedClasses, r.class) &&
			!r.hasCode("server_error", "internal_server_error", "internal_error", "service_unavailable_error", "timeout_error")
	case status == 500, status == 502: // a relay's own status on whatever its upstream refused
		return r.hasCode("invalid_request_error", "invalid_request", "bad_request_error", "litellm.BadRequestError", "INVALID_ARGUMENT")
	default:
		return status < 500 && status != 408 && status != 409 && status != 429 && status != 499
	}
}

// mayBeLoad is false when a gateway reports its upstream's refusal as an
// overload or a 429, as account pools do once every account has failed.
func mayBeLoad(r *report) bool {
	return r.fromProvider && (r.innerStatus == r.status || !slices.Contains([]int{400, 403}, r.innerStatus))
}

// isServerStatus includes 498, which is Groq's for a tier without room.
func isServerStatus(r *report) bool {
	return r.fromProvider && (r.status >= 500 || r.status == 498) && (r.innerStatus == 0 || r.innerStatus >= 498)
}

// isServerFault includes a 429 that is typed as a server error, or only by the status's own name.
func isServerFault(r *report) bool {
	return isServerStatus(r) || brokeStream(r) ||
		r.status == 429 && r.hasCode("server_error", "service_unavailable_error", "too_many_requests", "too_many_requests_error")
}

// brokeStream says that the provider took the request and failed while answering:
// a refusal at the door would have a status. The other classes say more, and have rules of their own.
func brokeStream(r *report) bool {
	return r.fromProvider && r.status == 0 && slices.Contains([]string{"UnknownError", "APIError", "provider.unknown"}, r.class)
}

// upstreamAborted says that an error event of the stream reports a call that the gateway gave up.
// OpenCode's own aborts use the same words, but never arrive as JSON.
func upstreamAborted(r *report) bool {
	return r.inStream && r.class == "UnknownError" && strings.Contains(r.opening, "The operation was aborted")
}

func mayBeTransient(r *report) bool { return hasTransientStatus(r) || r.fromProvider && r.status == 0 }

// mayBeOutage includes 424, which is Bedrock's for a model that failed, and any status that is called temporary.
func mayBeOutage(r *report) bool {
	return r.fromProvider && (r.status == 0 || r.status == 424 || r.status >= 500 || r.words.hasAny(awayForNow))
}

// isBudgetWithReset says that a budget or a spending cap comes with the time at which it is refilled.
func isBudgetWithReset(r *report) bool {
	hasReset := strings.ContainsFunc(r.values["resetsat"]+r.values["resetat"]+r.values["budgetresetat"], unicode.IsDigit)
	return hasReset && r.words.hasAny([]string{"budget|spend|spending|limit"})
}

func not429(r *report) bool { return !statusIs(429)(r) }

func notServerStatus(r *report) bool { return r.fromProvider && r.status < 500 }

// isProxyPage says that a proxy answered in the provider's place. Its title
// ("Access denied") is no verdict on the account.
func isProxyPage(r *report) bool {
	return r.status == 403 && (r.page || strings.Contains(r.prose, "blocked by a gateway or proxy"))
}

var (
	upstreamFailed = lazyRegexp(`(?i)\b(?:upstream|provider) (?:request |call )?(?:failed|returned (?:an )?error|error)|上游(?:请求)?(?:失败|错误)`)
	// causelessWords are what a gateway wraps around that: names, ids, statuses and catch-all types.
	causelessWords = lazyRegexp(`(?i)\bprovider ?\([^()\n]*\)|\(request.?id[^()\n]*\)|` +
		`\b(?:invalid_request(?:_error)?|bad.?request(?:.?error)?|bad.response(?:.status.code)?|\w+_error|error|from|with|http|status|code|` +
		`forbidden|unprocessable (?:entity|content)|no body)\b`)
)

// blamesOnlyUpstream says that a gateway reports its upstream's failure and no reason for it.
func blamesOnlyUpstream(r *report) bool {
	return upstreamFailed().MatchString(r.opening) && wordsOfReason(r) == 0
}

// givesAReason says that the message is a sentence of the provider's own, with no invitation to try again.
func givesAReason(r *report) bool {
	const shortestSentence = 3
	invited := shouldRetry("true")(r) || r.values["retryafter"]+r.values["retryafterms"] != "" || durationInText(r.opening) > 0
	return !invited && wordsOfReason(r) >= shortestSentence
}

// wordsOfReason counts the words that are left without a gateway's wrapping, numbers and ids.
func wordsOfReason(r *report) int {
	rest := causelessWords().ReplaceAllString(upstreamFailed().ReplaceAllString(r.opening, ""), "")
	return len(slices.DeleteFunc(splitWords(rest), func(word string) bool {
		return word == sentenceEnd || strings.ContainsFunc(word, unicode.IsDigit)
	}))
}

var limitAndRequested = lazyRegexp(`(?i)\blimit:? (\d+),(?: used:? \d+,)? requested:? ~?(\d+)`)

// exceedsWholeLimit says that this one request would not fit an unused window.
func exceedsWholeLimit(r *report) bool {
	m := limitAndRequested().FindStringSubmatch(r.opening)
	return m != nil && atoi(m[2]) > atoi(m[1])
}

var (
	databaseClass   = lazyRegexp(`(?i)sql|database`)
	databaseFailure = lazyRegexp(`(?i)failed to execute statement|database (?:table )?is locked|\bSQLITE_(?:BUSY|LOCKED)`)
	// OpenCode drops the class of what it does not know, or leaves it as a label.
	bareDatabaseFailure = lazyRegexp(`(?i)^(?:\w*(?:sql|database)\w*: .*(?:failed to execute statement|database is locked)` +
		`|(?:error: )?(?:failed to execute statement|database is locked)\.?\n` +
		`|(?:\w*error: )?failed query:\s*(?:select|insert|update|delete|replace|create|alter|drop|begin|commit|rollback|savepoint|release|pragma|with)\b)`)
)

// isDatabaseFailure recognises a failure of OpenCode's own SQLite store.
func isDatabaseFailure(r *report) bool {
	return !isProviderClass(r.class) && bareDatabaseFailure().MatchString(r.raw) ||
		databaseClass().MatchString(r.class) && (databaseFailure().MatchString(r.raw) || strings.HasPrefix(r.raw, "Failed query:"))
}
