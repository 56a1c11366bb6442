package classify

// The wording of failures that will happen again, plain enough to hold under
// any status. See phrase.go for the notation.

const (
	exceeded    = "exceed|exceeded|exceeding"
	funds       = "balance|credit|fund"
	unsupported = "unsupported|not_supported|not_allowed|not_permitted"
	parameter   = "parameter|param|argument|field|property|properties"
	credential  = "api_key|apikey|access_key|credential|access_token|refresh_token|auth_token|bearer_token|oauth_token|" +
		"security_token|api_token|authentication_token|session_token|subscription_key|jwt|authorization_header"
	setting = "max_token|max_completion_token|max_output_token|max_new_token|budget_token|thinking_budget|thinking_level|" +
		"temperature|top_p|top_k|reasoning_effort|tool_choice|response_format|cache_control"
)

// namedLimitPhrases say outright that a limit was hit. The rest of such a
// message is advice (log in with another account, see the terms, add credit,
// shorten the prompt), not its cause. The bare type rate_limit_error is not
// among them: providers put it on every 429.
var namedLimitPhrases = []string{
	"rate limited", "too many requests ~ limit", "due to too many requests", "rate|usage limit exceeded|reached|hit|for|of|in|that|$",
	spent + " ~ rate|usage limit", "quota|limit reset|will_reset", "request|token per " + period, "tpm|rpm|tpd|rpd",
	"concurrency|concurrent", "频率|频繁|并发|限流|速率",
	"per|this minute|hour", "cooling down", "sending too many request", "request are limited to", "每分钟|每小时",
}

var storageFaultPhrases = []string{
	"constraint failed|violation",
	"disk|database is full", "disk full", "no space left", "disk image is malformed", "not a database",
	"readonly|read_only database", "no such table|column",
	"sqlite full|corrupt|constraint|readonly|toobig",
}

var modelOutputPhrases = []string{
	"call|called unavailable|unknown|nonexistent tool", "no such tool",
	"invalid input|argument for tool", "invalid tool input|argument", "tool call validation failed",
	"failed to call a function", "malformed function|tool call", "model produced invalid",
	"error|failed parsing|to_parse tool call", "tool execution aborted|failed",
	"no output|content|object generated",
	"failed to parse input at", "xml syntax error",
}

var certificatePhrases = []string{"x509|certificate|cert|证书", "unable to verify leaf"}

var tlsPhrases = []string{"tls|ssl|openssl|sslv3|tlsv1"}

// incidentalTLSPhrases occur in any connection error from Python's aiohttp or Node.
var incidentalTLSPhrases = []string{"ssl default|true|false|none", "at tls socket"}

var contentFilterPhrases = []string{
	"content filter|filtered|filtering|policy|moderation|management_policy|safety|exists_risk|blocked|was_blocked|security_warning",
	"inappropriate|sensitive|unsafe|harmful|prohibited content|word|information",
	"violate|violating|violated|violation ~ usage_policy|usage_policies|guideline",
	"flagged by|for|as", "was|been flagged", "requires moderation", "considered high risk",
	"safety system|filter|reason|check|policy|classifier", "blocked|intervened ~ safety|guardrail|recitation",
	"new sensitive", "prompt blocked|was_blocked", "data inspection failed", "machine outputted is blocked",
	"敏感|违禁|不安全|不合规|内容审核|内容安全|安全审核", "内容 ~ 违规",
	"blocked|refused|rejected ~ usage_policy|usage_policies", "was filtered", "responsible ai", "violative", "risk control", "风控",
}

