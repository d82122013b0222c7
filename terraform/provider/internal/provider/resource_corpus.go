package provider

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

const corpora collection = "corpora"

var corpusOptions = corpora.request().Names()

var sourceAttribute = required(text,
	"The path of the file to upload: what `evenwire scan` writes, or any other table, listing or archive that the API reads. "+
		"It must exist when the plan is made. Only its content counts, so moving it changes nothing.")

// An import gets an empty source, because a plan may keep a prior value in place of the configured
// one only if that value is not null.
var noSource = object{"source": ""}

var corpus = corpora.versioned(kind{
	name:       "corpus",
	about:      "The names and sizes of what a tenant serves. A change of the file's content, or of an option, makes a new version.",
	attributes: corpora.attributes().and(attributes{"source": sourceAttribute}),
	imported:   noSource,
	isStale: func(prior, planned object) (bool, error) {
		return sourceIsStale(prior, planned, prior["digest"], corpusOptions...)
	},
}, uploadCorpus)

// sourceIsStale reports whether the source's content or one of the options has changed. If not, it
// keeps the prior path in the plan.
func sourceIsStale(prior, planned object, digest any, options ...string) (bool, error) {
	if planned["source"] == unknown {
		return true, nil
	}
	sum, err := hashSource(planned.text("source"))
	if err != nil {
		return false, err
	}
	// The digest is the hash of the corpus as `evenwire scan` writes it.
	sameFile := prior["upload_sha256"] == sum || digest == sum
	if !sameFile || planned.differs(prior, options...) {
		return true, nil
	}
	planned["source"] = prior["source"]
	return false, nil
}

func uploadCorpus(ctx context.Context, c *api.Client, _, planned object) (job api.Job, err error) {
	file, size, err := openSource(planned.text("source"))
	if err != nil {
		return job, err
	}
	defer file.Close()
	err = c.Upload(ctx, string(corpora)+"?"+planned.query(corpusOptions...).Encode(), file, size, &job)
	return job, err
}

func hashSource(path string) (string, error) {
	file, _, err := openSource(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", fmt.Errorf("cannot read source: %w", err)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

func openSource(path string) (*os.File, int64, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, 0, fmt.Errorf("cannot read source: %w", err)
	case !info.Mode().IsRegular():
		return nil, 0, fmt.Errorf("source %s is not a file: for a folder, give the output of `evenwire scan`", path)
	case info.Size() == 0:
		return nil, 0, fmt.Errorf("source %s is empty", path)
	}
	file, err := os.Open(path)
	return file, info.Size(), err
}
