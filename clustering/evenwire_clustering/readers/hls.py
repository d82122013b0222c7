"""HLS playlists."""

from collections.abc import Iterator

import m3u8

from evenwire_clustering.errors import CorpusError
from evenwire_clustering.readers.entry import Track
from evenwire_clustering.readers.tree import (
    Manifest,
    Piece,
    Stream,
    Tree,
    check_segment_count,
    duration_us,
    url_of,
)

_AUDIO_CODECS = ("mp4a", "ac-3", "ec-3", "ac-4", "opus", "flac", "alac")


def read_hls(tree: Tree, name: str) -> Manifest:
    """Read a master playlist with its media playlists, or one media playlist."""
    playlist = _load(tree, name)
    if not playlist.is_variant:
        return _read_media(tree, name, playlist, Track.VIDEO)
    master = Manifest([], [])
    for uri, track in dict(_variants(playlist)).items():
        child = tree.piece(url_of(name, uri))
        media = _read_media(tree, child.name, _load(tree, child.name), track)
        master.streams.extend(media.streams)
        master.extras.extend([child, *media.extras])
    return master


def _load(tree: Tree, name: str) -> m3u8.M3U8:
    text = tree.manifest_bytes(name).decode("utf-8-sig")
    if not text.lstrip().startswith("#EXTM3U"):
        raise CorpusError("a playlist does not start with #EXTM3U")
    return m3u8.loads(text)


def _variants(master: m3u8.M3U8) -> Iterator[tuple[str, Track | None]]:
    """Yield each media playlist and its track, which is none for subtitles and previews."""
    for variant in master.playlists:
        codecs = (variant.stream_info.codecs or "").lower().split(",")
        sound_only = all(codec.strip().startswith(_AUDIO_CODECS) for codec in codecs)
        yield variant.uri, Track.AUDIO if sound_only else Track.VIDEO
    for media in master.media:
        if media.uri:
            yield media.uri, {"AUDIO": Track.AUDIO, "VIDEO": Track.VIDEO}.get(media.type)
    for preview in (*master.iframe_playlists, *master.image_playlists):
        yield preview.uri, None


def _read_media(tree: Tree, name: str, playlist: m3u8.M3U8, track: Track | None) -> Manifest:
    if playlist.is_i_frames_only:
        return Manifest([], [])
    if not playlist.is_endlist and playlist.playlist_type != "vod":
        raise CorpusError("a playlist has no #EXT-X-ENDLIST. A live stream needs constant mode")
    listed = [segment for segment in playlist.segments if segment.uri and not segment.gap_tag]
    check_segment_count(len(listed))
    segments = tuple(_segments(tree, name, listed))
    extras = list(_inits_and_keys(tree, name, playlist))
    if track is None or not segments:
        return Manifest([], [*extras, *segments])
    durations = tuple(duration_us(segment.duration) for segment in listed)
    return Manifest([Stream(track, segments, durations)], extras)


def _segments(tree: Tree, name: str, segments: list[m3u8.Segment]) -> Iterator[Piece]:
    following = 0
    for segment in segments:
        span = _span(segment.byterange, following)
        following = span[1] + 1 if span else 0
        yield tree.piece(url_of(name, segment.uri), span)


def _inits_and_keys(tree: Tree, name: str, playlist: m3u8.M3U8) -> Iterator[Piece]:
    for init in playlist.segment_map:
        yield tree.piece(url_of(name, init.uri), _span(init.byterange, 0))
    # Keys usually come from a licence server, and are then no part of the corpus.
    for key in playlist.keys:
        if key and key.uri and tree.has(url_of(name, key.uri)):
            yield tree.piece(url_of(name, key.uri))


def _span(byterange: str | None, following: int) -> tuple[int, int] | None:
    """Read `LENGTH[@OFFSET]`. Without an offset, a range follows the one before it."""
    if not byterange:
        return None
    length, _, offset = byterange.partition("@")
    first = int(offset) if offset else following
    return first, first + int(length) - 1