var billingPhrases = []string{
	"insufficient|not_enough|no_enough|out_of|negative " + funds,
	"insufficient|not_enough account|wallet|available|user|prepaid|usd|ai|api " + funds,
	funds + " ~ too_low|insufficient|depleted|exhausted|not_enough|used_up|run_out|is_negative|is_zero|is_empty|is_low",
	"no " + funds + " left|remaining|available|$", "not have any|enough|sufficient " + funds,
	"require more credit", "credit is|are required", "can only afford", "used all available credit", "positive ~ balance",
	"depleted|exhausted ~ credit", "extra usage is required", "out of extra usage", "draw from ~ extra usage",
	"no|valid|missing payment method|instrument", "payment ~ failed|overdue|declined|past_due",
	"unpaid|overdue|arrear|in_good_standing", "outstanding invoice|balance|payment",
	"billing ~ not_enabled|disabled|not_active|inactive|to_be_enabled|delinquent", "billing hard limit|issue|problem",
	"spending|spend|budget|credit limit|cap", "budget has_been|is exceeded", "budget exceeded|exhausted", exceeded + "|over|crossed budget",
	"key limit exceeded", "create a key with a higher",
	"subscription|plan|package|trial|membership|promotion ~ expired|inactive|ended|lapsed|not_active",
	"no active|valid ~ subscription|plan", "not have a|an active|valid ~ subscription|plan",
	"require|need a|an ~ subscription|paid_plan|paid_account", "to use codex ~ upgrade", "verify your membership",
	"require|valid|verify ~ credit_card", "credit card ~ required|declined|on_file", "free tier of the model has been exhausted",
	"余额|积分|点数 不足|已用尽|已用完|为负|耗尽", "欠费|预扣费|无可用资源包",
	"用户|令牌|账户|账号 ~ 额度不足|额度已用尽", "套餐|订阅|会员 ~ 到期|过期|失效",
	"balance is|of 0|zero|negative", "usage limit is set to 0", "free tier|period|access ~ ended|expired|discontinued",
	"额度 ~ 请充值",
	"user|token quota is not enough", "订阅 ~ 额度不足", "trial is over", "upgrade ~ to_use|to_access ~ model",
	"low credit|balance", "not included in your plan|subscription",
	"未订购|未订阅|未购买",
}

// passingQuotaPhrases show that an allowance comes back by itself. Alibaba
// sends its rate limit with the code and the words of OpenAI's empty account.
var passingQuotaPhrases = []string{
	"retry|again|reset|refresh in|after #|about|approximately", "will reset|refresh|be_reset|be_refreshed", "重置",
	"for detail see https://help.aliyun.com|https://www.alibabacloud.com", "allocated quota exceeded",
	"in flight request|budget",
	"reset|renew|refresh at|tomorrow|daily|weekly", "wait ~ to_reset|to_renew", "明日|明天|次日",
	"hourly|hour|daily|weekly credit|spend|spending|budget",
	"key limit exceeded hourly|daily|weekly",
}

// emptyQuotaPhrases are OpenAI's words for an empty account.
var emptyQuotaPhrases = []string{"check your plan and billing details", "exceeded your current quota"}

// googleQuotaPhrases mark the same words as Google's, for whom they are a rate limit.
var googleQuotaPhrases = []string{"resource exhausted", "https://ai.google.dev", "quota exceeded for metric", "https://cloud.google.com"}

var contextSizePhrases = []string{
	"context length|window|size|limit|overflow", "maximum|max prompt|input|context|model|sequence length|token|len",
	"prompt|input|message|request|payload|entity|body|conversation|content|context|history ~ too_long|too_large|too_big",
	"prompt|input|message token|length|size|character ~ " + exceeded, exceeded + " model|max_message token",
	exceeded + " ~ model_limit|model_maximum|model_max|input_limit|token_per_request", "token per request",
	"range of input length", "reduce the length", "too many input|total token|text", "too much media", "^ token limit exceeded $",
	"longer than ~ length", "input token limit is", "n ctx|keep", "max bytes to request body",
	"上下文|输入|提示词|请求体|prompt ~ 超长|过长|太长|过大", "上下文|输入长度 ~ 超过|超出|超限", "超过|超出 ~ 上下文|最大长度",
	"token count ~ " + exceeded + " ~ model|maximum", "prompt|input|message has|have|contain # token",
}

var missingModelPhrases = []string{
	"model|deployment ~ not_found|not_exist|not_be_found|decommissioned|retired|end_of_life|been_removed|discontinued|been_deprecated",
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
	"not|no_longer available in your region|country", "on demand throughput", "model use case details",
	"failed_to|unable_to|error load|loading model|the_model", "no model loaded", "require more system memory",
	"模型 ~ 不存在|已下线|未开通|未找到|已停用|未配置", "不支持|无权访问|无权使用|未开通|找不到 模型|该模型|此模型|的模型|所选模型",
	"not|cannot|unable_to find ~ model", "unknown|no provider for model", "model ~ not_configured|sunset|not_a_chat_model",
	"is no longer available", "unavailable for free",
	"failed to initialize the context|model", "model ~ too_large|too_big ~ memory|vram",
	"不支持 ~ 请求的模型",
}

