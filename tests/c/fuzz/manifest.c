/* What gpace reads of a video: a playlist, an MPD and an index. What has been cut once offers no
 * further choice, so cutting it again at another step must change nothing. */
#include "check.h"
#include "reader/video/mpd.h"
#include "reader/video/playlist.h"

static bool cut_playlist(struct buffer *cut, const uint8_t *data, size_t size, unsigned step)
{
    return playlist_cut(cut, (const char *)data, size, step);
}

static bool cut_mpd(struct buffer *cut, const uint8_t *data, size_t size, unsigned step)
{
    struct layouts layouts = {0};
    bool done = mpd_cut(cut, (const char *)data, size, step, "/a/b.mpd?c", &layouts);

    layouts_free(&layouts);
    return done;
}

static void try_cut(bool (*cutter)(struct buffer *, const uint8_t *, size_t, unsigned),
                    const uint8_t *data, size_t size, unsigned step)
{
    struct buffer once = {0}, twice = {0};

    if (cutter(&once, data, size, step) && once.size &&
        cutter(&twice, buffer_data(&once), once.size, step + 1))
        CHECK(twice.size == once.size);
    CHECK(once.size <= size);
    buffer_free(&once);
    buffer_free(&twice);
}

static void try_index(const uint8_t *data, size_t size, uint64_t first)
{
    struct layout layout = {.init = {0, first / 2}, .index = {first, first + size}};
    uint64_t at = 0;

    layout_read_index(&layout, data, size);
    for (struct bytes piece; (piece = layout_piece_at(&layout, at)).end; at = piece.end)
        CHECK(piece.first == at && piece.end > at);
    CHECK(at == (layout.segments ? layout.bounds[layout.segments] : layout.index.end));
    free(layout.bounds);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    struct bytes bytes = bytes_of_text((const char *)data + 1, size - 1);

    CHECK(bytes.first <= bytes.end && bytes.end <= BYTE_OFFSET_MAX);
    try_cut(cut_playlist, data + 1, size - 1, data[0] % 4);
    try_cut(cut_mpd, data + 1, size - 1, data[0] % 4);
    try_index(data + 1, size - 1, data[0]);
    return 0;
}
