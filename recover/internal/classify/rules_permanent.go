package classify

import (
	"slices"
	"strings"
)

// permanentRules hold the failures that will happen again, in words plain
// enough to be believed under any status. The few that pass stand here because
// their words would otherwise be taken for a permanent failure.
var permanentRules = []rule{
	// OpenCode's own database comes first, because a failed query quotes the conversation.
	{
		name: "database-fault", outcome: fault, cause: "database error", nextStep: "check the free disk space",
		given: isDatabaseFailure,
		phrases: []string{
			"constraint failed|violation",
			"disk|database is full", "disk full", "no space left", "disk image is malformed", "not a database",
			"readonly|read_only database", "no such table|column",
			"sqlite full|corrupt|constraint|readonly|toobig",
		},
		examples: examples{plain("Failed query: insert into part values (?): database or disk is full")},
	},
	{
		name: "database-busy", outcome: mishap, cause: "database busy",
		test:     isDatabaseFailure,
		examples: examples{plain("database is locked")},
	},
	{
		// A plugin or a relay may report the user's stop in the words of a cut stream.
		name: "called-off", outcome: fault, cause: "stopped by a user", nextStep: "send a prompt to go on",
		phrases:  []string{"abort|aborted|canceled|cancelled|interrupted|stopped|terminated|closed by ? user", "user ? aborted|canceled|cancelled|interrupted"},
		examples: examples{plain("Stream aborted by user"), reply(499, "The user cancelled the request")},
	},
	{
		// OpenCode 2 compacts again when the turn is continued.
		name: "no-summary", outcome: mishap, cause: "compaction gave no summary",
		phrases:  []string{"^ compaction produced no summary", "^ compaction summary did not match"},
		examples: examples{plain("Compaction produced no summary")},
	},
	{
		name: "model-output", outcome: fault, cause: "unusable model output", nextStep: "ask again, or use /models",
		classes: []string{"MessageOutputLengthError", "StructuredOutputError"},
		hints:   []string{"provider.invalid-output"},
		codes:   codes{"Groq": "tool_use_failed output_parse_failed json_validate_failed", "Google": "MALFORMED_FUNCTION_CALL"},
		phrases: []string{
			"call|called unavailable|unknown|nonexistent tool", "no such tool",
			"invalid input|argument for tool", "invalid tool input|argument", "tool call validation failed",
			"failed to call a function", "malformed|incomplete function|tool call", "model produced invalid",
			"error|failed parsing|to_parse tool call", "tool execution aborted|failed",
			"no output|content|object generated", "^ ? ? output token limit reached $", "failed|incomplete|reason max output token $",
			"failed to parse input at", "xml syntax error",
			"invalid json input for",
		},
		examples: examples{reply(400, "Model tried to call unavailable tool 'foo'")},
	},
	{
		// The message quotes the chunk, whose words are the model's.
		name: "torn-chunk", outcome: outage, cause: "stream cut off",
		given: hasNoStatus,
		phrases: []string{
			"json parsing failed", "json parse error", "unexpected end of json",
			"in|after json at position", "eof while parsing", "invalid json response", "invalid ~ stream event",
		},
		test:     func(r *report) bool { return strings.Contains(r.raw, "is not valid JSON") }, // it follows the torn JSON, which hides it
		examples: examples{plain(`JSON parsing failed: Text: {"id":"a1","cho`)},
	},
	{
		name: "certificate", outcome: fault, cause: "certificate error", nextStep: checkCertificates,
		phrases:  []string{"x509|certificate|cert|证书", "unable to verify_leaf|get_issuer", "self signed"},
		examples: examples{plain("self signed certificate in certificate chain")},
	},
	{
		name: "tls", outcome: fault, cause: "TLS error", nextStep: checkCertificates,
		phrases:  []string{"tls|ssl|openssl|sslv3|tlsv1|eproto"},
		unless:   []string{"ssl default|true|false|none", "at tls socket"}, // in any connection error from aiohttp or Node
		examples: examples{plain("TLS handshake failed")},
	},
	{
		name: "proxy-page", outcome: outage, cause: "blocked by a proxy", nextStep: "check your proxy or VPN",
		test:     isProxyPage,
		unless:   []string{"rate limit|limited"},
		examples: examples{reply(403, "<html><title>Access denied</title></html>")},
	},
	{
		// A check that could not be run is no verdict on the request.
		name: "gatekeeper-down", outcome: outage, cause: "provider outage",
		given: fromProvider,
		phrases: []string{
			"moderation|filter|filtering|safety|auth|authentication|billing|quota|limit service|backend|check ~ unavailable|timed_out|is_down",
			"auth|authentication error|failed 500|502|503|504", "unavailable while checking",
			"error|failed_to|unable_to checking|check rate_limit|quota|balance", "审核|鉴权|认证|计费 服务 ~ 不可用|异常|超时|繁忙",
		},
		examples: examples{reply(503, "The moderation service is unavailable")},
	},
	{
		name: "login-service-down", outcome: outage, cause: "login service down",
		phrases:  []string{"token refresh|exchange ~ " + loginServiceFault, "refresh|refreshing ~ token ~ " + loginServiceFault},
		unless:   []string{"invalid grant", "400|401|403"},
		examples: examples{plain("Token refresh failed: 502")},
	},
	{
		// OpenCode Zen says this with a 401 and the code of a missing model, once all its upstreams have failed.
		name: "no-upstream", outcome: outage, cause: "provider outage",
		given:    fromProvider,
		phrases:  []string{noUpstream},
		examples: examples{reply(401, "No provider available")},
	},
	{
		// After a cut the history ends in half an answer. The continuation is the user message that cures it.
		name: "no-prefill", outcome: mishap, cause: "answer cut off",
		phrases: []string{
			"prefill ~ incompatible|" + unsupported, "not support ~ prefill", "must end with a user", "assistant message at the end",
			"last|final message ~ must|should|has_to ~ user", "expected last role user", "ending with a model turn",
		},
		examples: examples{reply(400, "This model does not support assistant message prefill.")},
	},
	{
		name: "over-whole-limit", outcome: badRequest, cause: "request larger than the rate limit", nextStep: pickAnother,
		phrases:  []string{"request too large ~ tpm|itpm|per_min|per_minute"},
		test:     exceedsWholeLimit,
		examples: examples{reply(429, "TPM: Limit 5000, Requested 30000")},
	},
	{
		name: "content-filter", outcome: badRequest, cause: "content filter", nextStep: "reword the prompt",
		classes: []string{"ContentFilterError"},
		codes: codes{
			"OpenAI": "content_filter content_policy_violation invalid_prompt cyber_policy bio_policy misalignment_policy_violation",
			"Azure":  "ResponsibleAIPolicyViolation", "Alibaba": "data_inspection_failed", "Copilot": "off_topic",
			"Google": "PROHIBITED_CONTENT", "New API": "prompt_blocked sensitive_words_detected", "Z.ai": "1301", "MiniMax": "1026 1027",
		},
		phrases: []string{
			"content filter|filtered|filtering|policy|moderation|management_policy|safety|exists_risk|blocked|was_blocked|security_warning",
			"inappropriate|sensitive|unsafe|harmful|prohibited content|word|information",
			"violate|violating|violated|violation ~ usage_policy|usage_policies|guideline",
			"flagged|safeguard", "requires moderation", "considered high risk",
			"safety system|filter|reason|check|policy|classifier", "blocked|intervened ~ safety|guardrail", "recitation", "finish reason safety",
			"new sensitive", "prompt blocked|was_blocked", "data inspection failed", "machine outputted is blocked",
			"敏感|违禁|不安全|不合规|内容审核|内容安全|安全审核", "内容 ~ 违规",
			"blocked|refused|rejected ~ usage_policy|usage_policies", "was filtered", "responsible ai", "violative", "risk control", "风控",
		},
		test:     func(r *report) bool { return r.values["blockreason"] != "" },
		examples: examples{reply(400, "Output blocked by content filtering policy")},
	},
	{
		name: "billing", outcome: unpaid, cause: "billing or credit problem",
		given: func(r *report) bool { return !isBudgetWithReset(r) },
		codes: codes{
			"OpenAI": "insufficient_quota billing_hard_limit_reached billing_not_active usage_not_included credit_balance_exhausted " +
				"organization_usage_limit_exceeded organization_spend_limit_exceeded project_spend_limit_exceeded",
			"Anthropic": "billing_error enforced_spend_limit_reached", "OpenCode Zen": "CreditsError MonthlyLimitError UserLimitError",
			"New API": "insufficient_user_quota pre_consume_token_quota_failed", "Moonshot": "exceeded_current_quota_error",
			"Alibaba": "Arrearage AllocationQuota.FreeTierOnly", "Volcengine": "AccountOverdueError SetLimitExceeded",
			"LiteLLM": "budget_exceeded terminal_quota_exhausted", "OpenRouter": "weight_exceeds_budget", "Z.ai": "1113 1309", "MiniMax": "1008",
		},
		phrases: []string{
			"insufficient|not_enough|no_enough|out_of|negative ? " + funds,
			funds + " ~ too_low|insufficient|depleted|exhausted|not_enough|used_up|run_out|is_negative|is_zero|is_empty|is_low",
			"no ? " + funds + " left|remaining|available|$", "not have any|enough|sufficient " + funds,
			"require more credit", "credit is|are required", "can only afford", "used all available credit", "positive ~ balance",
			"depleted|exhausted ~ credit", "extra usage is required", "out of extra usage", "draw from ~ extra usage",
			"no|valid|missing payment method|instrument", "payment ~ failed|declined|past_due",
			"unpaid|overdue|arrear|in_good_standing", "outstanding invoice|balance|payment",
			"billing ~ not_enabled|disabled|not_active|inactive|to_be_enabled|delinquent", "billing hard limit|issue|problem",
			"spending|spend|budget|credit limit|cap", "budget has_been|is exceeded", "budget exceeded|exhausted", exceeded + "|over|crossed budget",
			"key limit exceeded", "create a key with a higher",
			"subscription|plan|package|trial|membership|promotion ~ expired|inactive|ended|lapsed|not_active",
			"no active|valid ~ subscription|plan", "not have a|an active|valid ~ subscription|plan",
			"require|need a|an ~ subscription|paid_plan|paid_account", "to use codex ~ upgrade", "verify your membership",
			"require|valid|verify ~ credit_card", "credit card ~ required|declined|on_file", "free tier of the model has been exhausted", "free tier only",
			"余额|积分|点数 不足|已用尽|已用完|为负|耗尽", "欠费|预扣费|无可用资源包",
			"用户|令牌|账户|账号 ~ 额度不足|额度已用尽", "套餐|订阅|会员 ~ 到期|过期|失效",
			"balance is|of 0|zero|negative", "free tier|period|access ~ ended|expired|discontinued",
			"额度 ~ 请充值",
			"user|token quota is not enough", "订阅 ~ 额度不足", "trial is over", "upgrade ~ to_use|to_access ~ model",
			"low credit|balance", "not included in your plan|subscription",
			"未订购|未订阅|未购买",
		},
		unless:   quotaComesBack,
		examples: examples{reply(402, "Insufficient Balance"), reply(400, "Your credit balance is too low")},
	},
	{
		// These come in the words of a limit, often with a wait, but no wait lifts them.
		name: "standing-cap", outcome: unpaid, cause: "a cap on the account", nextStep: refused.nextStep,
		codes: codes{"Z.ai": "1313"},
		phrases: []string{
			"limit 0 model|requested|used|$", "limit|quota is|of|set_to|is_set_to 0|zero $|for|request|token",
			"limit ~ you set|configured", "reached the set ? limit", "limit ~ service|access|key ? paused|been_paused", "to restore access",
		},
		test:     func(r *report) bool { return r.values["quotalimitvalue"] == "0" },
		unless:   []string{"reset|wait|try_again_in"}, // Google's "retry in" stands beside a limit of 0 too
		examples: examples{reply(429, "Quota exceeded for metric: requests, limit: 0, model: acme-1. Please retry in 8s.")},
	},
	{
		// These are OpenAI's words for an empty account, and Google's for a rate limit.
		name: "empty-quota", outcome: unpaid, cause: "billing or credit problem",
		phrases:  []string{"check your plan and billing details", "exceeded your current quota"},
		unless:   slices.Concat(quotaComesBack, []string{"resource exhausted", "https://ai.google.dev", "quota exceeded for metric", "https://cloud.google.com"}),
		examples: examples{reply(429, "You exceeded your current quota")},
	},
	{
		name: "context-size", outcome: overflow, cause: "context too large",
		classes: []string{overflowClass},
		codes: codes{
			"OpenAI": "context_length_exceeded string_above_max_length", "Anthropic": "request_too_large",
			"Copilot": "model_max_prompt_tokens_exceeded", "llama.cpp": "exceed_context_size_error",
			"Volcengine": "prompt_tokens_too_large", "Z.ai": "1261",
		},
		phrases: []string{
			"context length|window|size|limit|overflow", "maximum|max prompt|input|context|model|sequence length|token|len",
			"prompt|input|message|request|payload|entity|body|conversation|content|context|history ~ too_long|too_large|too_big",
			"prompt|input|message token|length|size|character ~ " + exceeded, exceeded + " model|max_message token",
			exceeded + " ~ model_limit|model_maximum|model_max|input_limit", "token per request",
			"range of input length", "reduce the length", "too many input|total token|text", "too much media", "^ token limit exceeded $",
			"longer than ~ length", "input token limit is", "n ctx|keep", "max bytes to request body",
			"上下文|输入|提示词|请求体|prompt ~ 超长|过长|太长|过大", "上下文|输入长度 ~ 超过|超出|超限", "超过|超出 ~ 上下文|最大长度",
			"token count ~ " + exceeded + " ~ model|maximum", "prompt|input|message has|have|contain # token",
		},
		unless:   append([]string{tookTooLong}, namesALimit...),
		examples: examples{reply(400, "prompt is too long: 210000 tokens > 200000 maximum")},
	},
	{
		name: "missing-model", outcome: noModel, cause: "model not available",
		classes: []string{"ProviderModelNotFoundError"},
		codes: codes{
			"OpenAI": "model_not_found", "Copilot": "model_not_supported unsupported_api_for_model", "Groq": "model_decommissioned",
			"GitHub Models": "unknown_model", "Mistral": "invalid_model", "Azure": "DeploymentNotFound OperationNotSupported",
			"OpenCode Zen": "ModelError RegionError", "Volcengine": "ModelNotOpen", "New API": "model_price_error",
			"Z.ai": "1211 1311", "MiniMax": "2061",
		},
		phrases: []string{
			"model|deployment ~ not_found|not_exist|not_be_found|decommissioned|retired|end_of_life|been_removed|discontinued|been_deprecated|deactivated",
			"model ~ no_longer available|supported|offered|free|served",
			"model is|was not_supported|not_available|not_enabled|disabled|not_allowed|not_accessible|unsupported|deprecated|only_available",
			"model not_supported|not_available|not_enabled|disabled|not_allowed",
			"model ~ not_supported|not_available|not_accessible|not_enabled|not_included ~ plan|account|region|country|tier|endpoint|integrator|subscription|format",
			"unknown|invalid|unsupported|no_such|unavailable model", "not a valid model",
			"model identifier|id|name is invalid", "supported ~ model name",
			"no endpoint found|available", "meet your routing requirement", "not work with ~ model",
			"no allowed provider", "not|no ~ support the|this requested_model|model",
			"not have access to ~ model", "plan|subscription|tier ~ not include|yet_include|support",
			"no access to ~ model", "not allowed to access model", "not activated the model",
			"not_available|no_longer_available|unavailable in your|this region|country", "on demand throughput", "model use case details",
			"failed_to|unable_to|error load|loading model|the_model", "model load|loading failed|aborted", "no model loaded", "require more system memory",
			"模型 ~ 不存在|已下线|未开通|未找到|已停用|未配置", "不支持|无权访问|无权使用|未开通|找不到 模型|该模型|此模型|的模型|所选模型",
			"not|cannot|unable_to find ~ model", "unknown|no provider for model", "model ~ not_configured|sunset|not_a_chat_model",
			"is no longer available", "unavailable for free",
			"failed to initialize the context|model", "model ~ too_large|too_big ~ memory|vram",
			"不支持 ~ 请求的模型",
		},
		// These show that the model is away for now, not missing.
		unless: slices.Concat(namesALimit, []string{
			"temporarily|overloaded|at_capacity|right_now|high_demand", "try again later|shortly", "please retry $",
			"no available channel", noUpstream, "稍后|无可用渠道",
		}),
		examples: examples{reply(404, "The model acme-1 does not exist")},
	},
	{
		name: "auth", outcome: badLogin, cause: "bad API key or login",
		classes: []string{"ProviderAuthError"},
		hints:   []string{"provider.auth"},
		codes: codes{
			"OpenAI": "invalid_api_key token_expired", "Google": "API_KEY_INVALID UNAUTHENTICATED", "OAuth": "invalid_grant",
			"OpenCode Zen": "AuthError", "AWS": "ExpiredTokenException UnrecognizedClientException", "MiniMax": "2049",
		},
		phrases: []string{
			credential + " ~ invalid|not_valid|expired|revoked|missing|not_found|incorrect|required|disabled|leaked|not_set|" +
				"invalidated|malformed|badly_formatted|suspended|only_authorized|not_supported|blocked|inactive",
			"invalid|incorrect|missing|expired|no|bad|wrong|revoked " + credential,
			"invalid|missing|no x|aws|valid " + credential,
			"not|cannot|failed_to|unable_to refresh|load|resolve|validate|extract ~ token|credential",
			"token refresh|exchange failed", "token is|has|has_been expired|revoked|invalidated", "token expired", "sso session",
			"authentication|authorization|auth failed|fail|error|required|failure", "invalid|missing authentication|authorization",
			"failed_to|unable_to|could_not authenticate|authorize|log_in|sign_in", "login|sign_in|oauth|o_auth ? failed|expired|required",
			"signature ~ expired|we_calculated",
			"unauthorized|unauthenticated|reauthenticate|re_authenticate|not_logged_in|not_authenticated|invalid_grant",
			"please log_in|login|sign_in", "log_in|login|sign_in|signing_in again", "run|运行 ? auth_login|login",
			"令牌|密钥|key|token ~ 无效|过期|不正确|禁用", "无效的 令牌|密钥|api|token", "密钥错误", "认证|鉴权|身份验证 失败", "未登录|未授权",
			"upstream|provider access forbidden|denied", "^ invalid token", "session has|is expired", "key is|was|has_been deleted|revoked|disabled",
		},
		unless:   slices.Concat(awayForNow, namesALimit),
		examples: examples{reply(400, "API key not valid"), plain("Token refresh failed: 401")},
	},
	{
		name: "account-blocked", outcome: refused, cause: "account or region blocked",
		codes: codes{"OpenAI": "account_deactivated deactivated_workspace unsupported_country_region_territory", "Z.ai": "1110 1111 1112 1121"},
		phrases: []string{
			"account|organization|workspace|project ~ suspended|disabled|deactivated|banned|terminated|locked|inactive|not_active|frozen",
			"user is|was|has_been suspended|disabled|banned|blocked",
			"verify your account", "must be verified", "disabled|unavailable in_this|for|for_this|for_your account", "violation of term", "to|an appeal",
			"only allow|support ~ client", "version|client ~ no longer supported",
			"location|country|region|territory is_not_supported|not_supported", "unsupported country|countries|region",
			"账户|账号|用户 ~ 封禁|禁用|锁定|冻结|停用|违规|不存在", "实名认证",
			"ip ~ blocked|banned|not_allowed|not_authorized|blacklisted", "请勿|禁止 ~ 之外|以外", "仅限|仅支持|只支持|只允许 ~ 客户端|claude_code|codex",
			"invalid|unapproved|unrecognized claude_code|codex|client request",
		},
		unless:   append([]string{"temporarily"}, namesALimit...),
		examples: examples{reply(400, "This organization has been disabled.")},
	},
	{
		// A compaction on the same model sends the same history, and fails too. Another
		// model works, because OpenCode leaves out the reasoning of other models.
		name: "broken-history", outcome: badHistory, cause: "history rejected by the provider",
		phrases: []string{
			"tool_use|tool_call ~ without|must_be_followed|must_be_unique|not_have_response", "unexpected tool use id",
			"tool result ~ not_follow|corresponding|preceding", "no tool output|call found", "role tool must",
			"tool call id ~ not_found|invalid", "function call|response turn|part",
			"thinking|reasoning ~ cannot_be_modified|must_be_passed_back|is_missing",
			"invalid signature", "thought signature", "expected thinking",
			"encrypted content ~ not", "invalid encrypted content", "without its required", "item ~ not found",
			"role must alternate", "unexpected role", "previous response ~ not found",
			"system message must", "no user query found",
			"content|text|message ~ must_be_non_empty|must_not_be_empty|cannot_be_empty",
			"not belong to this connection",
			"no tool|function call ~ tool|function output|result|response", "orphan|orphaned|dangling tool|function",
		},
		examples: examples{reply(400, "`tool_use` ids were found without `tool_result` blocks")},
	},
	{
		// Every later request carries the same attachments.
		name: "rejected-attachments", outcome: badHistory, cause: "attachments rejected by the provider",
		given: not429,
		phrases: []string{
			"too many image|file|document|page", "image limit", "image|file|pdf ~ too_large|too_big", "image|pdf ? " + exceeded,
			"maximum|max number of image", "at most # image", "图片|文件 ~ 超过|超出|超限",
		},
		unless:   namesALimit,
		examples: examples{reply(400, "Too many images: the limit is 8")},
	},
	{
		// A limit on one request, which no wait lifts.
		name: "oversized-part", outcome: badRequest, cause: "invalid request",
		given: not429,
		phrases: []string{
			"too many tool|function", "tool|function limit", "maximum|max number of tool|function", exceeded + " max|maximum token",
			"工具|max_token|输入|token数 ~ 超过|超出|超限",
		},
		unless:   namesALimit,
		examples: examples{reply(400, "Too many tools: the limit is 128")},
	},
}
