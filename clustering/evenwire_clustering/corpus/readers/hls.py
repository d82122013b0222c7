"""HLS playlists."""

import re
from collections.abc import Iterator
from typing import Any

import m3u8

from evenwire_clustering.corpus.entry import Track
from evenwire_clustering.corpus.readers.ladder import Offer, steps
from evenwire_clustering.corpus.readers.tree import (
    LICENCES,
    Manifest,
    Piece,
    Tree,
    check_segment_count,
    unread,
    url_of,
)
from evenwire_clustering.errors import CorpusError, quoted

_AUDIO_CODECS = ("mp4a", "ac-3", "ec-3", "ac-4", "opus", "flac", "alac")
_TRACKS = {"AUDIO": Track.AUDIO, "VIDEO": Track.VIDEO, "SUBTITLES": Track.TEXT}
_UNREAD_TAGS = {
    "EXT-X-CONTENT-STEERING": "a server that redirects the player",
    "EXT-X-DEFINE": "variables",
    "EXT-X-GAP": "segments that are missing",
    "EXT-X-PART": "low-latency parts",
    "EXT-X-PART-INF": "low-latency parts",
    "EXT-X-PRELOAD-HINT": "low-latency parts",
    "EXT-X-RENDITION-REPORT": "low-latency reloads",
    "EXT-X-SERVER-CONTROL": "low-latency reloads",
    "EXT-X-SKIP": "segments that are left out",
}
_TAGS_WITH_READ_ADDRESSES = {
    "EXT-X-I-FRAME-STREAM-INF",
    "EXT-X-IMAGE-STREAM-INF",
    "EXT-X-KEY",
    "EXT-X-MAP",
    "EXT-X-MEDIA",
    "EXT-X-SESSION-DATA",
    "EXT-X-SESSION-KEY",
    "EXTINF",
}
_ADDRESS = re.compile(r"(?:UR[IL]|X-ASSET-LIST)=")
_VARIANT = "#EXT-X-STREAM-INF:"
_MAX_VARIANTS = 1024
_BANDWIDTH = re.compile(r"[:,] *BANDWIDTH *= *[0-9]")


def read_hls(tree: Tree, name: str) -> Manifest:
    """Read a master playlist with its media playlists, or one media playlist."""
    playlist = _load(tree, name)
    manifest = Manifest([], [])
    if not playlist.is_variant:
        _read_media(tree, name, playlist, manifest, Track.VIDEO, 0)
        return manifest
    manifest.extras.extend(_keys(tree, name, playlist.session_keys))
    described = (data.uri for data in playlist.session_data if data.uri)
    manifest.extras.extend(tree.piece(url_of(name, uri)) for uri in described)
    for uri, (track, step) in _children(playlist).items():
        child = tree.piece(url_of(name, uri))
        manifest.extras.append(child)
        _read_media(tree, child.name, _load(tree, child.name), manifest, track, step)
    # `gpace connect` offers no previews, so a player fetches nothing that they list.
    for preview in (*playlist.iframe_playlists, *playlist.image_playlists):
        manifest.extras.append(tree.piece(url_of(name, preview.uri)))
    return manifest


def _load(tree: Tree, name: str) -> m3u8.M3U8:
    text = tree.manifest_bytes(name).decode("utf-8-sig")
    if not text.lstrip().startswith("#EXTM3U"):
        raise CorpusError("a playlist does not start with #EXTM3U")
    _check_variants(text)
    playlist = m3u8.loads(text, custom_tags_parser=_check_tag)
    addresses = sum(line.lstrip()[:1] not in "#" for line in text.splitlines())
    listed = playlist.playlists if playlist.is_variant else playlist.segments
    if addresses != sum(bool(each.uri) for each in listed):
        raise CorpusError(
            "a playlist has an address with no #EXTINF or #EXT-X-STREAM-INF of its own"
        )
    if playlist.start and playlist.start.time_offset:
        raise unread("EXT-X-START", "a start in mid-title")
    return playlist


