package provider

import (
	"context"
	"fmt"
	"time"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

const joinTokens collection = "join-tokens"

var host = kind{
	name: "host",
	about: "A host's place in the fleet, and the token with which its machine enrols. It is made before the " +
		"machine; `evenwire_host_ready` comes after. Destroying it drains the host and shuts it out. " +
		"It leaves the state if the host is deleted elsewhere, or if its token expires before the machine enrols.",
	importsBy: &aName,
	waits:     map[string]string{"delete": "the drain"},
	attributes: attributes{
		"id":   computed(text, "The host's name."),
		"name": required(aName, "The name that the agent enrols with.").fixed(),
		"join_token_expires_in_s": optional(joinTokens.request()["expires_in_s"],
			"How long the machine has to enrol. Changing it does not change the token.").or(3600.0),
		"force_drain":   forceDrainAttribute,
		"discard_disks": discardDisksAttribute,
		"agent_settings": optional(text,
			"A digest of the agent's package and settings, if they are changed in place. A new value means that the agent is about to restart, which ends gated guests and those that take turns."),
		"boot_settings": optional(text,
			"A digest of the machine's boot settings, if they are changed in place. A new value means that it is about to reboot, which ends every guest."),
		"restart_guests": optional(flag,
			"Let a change of `agent_settings` or `boot_settings` end guests. Otherwise the plan fails, and names them.").or(false),
		"join_token": computed(secret,
			"Admits one machine of this name. It never changes, and is null after an import. The host's own credential never reaches Terraform."),
		"join_token_id":         computed(text, "The join token's ID."),
		"join_token_expires_at": computed(text, "When the join token expires."),
		"host_id":               computed(text, "The host's ID in the API. It is null until a refresh after the machine has enrolled."),
	},
	review: checkRestart,
	disks:  hostDisks,
	create: createHost,
	read:   readHost,
	delete: deleteHost,
}

func createHost(ctx context.Context, c *api.Client, planned object) (object, error) {
	name := planned.text("name")
	// A join token for a name that is taken would let a second machine take that host over.
	existing, err := findHost(ctx, c, name, "")
	if err != nil {
		return nil, err
	}
	if existing != nil {
		return nil, fmt.Errorf("there is already a host named %s: import it, or choose another name", name)
	}
	join, err := joinTokens.create(ctx, c, object{
		"host_name": name, "expires_in_s": planned["join_token_expires_in_s"],
	})
	if err != nil {
		return nil, err
	}
	return object{
		"id": name, "join_token": join["token"], "join_token_id": join["id"], "join_token_expires_at": join["expires_at"],
	}, nil
}

func readHost(ctx context.Context, c *api.Client, prior object) (object, error) {
	// Enrolling uses up the join token and creates the host. So the token is looked up first: in the
	// other order, a machine that enrolled between the two calls would seem to have neither.
	awaited, err := mayStillEnrol(ctx, c, prior)
	if err != nil {
		return nil, err
	}
	found, err := findHost(ctx, c, prior.text("id"), prior.text("host_id"))
	if found == nil && awaited {
		return prior, err
	}
	return found, err
}

func mayStillEnrol(ctx context.Context, c *api.Client, prior object) (bool, error) {
	expiry, _ := time.Parse(time.RFC3339, prior.text("join_token_expires_at"))
	if prior["host_id"] != nil || time.Now().After(expiry) {
		return false, nil
	}
	join, err := findToken(ctx, c, prior.text("join_token_id"))
	return join != nil, err
}

func deleteHost(ctx context.Context, c *api.Client, prior object) error {
	if id := prior.text("join_token_id"); id != "" {
		if err := c.Delete(ctx, tokens.at(id)); err != nil {
			return err
		}
	}
	hostID, err := drainHost(ctx, c, prior)
	if err != nil || hostID == "" {
		return err
	}
	return c.Delete(ctx, hosts.at(hostID))
}
