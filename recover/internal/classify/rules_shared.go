package classify

import "slices"

// Slots that several phrases share. See phrase.go for the notation.
const (
	exceeded    = "exceed|exceeded|exceeding"
	funds       = "balance|credit|fund"
	unsupported = "unsupported|not_supported|not_yet_supported|not_allowed|not_permitted"
	parameter   = "parameter|param|argument|field|property|properties"
	credential  = "api_key|apikey|access_key|credential|access_token|refresh_token|auth_token|bearer_token|oauth_token|" +
		"security_token|api_token|authentication_token|session_token|subscription_key|jwt|authorization_header"
	setting = "max_token|max_completion_token|max_output_token|max_new_token|budget_token|thinking_budget|thinking_level|" +
		"temperature|top_p|top_k|reasoning_effort|tool_choice|response_format|cache_control"
	spent             = exceeded + "|reached|hit|exhausted|used_up|depleted"
	cutOff            = "closed|reset|lost|refused|aborted|terminated|dropped|interrupted|disconnected|ended|broke|broken|cut|died|severed|stalled|destroyed"
	tookTooLong       = "took|take|taking too long"
	period            = "second|sec|minute|min|hour|day|week|month"
	remoteWork        = "provider|upstream|gateway|backend|server|endpoint|engine|runner|api|llm|inference|generation|completion|request|response|stream|streaming"
	allowance         = "usage|account|organization|plan|request"
	servingUnit       = "account|channel|upstream|backend|worker|key|instance|device|server|node|slot"
	noUpstream        = "^ no provider available $"
	loginServiceFault = "429|500|502|503|504|unavailable|timeout|timed_out|fetch_failed|unable_to_connect"
)

// namesALimit says outright that a limit was hit. The rest of such a message is
// advice, not its cause: log in with another account, add credit, shorten the
// prompt. The bare type rate_limit_error is left out, since providers put it on every 429.
var namesALimit = []string{
	"rate limited", "too many requests ~ limit", "due to too many requests", "rate|usage limit exceeded|reached|hit|for|of|in|that|$",
	spent + " ~ rate|usage limit", "quota|limit reset|will_reset", "request|token per " + period, "tpm|rpm|tpd|rpd",
	"concurrency|concurrent", "频率|频繁|并发|限流|速率",
	"per|this minute|hour", "too many token ~ wait", "cooling down", "sending too many request", "request are limited to", "每分钟|每小时",
}

// quotaComesBack shows that an allowance returns by itself. Alibaba's links are
// here because it sends its rate limit with the code and the words of OpenAI's empty account.
var quotaComesBack = []string{
	"retry|again|reset|refresh in|after #|about|approximately", "will reset|refresh|be_reset|be_refreshed", "重置",
	"for detail see https://help.aliyun.com|https://www.alibabacloud.com", "allocated quota exceeded",
	"in flight request|budget",
	"reset|renew|refresh at|tomorrow|daily|weekly", "wait ~ to_reset|to_renew", "明日|明天|次日",
	"hourly|hour|daily|weekly credit|spend|spending|budget", "limit exceeded|reached hourly|daily|weekly",
}

var namesOverload = []string{
	"overloaded|overload", "at|over|no|insufficient|out_of capacity",
	"capacity ~ reached|constraint", "system|server|provider capacity", "worker ~ limit reached", "high|heavy|peak ? demand|load|traffic", "traffic|demand|load is ~ high",
	"server|service|system|model|engine|provider|upstream|worker|slot ~ busy|saturated", "queue is_full|full|exceeded",
	"capacity ? exceeded|exhausted", "not have sufficient resource", "model ~ not_ready|is_loading|warming_up", "^ loading model $", "temporarily unable",
	"at maximum|max|full capacity", "too many connection", "endpoint is unavailable",
	"no available|healthy|eligible|free " + servingUnit, "no " + servingUnit + " ? available", "无可用|没有可用 账户|账号|渠道",
	"访问量过大|繁忙|负载|过载|拥挤|算力不足|资源不足",
}

var awayForNow = []string{"temporarily unavailable"}

// blamesTheServer says that the provider is at fault, even beside a type that blames the request.
var blamesTheServer = []string{
	"service|temporarily|currently|endpoint_is|model_is unavailable", "bad gateway", "cuda error", "degraded|crashed|unloaded|reloaded",
	"internal error|server|service|failure", "server had|encountered an error", "something went wrong",
	"temporary|transient error|problem|issue|failure", "upstream|backend unavailable|is_unavailable",
	"invalid|malformed|unexpected response from|$", "invalid error response", "not available right_now|at_the_moment", "upstream returned|sent|response|stream",
	"try|retry again_later|later|again_shortly|shortly|again_in|your_request",
	"稍后重试|稍后再试|内部错误|暂时不可用|暂不可用", "服务|服务器|服务端|系统 异常|错误|故障|不可用",
}

// hintsAtAMishap leaves room for a fault on the provider's side, without stating one.
var hintsAtAMishap = slices.Concat(blamesTheServer, []string{
	"failed|failure|retry|try_again|right_now|moment|temporarily|maintenance", "失败|异常|稍后|重试|冷却|维护",
})

// statesServiceTrouble is what only a remote service reports.
var statesServiceTrouble = slices.Concat(namesALimit, namesOverload, blamesTheServer, []string{
	remoteWork + " ~ error|failed|failure|returned|unavailable|exited|terminated|unexpectedly_stopped|died|no_longer_running",
	"error|failed|failure|unexpected|could_not|unable_to ~ " + remoteWork, "^ ? unknown error occurred|$",
	"上游|模型|请求|响应|推理|生成|服务|api ~ 失败|错误|异常|出错|无返回|无响应", "上限|限额|额度|配额|请重试",
	"error occurred while processing", "timeout|timed_out", "please retry $", "try ? again $",
	"too many request", "resource ? exhausted",
	"quota", allowance + " ~ " + spent, spent + " ~ " + allowance, spent + " your|the ~ limit", "hourly|daily|weekly|monthly ? limit",
})

// namesLocalSource shows that an error comes from this machine, or quotes something on it.
var namesLocalSource = []string{
	"tool|mcp|lsp|plugin|hook|command|git|npm|file|directory|disk|log|storage|port|step|ebusy|eagain|enoent|eacces",
	"config|configure|not_configured|init|initialize|install|module|load_provider",
	"undefined|is_not_a_function|is_not_an_object|is_not_defined",
}