// passingOutagePhrases show that a model is away for now, not missing.
var passingOutagePhrases = []string{
	"temporarily|overloaded|at_capacity|right_now|high_demand", "try again later|shortly", "please retry $",
	"no available channel", "稍后|无可用渠道",
}

var authPhrases = []string{
	credential + " ~ invalid|not_valid|expired|revoked|missing|not_found|incorrect|required|disabled|leaked|not_set|" +
		"invalidated|malformed|badly_formatted|suspended|only_authorized|not_supported|blocked|inactive",
	"invalid|incorrect|missing|expired|no|bad|wrong|revoked " + credential,
	"invalid|missing|no x|aws|valid|or_expired|or_missing " + credential,
	"not|cannot|failed_to|unable_to refresh|load|resolve ~ token|credential",
	"token refresh|exchange failed", "token is|has|has_been expired|revoked|invalidated", "token expired", "sso session",
	"authentication|authorization|auth failed|fail|error|required|failure", "invalid|missing authentication|authorization",
	"signature ~ expired|we_calculated",
	"unauthorized|unauthenticated|reauthenticate|re_authenticate|not_logged_in|not_authenticated|invalid_grant",
	"please log_in|login|sign_in", "log_in|login|sign_in|signing_in again", "opencode auth login",
	"令牌|密钥|key|token ~ 无效|过期|不正确|禁用", "无效的 令牌|密钥|api|token", "密钥错误", "认证|鉴权|身份验证 失败", "未登录|未授权",
	"^ invalid token", "session has|is expired", "key is|was|has_been deleted|revoked|disabled",
}

var blockedAccountPhrases = []string{
	"account|organization|workspace|project ~ suspended|disabled|deactivated|banned|terminated|locked|inactive|not_active|frozen",
	"user is|was|has_been suspended|disabled|banned|blocked",
	"verify your account", "must be verified", "disabled in this account", "violation of term",
	"only allow|support ~ client", "version ~ no longer supported",
	"location|country|region|territory is_not_supported|not_supported", "unsupported country|countries|region",
	"账户|账号|用户 ~ 封禁|禁用|锁定|冻结|停用|违规|不存在", "实名认证",
	"ip ~ blocked|banned|not_allowed|not_authorized|blacklisted", "请勿|禁止 ~ 之外|以外", "仅限|仅支持|只支持|只允许 ~ 客户端|claude_code|codex",
	"invalid|unapproved|unrecognized claude_code|codex|client request",
}

var brokenHistoryPhrases = []string{
	"tool_use|tool_call ~ without|must_be_followed|must_be_unique|not_have_response", "unexpected tool use id",
	"tool result ~ not_follow|corresponding|preceding", "no tool output|call found", "role tool must",
	"tool call id ~ not_found|invalid", "function call|response turn|part",
	"thinking|reasoning ~ cannot_be_modified|must_be_passed_back|is_missing",
	"invalid signature", "thought signature", "expected thinking",
	"encrypted content ~ not", "invalid encrypted content", "without its required", "item ~ not found",
	"role must alternate", "unexpected role", "assistant message at the end", "previous response ~ not found",
	"assistant ~ prefill", "system message must", "no user query found",
	"content|text|message ~ must_be_non_empty|must_not_be_empty|cannot_be_empty",
	"not belong to this connection",
	"no tool|function call ~ tool|function output|result|response", "orphan|orphaned|dangling tool|function",
}

// oversizedPartPhrases name a limit on one request, which no wait lifts.
var oversizedPartPhrases = []string{
	"too many image|tool|function|file|document|page", "image|tool|function limit", "image|file|pdf ~ too_large|too_big",
	"maximum|max number of image|tool|function", exceeded + " max|maximum token",
	"图片|工具|文件|max_token|输入|token数 ~ 超过|超出|超限",
}

var badParameterPhrases = []string{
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
	"cannot|could_not|unable_to process ~ image", "required for image",
}
