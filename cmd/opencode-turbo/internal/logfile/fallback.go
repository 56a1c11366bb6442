package logfile

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"time"
)

// fallbackHandler writes the lines that have fallback=true, in the form that
// users of the opencode-retry plugin search for: "TIME [INFO] message".
type fallbackHandler struct{ out io.Writer }

func (h fallbackHandler) Handle(_ context.Context, record slog.Record) error {
	text, wanted := fmt.Sprintf("%s [%s] %s", record.Time.Format(time.RFC3339), record.Level, record.Message), false
	for attr := range record.Attrs {
		if attr.Key == "fallback" {
			wanted = true
		} else if attr.Key != "" {
			text += fmt.Sprintf(" %s=%q", attr.Key, attr.Value.String())
		}
	}
	if !wanted {
		return nil
	}
	_, err := io.WriteString(h.out, text+"\n")
	return err
}

func (fallbackHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo
}
func (h fallbackHandler) WithAttrs([]slog.Attr) slog.Handler { return h }
func (h fallbackHandler) WithGroup(string) slog.Handler      { return h }
