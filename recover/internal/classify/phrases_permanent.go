package classify

// The wording of failures that will happen again. See phrase.go for the notation.

const (
	exceeded    = "exceed|exceeded|exceeding"
	credential  = "api_key|apikey|access_key|credential|access_token|refresh_token|auth_token|bearer_token|oauth_token|security_token|api_token|authentication_token|subscription_key|jwt|authorization_header"
	funds       = "balance|credit|fund"
	unsupported = "unsupported|not_supported|not_allowed|not_permitted"
	parameter   = "parameter|param|argument|field|property|properties"
)

var storageFaultPhrases = []string{
	"constraint failed|violation", "disk|database is full", "disk full", "no space left", "disk image is malformed",
	"readonly|read_only database", "no such table|column", "syntax error", "not a database",
	"sqlite full|corrupt|constraint|readonly|toobig",
}

var modelOutputPhrases = []string{
	"call|called unavailable|unknown|nonexistent tool", "invalid input|argument for tool", "no such tool",
	"invalid tool input|argument", "tool call validation failed", "failed to call a function",
	"malformed function|tool call", "error|failed parsing|to_parse tool call", "model produced invalid",
	"no output|content|object generated", "tool execution aborted|failed",
}

var tlsPhrases = []string{"tls|ssl|x509|certificate|cert|openssl|sslv3|tlsv1|证书", "unable to verify leaf"}

var contentFilterPhrases = []string{
	"content filter|filtered|filtering|policy|moderation|management_policy|safety|exists_risk|blocked|security",
	"inappropriate|sensitive|unsafe|harmful|prohibited content|word|information",
	"violate|violating|violated|violation ~ policy|policies|guideline|terms",
	"flagged by|for|as", "was flagged", "safety system|filter|reason|check|policy", "considered high risk",
	"blocked ~ safety|guardrail|recitation", "input|output new sensitive",
	"敏感|违规|违禁|不安全|内容审核|内容安全|安全审核|不合规",
}

var billingPhrases = []string{
	"insufficient|not_enough|no_enough|out_of|negative " + funds,
	"insufficient|not_enough account|wallet|available|user|prepaid|usd|ai " + funds,
	funds + " ~ too_low|insufficient|depleted|exhausted|not_enough|used_up|run_out",
	"no " + funds + " left|remaining|available|$", "not have any|enough|sufficient " + funds,
	"require|add|purchase|buy more|additional credit", "can only afford", "used all available credit",
	"no|add|valid|missing payment|a_payment method", "payment ~ failed|overdue|declined|past_due", "unpaid|overdue|arrear",
	"billing ~ not_enabled|disabled|not_active|inactive|to_be_enabled", "enable billing", "billing hard limit",
	"spending|spend|budget|credit limit|cap", "budget ~ " + exceeded, exceeded + " budget", "positive balance",
	"subscription|plan|package|trial|membership ~ expired|inactive|ended|lapsed|not_active",
	"no active|valid subscription|plan", "require ~ subscription", "to use codex ~ upgrade",
	"recharge|top_up|topup", "in good standing", "insufficient quota", "key limit exceeded total",
	"check your plan and billing details",
	"欠费|充值|余额 不足|$|已用尽|已用完|为负", "欠费|充值|续费|续订", "用户|令牌|账户|账号 ~ 额度不足|额度已用尽", "预扣费", "套餐|订阅 ~ 到期|过期|失效",
}

// passingQuotaPhrases show that talk of money is only the sales pitch on a
// limit that will reset. Google and Alibaba word their rate limits as OpenAI
// words an empty account.
var passingQuotaPhrases = []string{
	"retry|again|reset|refresh in|after #|about|approximately", "will reset|refresh|be_reset|be_refreshed", "reset at|on",
	"per minute|min|hour|day", "hourly|daily|weekly ~ limit|quota|allowance",
	"^ resource exhausted $", "https://ai.google.dev", "https://help.aliyun.com|https://www.alibabacloud.com", "allocated quota exceeded",
	"free usage exceeded", "rate limit exceeded|reached for|please", "重置",
}

var contextSizePhrases = []string{
	"context length|window|size|limit|overflow", "maximum|max prompt|input|context length|token",
	"prompt|input|message|request|payload|entity|body|conversation|content|context|history ~ too_long|too_large|too_big",
	"prompt|input|message token|length|size ~ " + exceeded, exceeded + " model|max_message token", "range of input length",
	"reduce the length", "too many input|total token|text", "too much media", "longer than ~ length",
	"上下文|输入|提示词|请求体|prompt ~ 超长|过长|太长|过大", "上下文|输入长度 ~ 超过|超出|超限", "超过|超出 ~ 上下文|最大长度",
}

