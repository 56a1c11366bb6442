package classify

// Words that suggest a cause without stating it. They count only after every
// plainer rule has passed, and mostly under a status that agrees with them.
// See phrase.go for the notation.

// salesPitchPhrases ask for money, which limits also do.
var salesPitchPhrases = []string{
	"add|purchase|buy credit|more_credit|additional_credit|fund", "add a payment method", "payment required|is_required",
	"recharge|top_up|topup|enable_billing", "insufficient quota", "充值|续费|续订",
}

var moneyPhrases = []string{funds + "|billing|payment|paid|wallet|subscription|subscribe|subscriber|upgrade|buy|purchase|余额|付费"}

var noAccessPhrases = []string{
	"permission|seat|privilege|entitlement|license|licensed|entitled|eligible|allowlist|whitelist|whitelisted",
	"access ~ denied|restricted|disabled|blocked|forbidden|revoked|terminated", "denied access", "not_have|no access",
	"not authorized|enabled|activated|published", "turned off", "only available|be_used|accessible",
	"restricted to|from", "contact your|the administrator|admin", "opt in", "terms of service|use",
	"blocked|denied|disabled|restricted by|due_to ~ policy|administrator|admin|organization",
	"has not been used in project", "无权|权限|未开通|禁止访问|白名单|仅限",
	"user|account|id ~ suspended|banned", "verify your identity",
}

var invalidRequestPhrases = []string{
	"invalid|malformed|illegal|unrecognized|improperly|incorrect|mismatch|duplicate|deprecated|incompatible|" + unsupported,
	"must|should|expected|required|require|missing|cannot_be|may_not|not_valid|not_a_valid|not_support|only_support",
	"not_match|not_accept|not_defined|not_implemented|out_of_range|at_most|at_least|is_empty|non_empty",
	"no such", "model ~ not_available $", "available ~ only $", "not_exist|not_available_for|not_available_on|not_available_in|not_available_with",
	"validation error|exception|failed", "bad request error", "failed precondition",
	"too many|long|large|short|big|small", exceeded + " ~ maximum|max|allowed|size",
	"unexpected role|token|character|value|content|item|message|end", "unknown name|variant|type|tool",
	"not|cannot|unable_to|failed_to|error parse|parsing|decode|deserialize|unmarshal|download",
	"不支持|仅支持|只支持|不允许|不存在|不合法|非法|无效|必须|不能|缺少|格式错误|超过|超出",
	"pick|choose|select another|a_different model",
}

// requestPartPhrases name a part of the request. A 400 that does so is a complaint about it.
var requestPartPhrases = []string{
	setting, parameter,
	"schema|enum|tool|role|assistant|system_prompt|system_message|instruction|thinking|reasoning|signature|grammar",
	"image|pdf|audio|video|media_type|mime|base64|attachment|beta|header|json|function_declaration|function_name|function_call",
	"provider|deployment|route|project|organization ~ not found", "message|content|input #", "# token", "参数|字段|图片|工具",
}

// accountPartPhrases name what the user has or asked for. A 403 that does so is
// the provider's own refusal, not a proxy's.
var accountPartPhrases = []string{
	"account|organization|workspace|project|team|group|key|plan|tier|model|region|country|your_resource|enterprise",
	"账户|账号|用户|分组|令牌|套餐|模型|地区",
}

// mishapPhrases say that something went wrong or will pass, not that it was refused.
var mishapPhrases = []string{"failed|failure|retry|try_again|right_now|maintenance", "失败|异常|稍后|重试|冷却|维护"}

// someLimitPhrases name a limit without saying which.
var someLimitPhrases = []string{"limit ~ " + spent, spent + " ~ limit", "quota", "account ~ exhausted"}

// plumbingLimitPhrases name limits of the connection, which a new one does not share.
var plumbingLimitPhrases = []string{"connection|retry|buffer|time|duration limit"}

// serverFaultPhrases say that the provider is at fault, even beside a type that blames the request.
var serverFaultPhrases = []string{
	"service|temporarily|currently|endpoint_is|model_is unavailable", "bad gateway", "cuda error", "degraded|crashed|unloaded|reloaded",
	"internal error|server|service|failure", "server had|encountered an error", "something went wrong",
	"temporary|transient error|problem|issue|failure", "upstream|backend unavailable|is_unavailable",
	"invalid|malformed|unexpected response from|$", "not available right_now|at_the_moment", "upstream returned|sent|response|stream",
	"try|retry again_later|later|again_shortly|shortly|again_in|your_request",
	"稍后重试|稍后再试|内部错误|服务异常|系统异常|服务不可用|暂时不可用",
}

// servicePhrases are the further service messages that count without a status.
var servicePhrases = []string{
	"server|upstream|provider error", "^ api_error|internal|unavailable $", "provider returned error",
	"upstream ~ failed|unavailable|error", "provider|model|endpoint unavailable|is_unavailable",
	"no healthy|available upstream|channel|provider|backend|worker", "error occurred while processing",
	"model stream error|timeout", "model not ready", "finish reason ~ error", "streaming response failed", "timeout|timed_out|超时|无可用渠道",
}

// breakdownPhrases say no more than that something failed.
var breakdownPhrases = []string{
	"error|failed|failure|exception|unable|unavailable|unexpected|unexpectedly|interrupted|retry|try_again",
	"eof|dead|died|maintenance|shutting_down|restarting", "失败|错误|异常|重试|维护|开小差",
}

// deliberateEndPhrases show that a stream was refused, ended on purpose or empty.
var deliberateEndPhrases = []string{
	"not_found|forbidden|denied|refusal|refused|rejected|blocked|policy|canceled|cancelled|aborted|empty|bad_request",
	parameter, "拒绝|取消|参数",
}
