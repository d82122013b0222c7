package provider

import (
	"context"
	"maps"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
	"evenwire.internal/terraform-provider-evenwire/internal/content"
)

const ownImages collection = "own-images"

var ownImage = kind{
	name: "image",
	about: "A tenant's own image of a virtual machine, which it alone sees. An image never changes, and cannot be destroyed while " +
		"an instance runs it. So give a new file a new `name`, and give instances their `image` from here.",
	waits: map[string]string{"create": "the upload"},
	attributes: ownImages.attributes().without("sha256").with(map[string]traits{
		"disk_mb": {defersToAPI: true},
	}).and(attributes{
		"source":        required(text, "The path of the file. It must exist when the plan is made. Only its content counts."),
		"source_sha256": computed(text, "The hash of the file.").fixed(),
		"user_data":     optional(secret, ownImages.request()["user_data"].Description).fixed(),
	}),
	imported:    noSource,
	needsTenant: always,
	plan: func(prior, planned object) error {
		_, err := contentIsStale(prior, planned, content.ReadFile, nil)
		return err
	},
	create: func(ctx context.Context, c *api.Client, planned object) (object, error) {
		c = c.For(planned.text("tenant_id"))
		source, _, err := uploadSource(ctx, c, planned, content.ReadFile)
		if err != nil {
			return nil, err
		}
		body := maps.Clone(planned)
		body["sha256"] = source.SHA256
		return withSourceHash(ownImages.create(ctx, c, body))
	},
	read: func(ctx context.Context, c *api.Client, prior object) (object, error) {
		return withSourceHash(ownImages.read(ctx, c, prior))
	},
	delete: ownImages.delete,
}

func withSourceHash(image object, err error) (object, error) {
	if image != nil {
		image["source_sha256"] = image["sha256"]
	}
	return image, err
}
