package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"evenwire.internal/gateway/internal/certs"
	"evenwire.internal/gateway/internal/limits"
	"evenwire.internal/gateway/internal/site"
)

const tokenVariable = "EVENWIRE_GATEWAY_TOKEN"

type options struct {
	url, tokenFile, caFile string
	allowHTTP              bool
	state, client          string

	http, https, udp, admin string
	balancers               balancers

	certs                            certs.Settings
	limits                           limits.Settings
	sharePercent                     float64
	idle, stall, grace, syncInterval time.Duration
}

func (o *options) flags() *flag.FlagSet {
	f := flag.NewFlagSet("evenwire-gateway", flag.ContinueOnError)
	f.SetOutput(io.Discard)
	f.StringVar(&o.url, "url", "", "the control plane's `URL`")
	f.StringVar(&o.tokenFile, "token-file", "", "a `file` that holds a gateway's token, in place of "+tokenVariable)
	f.StringVar(&o.caFile, "ca-file", "", "a `file` of certificates by which to trust the control plane")
	f.BoolVar(&o.allowHTTP, "allow-http", false, "allow plain HTTP to a control plane beyond loopback")
	f.StringVar(&o.state, "state", "", "a `folder` for the last routes, spending and certificates")
	f.StringVar(&o.client, "client", "", "the `folder` of the browser's client (default ../share/evenwire/client from this program)")

	f.StringVar(&o.http, "http", "", "serve plain HTTP at `HOST:PORT`; with --https it only redirects and answers ACME")
	f.StringVar(&o.https, "https", "", "serve HTTPS at `HOST:PORT`")
	f.StringVar(&o.udp, "udp", "", "relay UDP at `HOST:PORT`, for readers that have keys")
	f.StringVar(&o.admin, "admin", "", "serve /healthz, /readyz and /metrics at `HOST:PORT`")
	f.Var(&o.balancers, "proxy-protocol-from", "the `networks` of balancers that send the PROXY protocol, with commas between them")

	f.StringVar(&o.certs.CertFile, "cert-file", "", "a `file` with a certificate chain, which is read again when it changes")
	f.StringVar(&o.certs.KeyFile, "key-file", "", "a `file` with that certificate's private key")
	f.StringVar(&o.certs.Directory, "acme-directory", "", "get certificates from the ACME server at this `URL`, and agree to its terms")
	f.StringVar(&o.certs.Email, "acme-email", "", "the ACME account's contact `address`")
	f.StringVar(&o.certs.CAFile, "acme-ca-file", "", "a `file` of certificates by which to trust the ACME server")

	f.IntVar(&o.limits.Sockets, "sockets", 20_000, "the most readers at once, by WebSocket and UDP together")
	f.IntVar(&o.limits.AddressSockets, "address-sockets", 128, "the most readers at once from one address")
	f.Float64Var(&o.limits.AddressConnects, "address-connects", 50, "new TCP connections in a second from one address")
	f.Float64Var(&o.limits.AddressKnocks, "address-knocks", 20, "knocks in a second from one address")
	f.Float64Var(&o.limits.AddressMbits, "address-mbits", 200, "megabits in a second for one address, each way")
	f.Float64Var(&o.sharePercent, "address-share-percent", 10, "how much of a service's daily budget one address may spend")
	f.DurationVar(&o.idle, "idle", 3*time.Minute, "close a socket that has carried nothing for this long")
	f.DurationVar(&o.stall, "stall", 15*time.Second, "close a socket whose queue stays full for this long")
	f.DurationVar(&o.grace, "grace", 5*time.Second, "when stopping, let busy readers go on for this long")
	f.DurationVar(&o.syncInterval, "sync-interval", time.Second, "call the control plane this often")
	return f
}

