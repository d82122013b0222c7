package content

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

const (
	// The API's limits on one request.
	hashesPerQuestion = 10_000
	filesPerBatch     = 10_000
	batchBytes        = 8 << 20
	// A frame's head is a hash, a size and two separators.
	frameHeadBytes = 80
	// A failed request repeats at most this much of a large file.
	pieceBytes = 64 << 20
)

// Sent counts what an upload had to send.
type Sent struct{ Files, Bytes int64 }

// Upload stores what the API lacks of a source, so that its SHA256 can be published.
func (s Source) Upload(ctx context.Context, c *api.Client) (Sent, error) {
	sent, err := uploadFiles(ctx, c, s.files)
	if err != nil || !s.IsFolder {
		return sent, err
	}
	_, err = uploadBlob(ctx, c, s.SHA256, bytes.NewReader(s.manifest), int64(len(s.manifest)))
	return sent, err
}

func uploadFiles(ctx context.Context, c *api.Client, files []file) (sent Sent, err error) {
	absent, err := missing(ctx, c, files)
	if err != nil {
		return sent, err
	}
	small := batch{client: c}
	for _, f := range absent {
		size := f.Size
		if f.Size+frameHeadBytes > batchBytes {
			size, err = f.uploadAlone(ctx, c)
		} else {
			err = small.add(ctx, f)
		}
		if err != nil {
			return sent, fmt.Errorf("cannot upload %s: %w", f.location, err)
		}
		sent.Files++
		sent.Bytes += size
	}
	return sent, small.send(ctx)
}

// missing returns one file for each hash that the tenant has not stored.
func missing(ctx context.Context, c *api.Client, files []file) (absent []file, err error) {
	byHash, hashes := map[string]file{}, []string{}
	for _, f := range files {
		if _, seen := byHash[f.SHA256]; !seen {
			byHash[f.SHA256], hashes = f, append(hashes, f.SHA256)
		}
	}
	for some := range slices.Chunk(hashes, hashesPerQuestion) {
		var answer struct{ Missing []string }
		if err := c.Post(ctx, "blobs/missing", map[string]any{"sha256": some}, &answer); err != nil {
			return nil, err
		}
		for _, hash := range answer.Missing {
			absent = append(absent, byHash[hash])
		}
	}
	return absent, nil
}

// A batch gathers small files into one request.
type batch struct {
	client *api.Client
	frames bytes.Buffer
	files  int
}

func (b *batch) add(ctx context.Context, f file) error {
	if b.files == filesPerBatch || int64(b.frames.Len())+frameHeadBytes+f.Size > batchBytes {
		if err := b.send(ctx); err != nil {
			return err
		}
	}
	opened, err := os.Open(f.location)
	if err != nil {
		return err
	}
	defer opened.Close()
	b.files++
	fmt.Fprintf(&b.frames, "%s %d\n", f.SHA256, f.Size)
	_, err = io.CopyN(&b.frames, opened, f.Size)
	return err
}

func (b *batch) send(ctx context.Context) error {
	if b.files == 0 {
		return nil
	}
	err := b.client.Upload(ctx, "blobs", bytes.NewReader(b.frames.Bytes()), int64(b.frames.Len()), nil)
	b.frames, b.files = bytes.Buffer{}, 0
	return err
}

func (f file) uploadAlone(ctx context.Context, c *api.Client) (int64, error) {
	opened, err := os.Open(f.location)
	if err != nil {
		return 0, err
	}
	defer opened.Close()
	return uploadBlob(ctx, c, f.SHA256, opened, f.Size)
}

// uploadBlob goes on from wherever an earlier upload stopped, and returns the bytes that it added.
func uploadBlob(ctx context.Context, c *api.Client, hash string, data io.ReaderAt, size int64) (int64, error) {
	var status struct {
		Received int64
		Complete bool
	}
	if err := c.Get(ctx, "blobs/"+hash, &status); err != nil && !api.Is(err, "not_found") {
		return 0, err
	}
	left := size - status.Received
	for !status.Complete {
		offset := status.Received
		piece := io.NewSectionReader(data, offset, min(pieceBytes, size-offset))
		path := fmt.Sprintf("blobs/%s?size=%d&offset=%d", hash, size, offset)
		if err := c.Put(ctx, path, piece, piece.Size(), &status); err != nil {
			return 0, err
		}
	}
	return left, nil
}