def _check_variants(text: str) -> None:
    """Refuse what the library would forgive, but `gpace connect` cannot cut to one rendition."""
    lines = [line.strip(" \t") for line in re.split(r"[\r\n\0]", text)]
    tags = [line.upper().startswith(_VARIANT) for line in lines]
    if sum(tags) > _MAX_VARIANTS:
        raise CorpusError(f"a playlist has over {_MAX_VARIANTS:,} variants")
    needs_address = False
    for line, is_variant in zip(lines, tags, strict=True):
        is_comment = line.startswith("#") and not line.upper().startswith("#EXT")
        if _VARIANT in line[1:] and not is_comment:
            raise CorpusError("a playlist has #EXT-X-STREAM-INF in the middle of a line")
        if is_variant and not _BANDWIDTH.search(re.sub(r'"[^"]*("|$)', '""', line)):
            raise CorpusError("a playlist has a variant with no BANDWIDTH in digits")
        if is_variant and needs_address:
            break
        needs_address = is_variant or (needs_address and line[:1] in "#")
    if needs_address:
        raise CorpusError("a playlist has an #EXT-X-STREAM-INF with no address")


def _check_tag(line: str, *_: Any) -> bool:
    """Refuse a tag that the library would pass over, if it changes what a player fetches."""
    tag, _colon, attributes = line[1:].partition(":")
    if tag in _UNREAD_TAGS:
        raise unread(tag, _UNREAD_TAGS[tag])
    known = tag in _TAGS_WITH_READ_ADDRESSES
    if tag.startswith("EXT") and not known and _ADDRESS.search(attributes):
        raise unread(quoted(tag), "with an address for the player to fetch")
    return False


def _children(master: m3u8.M3U8) -> dict[str, tuple[Track, int]]:
    """Map each media playlist to its track and its step. All sound is at one step."""
    offers = list(map(_offer, master.playlists))
    children: dict[str, tuple[Track, int]] = {}
    angles: dict[str, int] = {}
    for variant, offer, step in zip(master.playlists, offers, steps(offers), strict=True):
        place = (Track.VIDEO, step) if offer.has_picture else (Track.AUDIO, 0)
        children[variant.uri] = min(place, children.get(variant.uri, place))
        group = variant.stream_info.video
        angles[group] = min(step, angles.get(group, step))
    for media in master.media:
        if media.uri:
            track = _TRACKS[media.type]
            step = angles.get(media.group_id, 0) if track == Track.VIDEO else 0
            children.setdefault(media.uri, (track, step))
    return children


def _offer(variant: m3u8.Playlist) -> Offer:
    codecs = variant.stream_info.codecs or ""
    sound_only = all(each.strip().lower().startswith(_AUDIO_CODECS) for each in codecs.split(","))
    return Offer(variant.stream_info.bandwidth, codecs, not sound_only, variant.uri)


def _read_media(
    tree: Tree, name: str, playlist: m3u8.M3U8, into: Manifest, track: Track, step: int
) -> None:
    if playlist.is_variant:
        raise unread("a master playlist inside another", quoted(name))
    if playlist.is_i_frames_only or playlist.is_images_only:
        return
    if not playlist.is_endlist and playlist.playlist_type != "vod":
        raise CorpusError("a playlist has no #EXT-X-ENDLIST. A live stream needs constant mode")
    listed = [segment for segment in playlist.segments if segment.uri]
    check_segment_count(len(listed))
    inits = [
        tree.piece(url_of(name, init.uri), _span(init.byterange, 0))
        for init in playlist.segment_map
    ]
    keys = list(_keys(tree, name, playlist.keys))
    if len(set(inits)) > 1 or len(set(keys)) > 1:
        tree.note(
            "the wire shows when a player fetches another EXT-X-MAP or EXT-X-KEY in mid-title"
        )
    into.extras.extend([*inits, *keys])
    into.add(track, step, list(_segments(tree, name, listed)))


def _segments(tree: Tree, name: str, segments: list[m3u8.Segment]) -> Iterator[tuple[Piece, float]]:
    following = 0
    for segment in segments:
        span = _span(segment.byterange, following)
        following = span[1] + 1 if span else 0
        yield tree.piece(url_of(name, segment.uri), span), segment.duration


def _keys(tree: Tree, name: str, keys: list[m3u8.Key | None]) -> Iterator[Piece]:
    for uri in (key.uri for key in keys if key and key.uri):
        if tree.has(url_of(name, uri)):
            yield tree.piece(url_of(name, uri))
        elif not uri.startswith("data:"):
            tree.note(LICENCES)


def _span(byterange: str | None, following: int) -> tuple[int, int] | None:
    """Read `LENGTH[@OFFSET]`. Without an offset, a range follows the one before it."""
    if not byterange:
        return None
    length, _, offset = byterange.partition("@")
    first = int(offset) if offset else following
    return first, first + int(length) - 1