var missingModelPhrases = []string{
	"model|deployment ~ not_found|not_exist|not_a_valid_model|decommissioned|deprecated|retired|no_longer|end_of_life|been_removed|discontinued",
	"model is|was not_supported|not_available|not_enabled|disabled|not_allowed|not_accessible|unsupported",
	"model not_supported|not_available|not_enabled|disabled|not_allowed",
	"model ~ not_supported|not_available|not_accessible|not_enabled|not_included ~ plan|account|region|country|tier|endpoint|integrator|subscription|format",
	"unknown|invalid|unsupported|no_such|unavailable model", "not a valid model", "model identifier|id|name is invalid",
	"no endpoint found|available", "no allowed provider", "not have|include access to ~ model", "no access to ~ model",
	"not|no_longer available in your region|country", "on demand throughput", "not support ~ this model",
	"模型 ~ 不存在|已下线|未开通|未找到|已停用", "不支持|无权访问|无权使用|未开通|找不到 模型|该模型|此模型|的模型",
}

// passingOutagePhrases show that a model is away for now, not missing.
var passingOutagePhrases = []string{"temporarily|overloaded|at_capacity|right_now|high_demand", "try again later|shortly", "稍后|无可用渠道", "no available channel"}

var authPhrases = []string{
	credential + " ~ invalid|not_valid|expired|revoked|missing|not_found|incorrect|required|disabled|leaked|not_set|invalidated|malformed|badly_formatted|suspended|only_authorized",
	"invalid|incorrect|missing|expired|no|bad|wrong|revoked " + credential, "invalid|missing|no x|aws|valid|or_expired|or_missing " + credential,
	"not|cannot|failed_to|unable_to refresh|load|resolve ~ token|credential", "token refresh|exchange failed", "token is|has|has_been expired|revoked|invalidated", "token expired",
	"authentication|authorization|auth failed|fail|error|required|failure", "invalid|missing authentication|authorization",
	"unauthorized|unauthenticated|reauthenticate|re_authenticate|not_logged_in|not_authenticated|invalid_grant", "please log_in|login|sign_in", "log_in|login|sign_in again",
	"account|organization|workspace|project ~ suspended|disabled|deactivated|banned|terminated", "verify your account", "must be verified",
	"location|country|region|territory is_not_supported|not_supported", "unsupported country",
	"令牌|密钥|key|token ~ 无效|过期|错误|不正确|禁用", "无效的 令牌|密钥|api|token", "认证|鉴权|身份验证 失败", "未登录|未授权|封禁",
}

var brokenHistoryPhrases = []string{
	"tool_use|tool_call ~ without|must_be_followed|must_be_unique|not_have_response", "unexpected tool use id", "tool result ~ not_follow|corresponding|preceding",
	"no tool output|call found", "role tool must", "tool call id ~ not_found|invalid",
	"thinking|reasoning ~ invalid_signature|cannot_be_modified|must_be_passed_back|is_missing", "invalid signature", "thought signature", "expected thinking",
	"encrypted content ~ not", "invalid encrypted content", "without its required", "item ~ not found",
	"role must alternate", "function call|response turn", "assistant ~ prefill", "content|text|message ~ must_be_non_empty|must_not_be_empty|cannot_be_empty",
}

// badParameterPhrases name a fault in the request so plainly that they hold under a 500.
var badParameterPhrases = []string{
	"max_token|max_completion_token|max_output_token|budget_token|temperature|top_p|top_k|reasoning_effort|tool_choice|response_format ~ " +
		exceeded + "|must|invalid|range|too_large|should|cannot|greater|less|deprecated|" + unsupported,
	"unsupported|unknown|unrecognized|invalid|unexpected|illegal|missing_required|unrecognized_request|unexpected_keyword " + parameter,
	"extra input are not permitted", "invalid schema|json_schema|json_payload|tool_schema", "field required",
	"not support ~ tool|image|vision|function|thinking|reasoning|parameter|multimodal", "image ~ " + unsupported,
	"failed to deserialize the json body", "jinja|chat_template|prompt_template",
	"参数 ~ 错误|有误|非法|无效|不合法|不正确", "非法|无效|不支持的 参数",
}

var noAccessPhrases = []string{
	"permission denied|error", "access denied", "not have|having permission|access", "no|insufficient|missing permission|access|scope",
	"not authorized|entitled|licensed|eligible", "only available for|to|on", "terms of service", "无权|没有权限|权限不足",
}

var invalidRequestPhrases = []string{
	"invalid|malformed|illegal|unrecognized|improperly|incorrect|mismatch|duplicate|deprecated|" + unsupported,
	"must|should|expected|required|require|missing|cannot_be|not_valid|not_support|only_support|not_match|not_accept|out_of_range|at_most|at_least",
	"validation error|exception|failed", "bad request error", "failed precondition", "schema",
	"too many|long|large|short|big|small", exceeded + " ~ maximum|max|allowed|size", "unexpected role|token|character|value|content|item|message",
	"not|cannot|unable_to|failed_to parse|decode|deserialize|unmarshal|process_image|download", "is empty", "unknown name|variant|type|tool",
	"不支持|不合法|非法|无效|必须|不能为空|缺少|格式错误",
}
