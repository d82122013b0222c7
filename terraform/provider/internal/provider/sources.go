package provider

import (
	"context"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
	"evenwire.internal/terraform-provider-evenwire/internal/content"
)

// A reader hashes what is at a path.
type reader func(path string) (content.Source, error)

// contentIsStale reports whether the source's content or one of the options has changed. An import
// has no hash of its source yet, so the API's is compared too. The plan names no new hash, because
// Terraform would blame the provider if a file changed again before the apply.
func contentIsStale(prior, planned object, read reader, stored any, options ...string) (bool, error) {
	if planned["source"] == unknown {
		planned.forget("source_sha256")
		return true, nil
	}
	source, err := read(planned.text("source"))
	if err != nil {
		return false, err
	}
	same := prior["source_sha256"] == source.SHA256 || stored == source.SHA256
	if !same || planned.differs(prior, options...) {
		planned.forget("source_sha256")
		return true, nil
	}
	planned["source"] = prior["source"]
	return false, nil
}

func uploadSource(ctx context.Context, c *api.Client, planned object, read reader) (content.Source, content.Sent, error) {
	source, err := read(planned.text("source"))
	if err != nil {
		return source, content.Sent{}, err
	}
	sent, err := source.Upload(ctx, c)
	return source, sent, err
}
