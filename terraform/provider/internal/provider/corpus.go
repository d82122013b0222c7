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

var corpusOptions = []string{"name", "root", "manifests"}

var corpus = corpora.versioned(kind{
	name:  "corpus",
	about: "The names and sizes of what a tenant serves. A change of the file's content, or of an option, makes a new version.",
	attributes: attributes{
		"source": required(text, nil,
			"The path of the file to upload: what `evenwire scan` writes, or any other table, listing or archive that the API reads. "+
				"It must exist when the plan is made. Only its content counts, so moving it changes nothing."),
		"name":          optional(text, aLabel, "A note of what it is.").or(""),
		"root":          optional(text, aLabel, "The served folder, if a listing or an archive holds more than that."),
		"manifests":     optional(flag, nil, "Read an archive's DASH and HLS manifests, to find its titles.").or(true),
		"upload_sha256": computed(text, "The SHA-256 of the file that was uploaded."),
		"digest":        computed(text, "Equal for equal names, sizes and weights, whatever the file's form or order."),
		"kind":          computed(text, "`documents` or `videos`."),
		"objects":       computed(number, "How many objects it has."),
		"titles":        computed(number, "How many video titles it has."),
		"total_bytes":   computed(number, "The sum of its objects' sizes."),
		"notes":         computed(textList, "What to know about how the file was read."),
	},
	// A plan may keep a prior value in place of the configured one, but not a null.
	imported: object{"source": ""},
}, uploadCorpus, corpusIsStale)

func corpusIsStale(prior, planned object) (bool, error) {
	if planned["source"] == unknown {
		return true, nil
	}
	sum, err := hashSource(planned.text("source"))
	if err != nil {
		return false, err
	}
	// The digest is the hash of the corpus as `evenwire scan` writes it.
	sameFile := prior["upload_sha256"] == sum || prior["digest"] == sum
	if !sameFile || planned.differs(prior, corpusOptions...) {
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
