package classify

import (
	"fmt"
	"strings"
	"testing"
)

func BenchmarkTypical(b *testing.B) {
	const message = "Rate limit reached for acme-1 in organization org-1 on tokens per min (TPM): " +
		"Limit 30000, Used 29000, Requested 2000. Please try again in 2.1s. Visit https://acme.example/limits to learn more."
	failure := withBody(reply(429, message), `{"error":{"message":"`+message+`","type":"tokens","code":"rate_limit_exceeded"}}`)
	for b.Loop() {
		Rules{}.Judge(failure, testNow)
	}
}

// BenchmarkHostile shows linear time: each shape has about the same throughput at both sizes.
func BenchmarkHostile(b *testing.B) {
	for _, shape := range []struct{ name, unit string }{
		{"nested", `{"error":`}, {"objects", `{"a":1}`}, {"quotes", `{"message":"\"`}, {"braces", "{ "}, {"tags", "<a "},
		{"gaps", "model not "}, {"durations", "wait 1"}, {"clocks", "reset 1:11 a/"}, {"inputs", "raw='' "},
	} {
		for _, size := range []int{maxExamined / 8, maxExamined} {
			failure := withBody(reply(429, ""), strings.Repeat(shape.unit, size/len(shape.unit)))
			b.Run(fmt.Sprintf("%s/%d", shape.name, size), func(b *testing.B) {
				b.SetBytes(int64(size))
				for b.Loop() {
					Rules{}.Judge(failure, testNow)
				}
			})
		}
	}
}
