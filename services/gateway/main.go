// The gateway is a service's stable public address. It gives browsers the client, and relays cells
// between readers and hosts, without the keys to open them. docs/reference/gateway.md is its manual.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	o, err := parseOptions(os.Args[1:])
	if errors.Is(err, flag.ErrHelp) {
		printUsage(os.Stdout)
		return
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "evenwire-gateway: %v\nRun evenwire-gateway --help for the options.\n", err)
		os.Exit(2)
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))

	ctx, restoreSignals := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, restoreSignals)
	if err := run(ctx, o); err != nil {
		fmt.Fprintf(os.Stderr, "evenwire-gateway: %v\n", err)
		os.Exit(1)
	}
}
