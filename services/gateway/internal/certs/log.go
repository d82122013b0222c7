package certs

import (
	"log/slog"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// CertMagic logs requests' addresses and paths, so it gets a logger that passes on only its warnings
// about orders, and only those fields that are known to be safe.
var logger = zap.New(orderLog{})

var (
	safeFields   = []string{"identifier", "identifiers", "problem", "error", "retrying_in"}
	readerFields = []string{"remote", "remote_addr", "remote_ip", "uri"}
)

type orderLog struct {
	fields []zapcore.Field
}

func (orderLog) Enabled(level zapcore.Level) bool { return level >= zapcore.WarnLevel }
func (orderLog) Sync() error                      { return nil }

func (o orderLog) With(fields []zapcore.Field) zapcore.Core {
	return orderLog{append(o.fields[:len(o.fields):len(o.fields)], fields...)}
}

func (o orderLog) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if o.Enabled(entry.Level) {
		return checked.AddCore(entry, o)
	}
	return checked
}

func (o orderLog) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	all := zapcore.NewMapObjectEncoder()
	for _, field := range o.With(fields).(orderLog).fields {
		field.AddTo(all)
	}
	for _, name := range readerFields {
		if _, isOfReader := all.Fields[name]; isOfReader {
			return nil
		}
	}
	var kept []any
	for _, name := range safeFields {
		if value, isThere := all.Fields[name]; isThere {
			kept = append(kept, name, value)
		}
	}
	slog.Warn("ACME: "+entry.Message, kept...)
	return nil
}
