package certs

import (
	"log/slog"
	"strings"
	"testing"

	"go.uber.org/zap"
)

func TestTheLogKeepsOrdersAndNothingOfReaders(t *testing.T) {
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	logger.Error("an order failed", zap.String("identifier", "a.example"), zap.String("user_agent", "secret"))
	logger.With(zap.String("remote_addr", "secret")).Error("a challenge failed", zap.String("error", "secret"))
	logger.Info("secret")
	if text := log.String(); strings.Contains(text, "secret") || !strings.Contains(text, "identifier=a.example") {
		t.Errorf("the log is %q", text)
	}
}
