package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
	"evenwire.internal/terraform-provider-evenwire/internal/contract"
)

const tokens collection = "tokens"

var token = kind{
	name:  "token",
	about: "A bearer token. Its secret is kept in the state. Destroying it revokes it.",
	attributes: tokens.attributes().and(
		convert(contract.Answer("post", string(tokens)), output).only("token"),
	).with(map[string]traits{
		"tenant_id":  {defersToAPI: true},
		"expires_at": {defersToAPI: true, spelling: aMoment},
		"token":      {note: "It is null after an import."},
	}),
	validate: func(config object) error {
		if slices.Contains([]any{"operator", "scheduler", "gateway"}, config["role"]) && config["tenant_id"] != nil {
			return fmt.Errorf("tenant_id cannot be set with the role %s", config["role"])
		}
		return nil
	},
	needsTenant: func(config object) bool {
		return config["role"] == nil || config["role"] == "tenant" || config["role"] == "deploy"
	},
	plan:   planToken,
	create: createToken,
	read: func(ctx context.Context, c *api.Client, prior object) (object, error) {
		found, err := findToken(ctx, c, prior.text("id"))
		if found != nil && sameExpiry(found, prior) {
			found["expires_at"] = prior["expires_at"]
		}
		return found, err
	},
	delete: tokens.delete,
}

func planToken(prior, planned object) error {
	expiry, expires := expiryOf(planned)
	if sameExpiry(prior, planned) {
		planned["expires_at"] = prior["expires_at"]
	} else if expires && expiry.Before(time.Now()) {
		return fmt.Errorf("expires_at is in the past: %s", planned["expires_at"])
	}
	return nil
}

func createToken(ctx context.Context, c *api.Client, planned object) (object, error) {
	made, err := tokens.create(ctx, c, planned)
	if _, expires := expiryOf(planned); err != nil || !expires || sameExpiry(made, planned) {
		return made, err
	}
	// The API gave the token an earlier expiry than was asked for. Every apply would replace such a
	// token, so it is revoked.
	refusal := fmt.Errorf("expires_at cannot be after %s, when the provider's own token expires", made["expires_at"])
	return nil, errors.Join(refusal, tokens.delete(ctx, c, made))
}

// findToken returns nil if there is none. The API has no route for one token.
func findToken(ctx context.Context, c *api.Client, id string) (object, error) {
	all, err := api.List[object](ctx, c, string(tokens), nil)
	for _, one := range all {
		if one["id"] == id {
			return one, nil
		}
	}
	return nil, err
}

func expiryOf(token object) (time.Time, bool) {
	expiry, err := time.Parse(time.RFC3339, token.text("expires_at"))
	return expiry.Truncate(time.Microsecond), err == nil
}

// sameExpiry reports whether both expire at one moment, however each spells it.
func sameExpiry(a, b object) bool {
	first, firstExpires := expiryOf(a)
	second, secondExpires := expiryOf(b)
	return firstExpires && secondExpires && first.Equal(second)
}
