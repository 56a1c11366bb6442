package classify

import "slices"

// passingRules hold limits and outages, with the refusals that only count once no limit is named.
var passingRules = []rule{
	{
		// Servers borrow the words of limits, such as "resource exhausted", for their own load.
		name: "no-capacity", outcome: outage, cause: "provider overloaded",
		given:    isServerFault,
		phrases:  namesOverload,
		unless:   namesALimit,
		examples: examples{reply(503, "RESOURCE_EXHAUSTED: every worker is busy")},
	},
	{
		name: "usage-limit", outcome: limited, cause: "usage limit",
		given: fromProvider,
		classes: []string{
			"provider.go-limit", "provider.free-limit", "provider.chatgpt-limit", "provider.budget-limit", "provider.model-budget-limit",
		},
		hints: []string{"provider.quota"},
		codes: codes{
			"OpenAI": "usage_limit_reached subscription_sharing_usage_limit_exceeded", "Z.ai": "1304 1308 1310 1316 1317 1318 1319 1320 1321", "MiniMax": "2056",
			"OpenCode Zen": "FreeUsageLimitError GoUsageLimitError BlackUsageLimitError SubscriptionUsageLimitError BudgetLimitError",
		},
		phrases: []string{
			"usage|hourly|daily|weekly|monthly|session|hour|plan|message limit|cap|quota|allowance", "usage|allowance|allocation ~ " + spent,
			"quota ~ " + spent + "|reset|limit|refresh", spent + "|out_of|no|insufficient ~ quota|allowance|allocation", "out of ~ usage",
			"hit|reached your ~ limit", "limit ~ for today|the_day|this_week|this_month", "limit ~ reset",
			"reset|refresh in #", "daily|weekly|monthly|free ~ limit ~ " + spent, spent + " ~ daily|weekly|monthly|free ~ limit",
			"使用上限|使用限制|调用上限|限额|配额", "额度|次数|用量 ~ 用完|用尽|耗尽|上限|不足|超限|超出|已满", "达到|已达|超出|超过 ~ 上限|额度",
			"used_all|used_up|out_of ~ free|daily|weekly|monthly ~ request|message|token", "again|back tomorrow",
			"每日|今日|每周|本周|每月|本月|小时 ~ 限制|上限|用完", "明天|明日|次日 再|重试|恢复",
			"hourly|hour|daily|weekly credit|spend|spending|budget",
		},
		test:     isBudgetWithReset,
		unless:   []string{"负载 ~ 上限"}, // the server's load, not the user's
		examples: examples{reply(429, "The usage limit has been reached")},
	},
	{
		// Limits often end with an offer to buy more, so an offer means billing only when no limit is named.
		name: "asks-for-payment", outcome: unpaid, cause: "billing or credit problem",
		given: fromProvider,
		phrases: []string{
			"add|purchase|buy credit|more_credit|additional_credit|fund", "add a payment method", "payment required|is_required",
			"recharge|top_up|topup|enable_billing", "充值|续费|续订",
		},
		unless:   slices.Concat(namesALimit, []string{"too many request", "in flight request|budget"}),
		examples: examples{reply(429, "Please top up to go on")},
	},
	{
		name: "rate-limit", outcome: limited, cause: "rate limit",
		given: fromProvider,
		codes: codes{"OpenRouter": "in_flight_budget_exhausted", "Z.ai": "1302 1303", "MiniMax": "1039 1041 2045 2062"},
		hints: []string{"provider.rate-limit"},
		phrases: []string{
			"rate limit|limited|limiting|exceeded", "ratelimit|ratelimited|throttled|throttling|throttle",
			"too many request|call|connection", "too many ~ request $", "too many concurrent|pending|active|parallel|simultaneous",
			"too many token ~ wait|per", "request|token|call per " + period, "tpm|rpm|tpd|rpd|qps|qpm|itpm|otpm",
			"concurrency|concurrent|parallel_request ~ limit|" + spent, spent + "|max|maximum ~ concurrency|concurrent",
			"limit of # request|call", "# request|call in|per|every", "request|frequency limit", "limit exhausted",
			"resource exhausted|has_been_exhausted", "exhausted your capacity",
			"too frequent|frequently|quickly|fast", "slow down",
			"cooling_down|in_cooldown|on_cooldown|model_cooldown|cooldown_period|cooldown_list",
			"reached max request", "request burst", "high frequency",
			"速率限制|限流|限速|频率|频繁|并发|请求过多|请求数限制",
			"req|request|token|call " + period + " limit", "# req|request sec|min", "per minute|hour|day budget|limit|quota", "this minute",
			"active request allowed",
			"being|been|temporarily|currently|account limited|limiting", "请求|调用|访问 ~ 太快|过快|太多|次数过多",
		},
		unless:   []string{"engine ~ overloaded"}, // Moonshot types this as a rate limit
		examples: examples{reply(400, "Too many tokens, please wait before trying again.")},
	},
	{
		// A 401 does not pass, whatever else it says.
		name: "unauthorized", outcome: badLogin, cause: "bad API key or login",
		test:     statusIs(401),
		examples: examples{reply(401, "User not found.")},
	},
	{
		name: "bad-parameter", outcome: badRequest, cause: "invalid request",
		codes: codes{
			"OpenAI":  "unsupported_parameter unsupported_value unknown_parameter invalid_image image_too_large",
			"New API": "convert_request_failed", "Z.ai": "1210 1213 1214", "MiniMax": "2013",
		},
		phrases: []string{
			setting + " ~ " + exceeded + "|must|invalid|range|too_large|should|cannot|greater|less|deprecated|require|" + unsupported,
			"unsupported|unknown|unrecognized|invalid|unexpected|illegal|missing_required|unrecognized_request|unexpected_keyword|invalid_api " + parameter + "|" + setting,
			parameter + " is|are invalid|illegal|required|" + unsupported, "field required", "extra input are not permitted",
			"invalid schema|json_schema|json_payload|tool_schema|message_role|message_format|role|image|base64", "improperly formed request",
			"not support ~ tool|image|vision|function|thinking|reasoning|parameter|multimodal|audio|pdf", "image ~ " + unsupported, "not a multimodal",
			"failed to deserialize the json body", "jinja|chat_template|prompt_template", "json schema conversion failed",
			"unterminated string starting", "expecting ~ delimiter|property_name",
			"参数 ~ 错误|有误|非法|无效|不合法|不正确", "非法|无效|不支持的 参数",
			"validation error for", "schema is invalid", "message|tool|content # ~ should|must|invalid|required|expected",
			"at least one message|content",
			"cannot|could_not|unable_to|failed_to process|fetch|download|decode|load ~ image", "image fetch|download failed", "required for image",
		},
		unless:   []string{"internal error occurred"},
		examples: examples{reply(500, "Unsupported parameter: top_k")},
	},
	{
		name: "overloaded", outcome: outage, cause: "provider overloaded",
		given: mayBeLoad,
		codes: codes{
			"Anthropic": "overloaded_error", "OpenAI": "server_is_overloaded flex_unavailable",
			"Moonshot": "engine_overloaded_error", "Mistral": "backend_out_of_capacity", "Google": "MODEL_CAPACITY_EXHAUSTED", "Z.ai": "1312",
		},
		phrases:  namesOverload,
		examples: examples{reply(429, "The engine is currently overloaded")},
	},
	{
		name: "status-429", outcome: limited, cause: "rate limit",
		given:    mayBeLoad,
		test:     statusIs(429),
		unless:   awayForNow,
		examples: examples{reply(429, "Provider returned error")},
	},
	{
		name: "timeout", outcome: outage, cause: "timeout",
		hints: []string{"provider.timeout"},
		phrases: []string{
			"request|connection|connect|response|read|sse|stream|socket|header|body|network|operation|idle|gateway|upstream|chunk|handshake|api|i_o timeout|timed_out|time_out",
			"etimedout|esockettimedout", "timeout error", "^ timeout|timed_out $", "deadline exceeded",
			"due to timeout", "no response ~ within|after|timeout", exceeded + " ~ execution_time|time_limit",
			tookTooLong, "请求|连接|响应|读取 超时",
		},
		examples: examples{plain("The operation timed out.")},
	},
	{
		name: "connection", outcome: outage, cause: "connection failed", nextStep: "check your network",
		hints: []string{"provider.transport"},
		codes: codes{"OpenAI": "websocket_connection_limit_reached"},
		phrases: []string{
			"connection|socket|websocket ? " + cutOff, "connection ~ was|been " + cutOff, cutOff + " ? connection",
			"connection|socket|websocket|transport|dns error|failed|failure|termination|issue|problem",
			"econn|econnreset|econnrefused|econnaborted|epipe|enotfound|eai_again|enetunreach|ehostunreach|enetdown|enetreset|ehostdown|und_err_socket|getaddrinfo",
			"unable_to|cannot|could_not|failed_to connect|reach", "socket hang up", "fetch failed", "failed to fetch", "broken pipe",
			"network|internet error|failure|request_failed|is_unreachable|unreachable|changed|disconnected|is_down", "check ~ network|internet connection",
			"other_side|peer closed", "upstream connect error", "reset by peer", "server disconnected",
			"typo in the url or port", "failed to open socket", "连接|网络 ? 失败|中断|断开|错误|异常|重置|关闭",
			"goaway|rst_stream|nghttp2|err_http2", "provider|upstream|remote|peer ? disconnected|hung_up", "error sending request", "all ? endpoint failed",
			"no such host", "no route to host", "name resolution", "not resolve host", "远程主机强迫关闭",
			"^ upstream error ~ request|call failed",
		},
		examples: examples{plain("The socket connection was closed unexpectedly.")},
	},
	{
		name: "stream-cut", outcome: outage, cause: "stream cut off",
		phrases: []string{
			"stream|sse ? incomplete|truncated|stall|inactivity|" + cutOff, "stream|streaming read_error|read_failed",
			"response|body ? truncated|stalled|interrupted|cut_off", "incomplete|truncated|malformed|corrupt|corrupted ? stream|streaming|sse|chunk|chunked|response",
			"stream|sse ~ malformed", "stream|chunk was|is invalid|corrupt|corrupted", cutOff + " mid stream|response", "finish|stop reason ? error|abort",
			"premature|prematurely close|closed|end|ended", "closed|ended prematurely|unexpectedly",
			"unexpected eof", "eof $", "响应|流式 ? 中断", "no data|chunk received", "provider|upstream|server|api ? returned|sent ? empty|nothing", "empty response|reply from",
			"stream ~ not_closed_cleanly|idle_for", "error ~ while streaming",
			"failed to process error|successful response", "^ terminated $", "^ type error terminated",
			"decompression|zlib|brotli|zstd error|failed", "invalid http response", "error reading|decoding ~ stream|response_body",
			"ended the response", "request|response|stream ended|completed|finished without|before", "not get|receive a|any response", "no response from|received|$",
			"missing|empty|no|空的 choice", "响应格式 错误|无效",
			"^ reasoning|text|content part|block ~ not found", // an SDK's words for a piece whose start was lost
			"unexpected end of stream|response|body", "not|failed_to|unable_to decode|read|parse ~ response", "invalid|unreadable response body", "decode error #",
		},
		test:     upstreamAborted,
		examples: examples{plain("The provider response ended unexpectedly.")},
	},
	{
		name: "upstream-failed", outcome: outage, cause: "upstream request failed",
		given:    mayBeTransient,
		test:     blamesOnlyUpstream,
		examples: examples{reply(400, "Error from provider (Acme): Upstream request failed")},
	},
}