// variableOf names the environment variable that a flag defaults to.
func variableOf(name string) string {
	if name == "url" {
		return "EVENWIRE_URL"
	}
	return "EVENWIRE_GATEWAY_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

func parseOptions(arguments []string) (*options, error) {
	o := new(options)
	flags := o.flags()
	var problems []error
	flags.VisitAll(func(f *flag.Flag) {
		variable := variableOf(f.Name)
		if value := os.Getenv(variable); value != "" && f.Value.Set(value) != nil {
			problems = append(problems, fmt.Errorf("%s cannot be %q", variable, value))
		}
	})
	if err := flags.Parse(arguments); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("%q is not an option", flags.Arg(0))
	}
	flags.VisitAll(func(f *flag.Flag) {
		if !isPositive(f.Value.(flag.Getter).Get()) {
			problems = append(problems, fmt.Errorf("--%s must be more than 0", f.Name))
		}
	})
	return o, errors.Join(append(problems, o.checkURL(), o.check())...)
}

func isPositive(value any) bool {
	switch number := value.(type) {
	case int:
		return number > 0
	case float64:
		return number > 0
	case time.Duration:
		return number > 0
	}
	return true
}

func (o *options) checkURL() error {
	parsed, err := url.Parse(o.url)
	if err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return errors.New("--url must name the control plane, as in https://control.example.org:8470")
	}
	ip, _ := netip.ParseAddr(parsed.Hostname())
	if parsed.Scheme == "http" && !o.allowHTTP && !ip.IsLoopback() && parsed.Hostname() != "localhost" {
		return errors.New("keys would cross the network in the clear; use an https --url, or --allow-http on a network that is already encrypted")
	}
	return nil
}

func (o *options) check() error {
	hasCertificates := o.certs.CertFile != "" || o.certs.Directory != ""
	switch {
	case o.state == "":
		return errors.New("--state must name a folder, so that the gateway can restart without the control plane")
	case o.http == "" && o.https == "" && o.udp == "":
		return errors.New("there is nowhere to listen; give --https, --http or --udp")
	case (o.certs.CertFile == "") != (o.certs.KeyFile == ""):
		return errors.New("--cert-file and --key-file go together")
	case o.https != "" && !hasCertificates:
		return errors.New("--https needs --acme-directory, or --cert-file with --key-file")
	case o.certs.Directory != "" && !strings.HasPrefix(o.certs.Directory, "https://"):
		return errors.New("--acme-directory must be an https URL")
	case o.https == "" && hasCertificates:
		return errors.New("certificates are of no use without --https")
	case o.sharePercent > 100:
		return errors.New("--address-share-percent cannot be more than 100")
	}
	return nil
}

func (o *options) token() (string, error) {
	token := os.Getenv(tokenVariable)
	if o.tokenFile != "" {
		text, err := os.ReadFile(o.tokenFile)
		if err != nil {
			return "", fmt.Errorf("cannot read the token: %w", err)
		}
		token = string(text)
	}
	if token = strings.TrimSpace(token); token == "" {
		return "", errors.New("there is no token; put a gateway's token in --token-file or " + tokenVariable)
	}
	return token, nil
}

func (o *options) loadClient() (*site.Client, error) {
	switch {
	case o.http == "" && o.https == "":
		return new(site.Client), nil
	case o.client != "":
		return site.LoadClient(o.client)
	}
	program, _ := os.Executable()
	return site.LoadClient(filepath.Join(filepath.Dir(program), "..", "share", "evenwire", "client"))
}

func printUsage(w io.Writer) {
	fmt.Fprint(w, "Usage: evenwire-gateway --url URL --token-file FILE --state FOLDER --https HOST:PORT [OPTION...]\n\n",
		"Serves the browser's client, and relays cells between readers and hosts.\n",
		"--NAME defaults to EVENWIRE_GATEWAY_NAME, and --url to EVENWIRE_URL.\n",
		"An endpoint with no host, such as :8443, is on loopback.\n\n")
	new(options).flags().VisitAll(func(f *flag.Flag) {
		placeholder, usage := flag.UnquoteUsage(f)
		if f.DefValue != "" && f.DefValue != "false" {
			usage += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(w, "  %s\n        %s\n", strings.TrimSpace("--"+f.Name+" "+strings.ToUpper(placeholder)), usage)
	})
}
