"""The parts of the MPD schema that change what a player fetches, and that are not read."""

from xml.dom.minidom import Element

from evenwire_clustering.corpus.readers.tree import LICENCES, Tree, unread
from evenwire_clustering.errors import quoted

_ELEMENTS = {
    "BitstreamSwitching": "segments for switching",
    "ContentSteering": "a server that redirects the player",
    "FailoverContent": "segments that are missing",
    "ImportedMPD": "a period from another manifest",
    "Location": "another address for the manifest",
    "PatchLocation": "updates to the manifest",
    "Preselection": "tracks that are played together",
    "Reporting": "reports that the player sends",
    "RepresentationIndex": "an index in a file of its own",
}
_ATTRIBUTES = {
    ("BaseURL", "byteRange"): "byte ranges in URLs",
    ("InitializationSet", "initialization"): "an init segment for several periods",
    ("Representation", "dependencyId"): "a rendition that needs another",
    ("S", "k"): "segments in several parts",
    ("S", "n"): "segments that are numbered out of order",
    ("SegmentTemplate", "bitstreamSwitching"): "segments for switching",
    ("SegmentTemplate", "index"): "an index in a file of its own",
    ("SegmentURL", "index"): "an index in a file of its own",
}
_SCHEMES = {
    "urn:dvb:dash:fontdownload": "fonts that the player downloads",
    "urn:mpeg:dash:event": "events that make the player send requests",
    "urn:mpeg:dash:fallback": "a manifest to fall back on",
    "urn:mpeg:dash:mpd-chaining": "a manifest that is played next",
    "urn:mpeg:dash:chaining": "a manifest that is played next",
    "urn:mpeg:dash:srd": "a picture in tiles",
}
# A player skips a rendition whose essential property it does not know, and is offered no other.
_KNOWN_ESSENTIALS = ("trickmode", "thumbnail_tile", "urn:mpeg:mpegB:cicp", "urn:mpeg:dash:urlparam")


def check_features(tree: Tree, root: Element) -> None:
    """Refuse, by name, the first feature that is not read."""
    for element in root.getElementsByTagName("*"):
        _check_element(element)
        if element.localName == "ContentProtection":
            tree.note(LICENCES)
        if element.localName == "UTCTiming":
            tree.note("a player may ask a time server (UTCTiming), outside the tunnel")


def _check_element(element: Element) -> None:
    name, scheme = element.localName or "", element.getAttribute("schemeIdUri")
    if name in _ELEMENTS:
        raise unread(name, _ELEMENTS[name])
    for attribute in element.attributes.values():
        if attribute.localName == "href":
            raise unread(f"xlink:href on {quoted(name)}", "a part that is fetched from elsewhere")
        if meaning := _ATTRIBUTES.get((name, attribute.name)):
            raise unread(f"{name}@{attribute.name}", meaning)
    for prefix, meaning in _SCHEMES.items():
        if scheme.startswith(prefix):
            raise unread(f"{quoted(name)} with {quoted(scheme)}", meaning)
    if name == "EssentialProperty" and not any(known in scheme for known in _KNOWN_ESSENTIALS):
        raise unread(f"the EssentialProperty {quoted(scheme)}", "which a player may not know")
