package classify

// The wording of failures that pass. See phrase.go for the notation.

const (
	spent       = exceeded + "|reached|hit|exhausted|used_up|depleted"
	tookTooLong = "took|take|taking too long"
	period      = "second|sec|minute|min|hour|day|week|month"
)

var usageLimitPhrases = []string{
	"usage|hourly|daily|weekly|monthly|session|hour|plan|message limit|cap|quota|allowance", "usage|allowance|allocation ~ " + spent,
	"quota ~ " + spent + "|reset|limit|refresh", spent + "|out_of|no|insufficient ~ quota|allowance|allocation", "out of ~ usage",
	"hit|reached your ~ limit", "limit ~ for today|the_day|this_week|this_month", "limit ~ reset",
	"reset|refresh in #", "daily|weekly|monthly|free ~ limit ~ " + spent, spent + " ~ daily|weekly|monthly|free ~ limit",
	"使用上限|用量上限|使用限制|调用上限|限额|配额", "额度|次数|用量 ~ 用完|用尽|耗尽|上限|不足|超限|超出|已满", "达到|已达|超出|超过 ~ 上限|额度",
	"used_all|used_up|out_of ~ free|daily|weekly|monthly ~ request|message|token", "again|back tomorrow",
	"每日|今日|每周|本周|每月|本月|小时 ~ 限制|上限|用完", "明天|明日|次日 再|重试|恢复",
	"hourly|hour|daily|weekly credit|spend|spending|budget",
}

var rateLimitPhrases = []string{
	"rate limit|limited|limiting|exceeded", "ratelimit|ratelimited|throttled|throttling|throttle",
	"too many request|call|connection", "too many ~ request $", "too many concurrent|pending|active|parallel|simultaneous",
	"too many token ~ wait|per", "request|token|call per " + period, "tpm|rpm|tpd|rpd|qps|qpm|itpm|otpm",
	"concurrency|concurrent|parallel_request ~ limit|" + spent, spent + "|max|maximum ~ concurrency|concurrent",
	"limit of # request|call", "# request|call in|per|every", "request|frequency limit", "limit exhausted",
	"resource exhausted|has_been_exhausted", "exhausted your capacity", "capacity exceeded|exhausted",
	"too frequent|frequently|quickly|fast", "slow down",
	"cooling_down|in_cooldown|on_cooldown|model_cooldown|cooldown_period|cooldown_list",
	"reached max request", "request burst", "high frequency",
	"速率限制|限流|限速|频率|频繁|并发|请求过多|请求过快|请求数限制",
	"req|request|token|call " + period + " limit", "# req|request sec|min", "per minute|hour|day budget|limit|quota", "this minute",
	"active request allowed",
	"being|been|temporarily limited|limiting", "请求|调用|访问 ~ 太快|过快|太多|次数过多",
}

// pacePhrases ask for fewer requests. Money offered beside them buys a faster tier.
var pacePhrases = []string{"too many request", "in flight request|budget"}

// gatekeeperPhrases say that a check could not be run, which is no verdict on the request.
var gatekeeperPhrases = []string{
	"moderation|filter|filtering|safety|auth|authentication|billing|quota|limit service|backend|check ~ unavailable|timed_out|is_down",
	"error|failed_to|unable_to checking|check rate_limit|quota|balance", "审核|鉴权|认证|计费 服务 ~ 不可用|异常|超时|繁忙",
}

var overloadPhrases = []string{
	"overloaded|overload", "at|over|no|insufficient|out_of capacity",
	"capacity ~ reached|constraint", "high|heavy demand|load|traffic", "traffic is ~ high",
	"server|service|system|model|engine|provider|upstream|worker|slot ~ busy|saturated", "queue is_full|full|exceeded",
	"capacity exceeded|exhausted", "not have sufficient resource", "model ~ not_ready|is_loading|warming_up", "temporarily unable",
	"at maximum|max|full capacity", "too many connection", "no instance|worker|backend available",
	"no available|healthy account|channel|upstream|backend|worker|key", "无可用|没有可用 账户|账号|渠道",
	"访问量过大|繁忙|负载|过载|拥挤|算力不足|资源不足",
}

var timeoutPhrases = []string{
	"request|connection|connect|response|read|sse|stream|socket|header|body|network|operation|idle|gateway|upstream|chunk|handshake|api|i_o timeout|timed_out|time_out",
	"etimedout|esockettimedout", "timeout error", "^ timeout|timed_out $", "deadline exceeded",
	"due to timeout", "no response ~ within|after|timeout", exceeded + " ~ execution_time|time_limit",
	tookTooLong, "请求|连接|响应|读取 超时",
}

var connectionPhrases = []string{
	"connection|socket|websocket reset|closed|lost|refused|error|aborted|failed|failure|terminated|dropped|interrupted|disconnected|ended|termination",
	"connection|socket was|has_been|is|was_forcibly|unexpectedly reset|closed|lost|refused|aborted|terminated",
	"econn|econnreset|econnrefused|econnaborted|epipe|enotfound|eai_again|enetunreach|ehostunreach|enetdown|enetreset|ehostdown|und_err_socket|getaddrinfo",
	"unable_to|cannot|could_not|failed_to connect|reach", "socket hang up", "fetch failed", "failed to fetch", "broken pipe",
	"network error|failure|request_failed|is_unreachable|unreachable",
	"other_side|peer closed", "upstream connect error", "reset by peer", "server disconnected",
	"typo in the url or port", "failed to open socket", "连接|网络 失败|中断|断开|错误|异常|被重置",
	"closed|reset|dropped the connection", "closed network connection", "sent|received goaway", "provider|upstream disconnected", "远程主机强迫关闭",
}

var streamPhrases = []string{
	"stream closed|ended|disconnected|interrupted|terminated|read_error|read_failed|error|failed|incomplete|aborted|truncated|reset",
	"stream was|unexpectedly closed|ended|interrupted|terminated|reset",
	"premature|prematurely close|closed|end|ended", "closed|ended prematurely|unexpectedly",
	"unexpected eof", "incomplete chunked", "stream ~ not_closed_cleanly|idle_for", "error ~ while streaming",
	"failed to process error|successful response", "^ terminated $", "^ type error terminated",
	"decompression failed", "error reading|decoding ~ stream|response_body",
}
