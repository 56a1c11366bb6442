package classify

import "slices"

// table holds the rules in order. Classes are tried first, then codes, each
// through the whole table; then the first rule whose phrases or test apply
// decides. Types that providers put on anything (invalid_request_error,
// rate_limit_error, api_error) are phrases, not codes, so that a clearer
// sentence in an earlier rule wins. Numeric codes are Z.ai's and MiniMax's,
// without those on which the two disagree.
var table = []rule{
	// OpenCode's own store. These come first because a failed query quotes the conversation.
	{
		name: "database-fault", outcome: permanent, cause: "database error",
		given: isDatabaseFailure, phrases: storageFaultPhrases,
	},
	{
		name: "database-busy", outcome: transient, cause: "database busy",
		test: isDatabaseFailure,
	},

	// Failures that will happen again, and say so plainly.
	{
		name: "model-output", outcome: permanent, cause: "unusable model output",
		classes: []string{"MessageOutputLengthError", "StructuredOutputError"},
		codes:   []string{"tool_use_failed", "output_parse_failed", "json_validate_failed", "MALFORMED_FUNCTION_CALL"},
		phrases: modelOutputPhrases,
	},
	{
		name: "certificate", outcome: permanent, cause: "certificate error",
		phrases: certificatePhrases,
	},
	{
		name: "tls", outcome: permanent, cause: "TLS error",
		phrases: tlsPhrases, unless: incidentalTLSPhrases,
	},
	{
		name: "proxy-page", outcome: transient, cause: "blocked by a proxy",
		test: isProxyPage, unless: []string{"rate limit|limited"},
	},
	{
		name: "gatekeeper-down", outcome: transient, cause: "provider outage",
		given: fromProvider, phrases: gatekeeperPhrases,
	},
	{
		name: "over-whole-limit", outcome: permanent, cause: "request larger than the rate limit",
		phrases: []string{"request too large ~ tpm|itpm|per_min|per_minute"},
		test:    exceedsWholeLimit,
	},
	{
		name: "content-filter", outcome: permanent, cause: "content filter",
		classes: []string{"ContentFilterError"},
		codes: []string{
			"content_filter", "content_policy_violation", "ResponsibleAIPolicyViolation", "data_inspection_failed",
			"invalid_prompt", "cyber_policy", "bio_policy", "misalignment_policy_violation", "off_topic", "prompt_blocked",
			"PROHIBITED_CONTENT", "sensitive_words_detected", "1301", "1026", "1027",
		},
		phrases: contentFilterPhrases,
	},
	{
		name: "billing", outcome: permanentForModel, cause: "billing or credit problem",
		codes: []string{
			"insufficient_quota", "insufficient_user_quota", "insufficient_balance", "billing_error",
			"billing_hard_limit_reached", "billing_not_active", "exceeded_current_quota_error", "usage_not_included",
			"budget_exceeded", "pre_consume_token_quota_failed", "CreditsError", "MonthlyLimitError", "UserLimitError",
			"Arrearage", "AccountOverdueError", "AllocationQuota.FreeTierOnly", "SetLimitExceeded", "1008", "1113", "1309",
			"credit_balance_exhausted", "organization_usage_limit_exceeded", "organization_spend_limit_exceeded",
			"project_spend_limit_exceeded", "enforced_spend_limit_reached", "weight_exceeds_budget", "overage_limit_reached",
		},
		phrases: billingPhrases, unless: passingQuotaPhrases,
	},
	{
		name: "empty-quota", outcome: permanentForModel, cause: "billing or credit problem",
		phrases: emptyQuotaPhrases, unless: slices.Concat(passingQuotaPhrases, googleQuotaPhrases),
	},
	{
		name: "context-size", outcome: permanent, cause: "context too large",
		classes: []string{"ContextOverflowError"},
		codes: []string{
			"context_length_exceeded", "model_max_prompt_tokens_exceeded", "request_too_large",
			"exceed_context_size_error", "string_above_max_length", "string_too_long", "prompt_tokens_too_large", "1261",
		},
		phrases: contextSizePhrases, unless: append([]string{tookTooLong}, namedLimitPhrases...),
	},
	{
		name: "missing-model", outcome: permanentForModel, cause: "model not available",
		classes: []string{"ProviderModelNotFoundError"},
		codes: []string{
			"model_not_found", "model_not_supported", "model_decommissioned", "unknown_model", "invalid_model",
			"DeploymentNotFound", "ModelError", "RegionError", "ModelNotOpen", "model_price_error", "OperationNotSupported",
			"unsupported_api_for_model", "1211", "1311", "2061",
		},
		phrases: missingModelPhrases, unless: slices.Concat(passingOutagePhrases, namedLimitPhrases),
	},
	{
		name: "auth", outcome: permanent, cause: "bad API key or login",
		classes: []string{"ProviderAuthError"},
		codes: []string{
			"invalid_api_key", "API_KEY_INVALID", "invalid_grant", "token_expired", "UNAUTHENTICATED", "AuthError",
			"ExpiredTokenException", "UnrecognizedClientException", "2049",
		},
		phrases: authPhrases, unless: append([]string{"temporarily unavailable"}, namedLimitPhrases...),
	},
	{
		name: "account-blocked", outcome: permanent, cause: "account or region blocked",
		codes:   []string{"account_deactivated", "deactivated_workspace", "unsupported_country_region_territory", "1110", "1111", "1112", "1121"},
		phrases: blockedAccountPhrases, unless: append([]string{"temporarily"}, namedLimitPhrases...),
	},
	{
		name: "broken-history", outcome: permanent, cause: "history rejected by the provider",
		phrases: brokenHistoryPhrases,
	},
	{
		name: "oversized-part", outcome: permanent, cause: "invalid request",
		given: not429, phrases: oversizedPartPhrases, unless: namedLimitPhrases,
	},

	// Servers borrow the words of limits ("resource exhausted") for their own load.
	{
		name: "no-capacity", outcome: transient, cause: "provider overloaded",
		given: isServerStatus, phrases: overloadPhrases, unless: namedLimitPhrases,
	},

	// Limits. Plans often end theirs with an offer to buy more, so an offer
	// means billing only when no limit is named.
	{
		name: "usage-limit", outcome: limited, cause: "usage limit",
		codes: []string{
			"usage_limit_reached", "FreeUsageLimitError", "GoUsageLimitError", "BlackUsageLimitError", "SubscriptionUsageLimitError",
			"1304", "1308", "1310", "2056",
		},
		given: fromProvider, phrases: usageLimitPhrases, unless: []string{"负载 ~ 上限"}, // the server's load, not the user's
	},
	{
		name: "asks-for-payment", outcome: permanentForModel, cause: "billing or credit problem",
		given: fromProvider, phrases: salesPitchPhrases, unless: slices.Concat(namedLimitPhrases, pacePhrases),
	},
	{
		name: "rate-limit", outcome: limited, cause: "rate limit",
		codes: []string{"in_flight_budget_exhausted", "1302", "1303", "1313", "1039", "1041", "2045", "2062"},
		given: fromProvider, phrases: rateLimitPhrases,
	},

	// A 401 is no passing trouble, whatever else it says.
	{
		name: "unauthorized", outcome: permanent, cause: "bad API key or login",
		test: statusIs(401),
	},
	{
		name: "bad-parameter", outcome: permanent, cause: "invalid request",
		codes: []string{
			"unsupported_parameter", "unsupported_value", "unknown_parameter", "convert_request_failed", "invalid_image", "image_too_large",
			"1210", "1213", "1214", "2013",
		},
		phrases: badParameterPhrases,
	},

	// Passing trouble.
	{
		name: "overloaded", outcome: transient, cause: "provider overloaded",
		codes: []string{"overloaded_error", "engine_overloaded_error", "backend_out_of_capacity", "server_is_overloaded", "flex_unavailable", "1312"},
		given: mayBeLoad, phrases: overloadPhrases,
	},
	{
		name: "status-429", outcome: limited, cause: "rate limit",
		given: mayBeLoad, test: statusIs(429),
	},
	{
		name: "timeout", outcome: transient, cause: "timeout",
		phrases: timeoutPhrases,
	},
	{
		name: "connection", outcome: transient, cause: "connection failed",
		codes:   []string{"websocket_connection_limit_reached"},
		phrases: connectionPhrases,
	},
	{
		name: "stream-cut", outcome: transient, cause: "stream cut off",
		phrases: streamPhrases,
	},
	{
		name: "upstream-failed", outcome: transient, cause: "upstream request failed",
		given: mayBeTransient, test: blamesOnlyUpstream,
	},

	// Loose words, believed only when nothing above applied.
	{
		name: "payment-status", outcome: permanentForModel, cause: "billing or credit problem",
		given: statusIs(400, 402, 403), phrases: moneyPhrases, unless: serverFaultPhrases,
	},
	{
		name: "no-access", outcome: permanent, cause: "access denied",
		given: mayBlameRequest, phrases: noAccessPhrases,
	},
	{
		name: "invalid-request", outcome: permanent, cause: "invalid request",
		given: mayBlameRequest, phrases: invalidRequestPhrases, test: statusIs(413),
		unless: append([]string{"^ method not allowed $"}, serverFaultPhrases...),
	},
	{
		name: "rejected-part", outcome: permanent, cause: "invalid request",
		given: statusIs(400, 422), phrases: requestPartPhrases, unless: serverFaultPhrases,
	},
	{
		name: "some-limit", outcome: limited, cause: "provider limit",
		given: notServerStatus, phrases: someLimitPhrases, unless: plumbingLimitPhrases,
	},
	{
		name: "account-refused", outcome: permanent, cause: "access denied",
		given: statusIs(403), phrases: accountPartPhrases, unless: slices.Concat(serverFaultPhrases, mishapPhrases),
	},

	// The status, last.
	{
		name: "transient-status", outcome: transient, cause: "provider error {status}",
		test: hasTransientStatus,
	},
	{
		name: "other-status", outcome: unrecognised, cause: "provider error {status}",
		given: func(r *report) bool { return !r.retried }, test: hasStatus,
	},
	{
		name: "service-error", outcome: transient, cause: "provider error",
		codes: []string{"1234"},
		given: fromProvider, phrases: slices.Concat(servicePhrases, serverFaultPhrases),
	},
	{
		name: "stream-error", outcome: transient, cause: "provider error",
		given: brokeStream, phrases: breakdownPhrases, unless: deliberateEndPhrases,
	},
	{
		name: "opencode-retried", outcome: transient, cause: "provider error",
		test: wasRetried,
	},
}

// unknownFailure decides when no rule of the table applies.
var unknownFailure = rule{name: "unknown", outcome: unrecognised, cause: "unrecognised error"}
