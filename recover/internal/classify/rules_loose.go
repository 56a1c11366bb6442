package classify

import "slices"

// looseRules hold words that suggest a cause without stating it, and then the
// status alone. The words count mostly under a status that agrees with them.
var looseRules = []rule{
	{
		name: "payment-status", outcome: unpaid, cause: "billing or credit problem",
		given:    statusIs(400, 402, 403),
		phrases:  []string{funds + "|billing|payment|paid|wallet|subscription|subscribe|subscriber|upgrade|buy|purchase|余额|付费"},
		unless:   append([]string{"limit ~ billing period|cycle"}, blamesTheServer...),
		examples: examples{reply(402, "This model is for paid users")},
	},
	{
		name: "no-access", outcome: refused, cause: "access denied",
		given: mayBlameRequest,
		phrases: []string{
			"permission|seat|privilege|entitlement|license|licensed|entitled|eligible|allowlist|whitelist|whitelisted",
			"access ~ denied|restricted|disabled|blocked|forbidden|revoked|terminated", "denied access", "not_have|no access",
			"not authorized|enabled|activated|published", "turned off", "only available|be_used|accessible",
			"restricted to|from", "contact your|the administrator|admin", "opt in", "terms of service|use",
			"blocked|denied|disabled|restricted by|due_to ~ policy|administrator|admin|organization",
			"has not been used in project", "无权|权限|未开通|禁止访问|白名单|仅限",
			"user|id ~ suspended|banned", "verify your identity",
		},
		examples: examples{reply(403, "The caller does not have permission")},
	},
	{
		name: "invalid-request", outcome: badRequest, cause: "invalid request",
		given: mayBlameRequest,
		hints: []string{"provider.invalid-request", "provider.unsupported-operation"},
		phrases: []string{
			"invalid|malformed|illegal|unrecognized|improperly|incorrect|mismatch|duplicate|deprecated|incompatible|" + unsupported,
			"must|should|expected|required|require|missing|cannot_be|may_not|not_valid|not_a_valid|not_support|only_support",
			"not_match|not_accept|not_defined|not_implemented|out_of_range|at_most|at_least|is_empty|non_empty",
			"no such", "model ~ not_available $", "available ~ only $", "not_exist|not_available_for|not_available_on|not_available_in|not_available_with",
			"validation error|exception|failed", "bad request error", "failed precondition",
			"too many|long|large|short|big|small", exceeded + " ~ maximum|max|allowed|size",
			"unexpected token|character|value|content|item|message|end", "unknown name|variant|type|tool",
			"not|cannot|unable_to|failed_to|error parse|parsing|decode|deserialize|unmarshal|download",
			"不支持|仅支持|只支持|不允许|不存在|不合法|非法|无效|必须|不能|缺少|格式错误|超过|超出",
			"pick|choose|select another|a_different model",
		},
		test:     statusIs(413),
		unless:   append([]string{"^ method not allowed $"}, blamesTheServer...),
		examples: examples{reply(400, "The stop list must be shorter")},
	},
	{
		// Relays and local servers answer with a 5xx to whatever goes wrong, but no outage is put in these words.
		name: "misfiled-refusal", outcome: badRequest, cause: "invalid request",
		given: func(r *report) bool { return statusIs(500, 502, 503)(r) || brokeStream(r) },
		phrases: []string{
			"must|mandatory|not_implemented|is_required|are_required|not_valid|not_a_valid|不支持|仅支持|仅可|必须|非法",
			unsupported, "not support", "only support|supported|accept|be_used", "not match ~ pattern|schema", "type mismatch", "value error",
			"invalid|illegal|malformed request|url|value_for", "^ invalid ~ expected", "request is missing", "provider|route|handler ? not_found|found_on",
			"access|permission denied|is_denied", "not authorized",
			exceeded + "|greater_than|larger_than|more_than ~ maximum|max allowed|size|length|token|of",
		},
		unless:   []string{"temporarily|temporary", "response|stream must|is|was|body|from", "upstream|provider ? response|stream", "try_again|retry later|shortly|in|$", "稍后"},
		examples: examples{reply(500, "Links must use HTTPS")},
	},
	{
		// A 400 that names a part of the request is a complaint about it.
		name: "rejected-part", outcome: badRequest, cause: "invalid request",
		given: statusIs(400, 422),
		phrases: []string{
			setting, parameter,
			"schema|enum|tool|role|assistant|system_prompt|system_message|instruction|thinking|reasoning|signature|grammar",
			"image|pdf|audio|video|media_type|mime|base64|attachment|beta|header|json|function_declaration|function_name|function_call",
			"provider|route|project|organization ~ not found", "message|content|input #", "# token", "参数|字段|图片|工具",
		},
		unless:   blamesTheServer,
		examples: examples{reply(400, "The text at messages.3 is blank")},
	},
	{
		name: "some-limit", outcome: limited, cause: "provider limit",
		given:    notServerStatus,
		phrases:  []string{"limit ~ " + spent, spent + " ~ limit", "quota", "account ~ exhausted"},
		unless:   []string{"connection|retry|buffer|time|duration limit"}, // a new connection does not share these
		examples: examples{reply(402, "You have reached the limit.")},
	},
	{
		// A 403 that names what the user has or asked for is the provider's own refusal, not a proxy's.
		name: "account-refused", outcome: refused, cause: "access denied",
		given: statusIs(403),
		phrases: []string{
			"account|organization|workspace|project|team|group|key|plan|tier|model|region|country|your_resource|enterprise|disabled",
			"账户|账号|用户|分组|令牌|套餐|模型|地区",
		},
		test:     func(r *report) bool { return r.values["model"] != "" }, // OpenCode Zen's body holds nothing else
		unless:   hintsAtAMishap,
		examples: examples{reply(403, "Your team is outside the preview")},
	},
	{
		// Refusals come in endless wordings, passing trouble in few.
		name: "stated-refusal", outcome: unrecognised, cause: "provider error {status}",
		given: statusIs(400, 403, 422),
		test:  givesAReason,
		unless: slices.Concat(hintsAtAMishap, []string{
			"gateway|proxy|upstream|backend|server|worker|network|connection|internal|unavailable|unexpected|unknown_error|occurred|timeout|transient|temporary",
			"engine|system|generation|down|offline|dead|busy|loading|healthy|issue|problem|trouble|difficulties",
			"unable_to|could_not|cannot process|complete|finish|serve", "上游|网关|暂时|未知|超时|出错",
		}),
		examples: examples{reply(403, "This repository is confidential")},
	},
	{
		name: "told-not-to-retry", outcome: unrecognised, cause: "provider error {status}",
		given:    hasTransientStatus,
		test:     shouldRetry("false"),
		unless:   blamesTheServer,
		examples: examples{withHeader(reply(400, "cannot serve this"), "x-should-retry", "false")},
	},
	{
		name: "transient-status", outcome: outage, cause: "provider error {status}",
		test:     func(r *report) bool { return hasTransientStatus(r) || hasStatus(r) && shouldRetry("true")(r) },
		examples: examples{reply(502, "Bad Gateway"), withHeader(reply(424, "not now"), "x-should-retry", "true")},
	},
	{
		name: "service-error", outcome: outage, cause: "provider error",
		given: mayBeOutage,
		hints: []string{"provider.internal"},
		codes: codes{"Z.ai": "1234", "MiniMax": "1000"},
		phrases: slices.Concat(blamesTheServer, []string{
			"server|provider error", "failed dependency", "^ api_error|internal|unavailable $", "provider returned error",
			"upstream ~ failed|unavailable|error", "provider|model|endpoint unavailable|is_unavailable",
			"no healthy|available provider", "error occurred while processing",
			"while retrying", "please try_again|retry $", "try your request again", "^ ? request failed $|after", "timeout|timed_out|超时",
			"^ stream|streaming|generation ? failed $|halfway", "down for maintenance", "worker|runner ~ exited|terminated", "failed on all ? endpoint",
		}),
		examples: examples{plain(`{"type":"api_error","message":"Internal server error"}`)},
	},
	{
		name: "other-status", outcome: unrecognised, cause: "provider error {status}",
		test:     hasStatus,
		examples: examples{reply(404, "Not Found (request id: 7a500b)")},
	},
	{
		// OpenCode 1 retries any error with "500" or the like in its text, and its wait does not tell the status.
		name: "retried-refusal", outcome: badRequest, cause: "invalid request",
		given: func(r *report) bool { return r.class == retryWaitClass },
		phrases: []string{
			"invalid|malformed|unrecognized|missing request|value|type|input|argument|parameter|field|message|schema",
			"unsupported|not_supported|must|is_required|not_found|not_allowed|bad_request",
		},
		examples: examples{FromRetryWait("Invalid value for 'messages[3].role' (request id req_a500b)")},
	},
	{
		// This holds only while OpenCode 1 waits. If the turn then fails, the whole error is judged.
		name: "opencode-retried", outcome: outage, cause: "provider error",
		hints:    []string{retryWaitClass},
		examples: examples{FromRetryWait("hmm")},
	},
}
