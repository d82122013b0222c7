"""Video titles, made by ffmpeg, and played by ffmpeg or by hls.js."""

import shlex
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from tests.support.cache import CHECKOUT

FRAME_RATE = 10
HLS_JS = CHECKOUT / "build/hls.js/node_modules/hls.js/dist/hls.min.js"

_HLS = "-f hls -hls_time 1 -hls_playlist_type vod"
_INDEXED = "-movflags empty_moov+dash+global_sidx -frag_duration 1000000"
# Each packaging is ffmpeg's options for it, ending with the last file that it writes.
PACKAGINGS = {
    "dash": "-map 0 -map 1 -f dash -seg_duration 1 title.mpd",
    "dash-no-timeline": "-map 0 -f dash -seg_duration 1 -use_timeline 0 title.mpd",
    "hls": f"-map 0 -map 1 {_HLS} title.m3u8",
    "hls-ladder": (
        f"-map 0 -map 0 -map 1 -b:v:1 60k {_HLS} -hls_segment_type fmp4 -master_pl_name title.m3u8"
        " -var_stream_map 'v:0,agroup:a v:1,agroup:a a:0,agroup:a'"
        " -hls_segment_filename %v-%03d.m4s %v.m3u8"
    ),
    "hls-byte-ranges": f"-map 0 -map 1 {_HLS} -hls_flags single_file title.m3u8",
    "hls-adaptive": (
        "-map 0 -map 0 -map 0 -map 1 -s:v:1 320x180 -s:v:2 160x90 -b:v:1 {half}k -b:v:2 {quarter}k"
        f" {_HLS} -hls_segment_type fmp4 -master_pl_name title.m3u8"
        " -var_stream_map 'v:2,agroup:a v:0,agroup:a v:1,agroup:a a:0,agroup:a'"
        " -hls_segment_filename %v-%03d.m4s %v.m3u8"
    ),
    "dash-indexed": (
        f"-map 0 {_INDEXED} high.mp4 -map 1 -c:a aac -b:a 32k {_INDEXED} sound.mp4"
        f" -map 0 -c:v libx264 -preset ultrafast -b:v 40k -g {FRAME_RATE} {_INDEXED} low.mp4"
    ),
}
_PLAY = """source => {
    const video = document.querySelector("video"), hls = new Hls(), errors = [];
    hls.on(Hls.Events.ERROR, (_, error) => error.fatal && errors.push(error.details));
    hls.loadSource(source);
    hls.attachMedia(video);
    window.outcome = () => (video.ended || errors.length) && {
        errors, seconds: video.currentTime, height: video.videoHeight, levels: hls.levels.length,
    };
}"""


def make_title(folder: Path, packaging: str, seconds: int, kilobits: int) -> str:
    """Encode a title of one-second segments, and return its manifest's name in the site."""
    folder.mkdir(parents=True)
    options = PACKAGINGS[packaging].format(half=kilobits // 2, quarter=kilobits // 4)
    size = "640x360" if kilobits > 500 else "160x90"
    picture = f"testsrc2=size={size}:rate={FRAME_RATE}:duration={seconds},noise=alls=40:allf=t"
    command = ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", picture]
    command += ["-f", "lavfi", "-i", f"sine=frequency={kilobits}:duration={seconds}"]
    command += ["-c:v", "libx264", "-preset", "ultrafast", "-b:v", f"{kilobits}k"]
    command += ["-g", str(FRAME_RATE), "-c:a", "aac", "-b:a", "32k"]
    subprocess.run([*command, *shlex.split(options)], cwd=folder, check=True)
    if packaging == "dash-indexed":
        _write_indexed_manifest(folder, seconds)
    return f"{folder.name}/{next(folder.glob('title.m[p3]*')).name}"


def _write_indexed_manifest(folder: Path, seconds: int) -> None:
    """ffmpeg writes files that have an index, but no manifest with a SegmentBase."""

    def representation(name: str) -> str:
        data = (folder / f"{name}.mp4").read_bytes()
        index, first = data.index(b"sidx") - 4, data.index(b"moof") - 4
        return (
            f'<Representation id="{name}" bandwidth="{8 * len(data) // seconds}">'
            f'<BaseURL>{name}.mp4</BaseURL><SegmentBase indexRange="{index}-{first - 1}">'
            f'<Initialization range="0-{index - 1}"/></SegmentBase></Representation>'
        )

    (folder / "title.mpd").write_text(
        '<MPD xmlns="urn:mpeg:dash:schema:mpd:2011" type="static"'
        ' profiles="urn:mpeg:dash:profile:isoff-on-demand:2011"'
        f' mediaPresentationDuration="PT{seconds}S"><Period><AdaptationSet mimeType="video/mp4">'
        f"{representation('high')}{representation('low')}</AdaptationSet>"
        f'<AdaptationSet mimeType="audio/mp4">{representation("sound")}</AdaptationSet>'
        "</Period></MPD>"
    )


@dataclass(frozen=True)
class Played:
    frames: list[str]
    """Each frame's stream, time and checksum."""
    began: float
    """When the first frame came out, in seconds since the epoch."""


def play(source: str, *options: str) -> Played:
    """Play a title to its end."""
    command = ["ffmpeg", "-v", "fatal", "-nostdin", *options, "-i", source]
    command += ["-flush_packets", "1", "-f", "framecrc", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as player:
        frames = [(time.time(), line) for line in player.stdout if not line.startswith("#")]
    assert player.returncode == 0
    return Played(sorted(line for _, line in frames), frames[0][0])


def start_hls_js(browser, origin: str, title: str):
    """Play with hls.js's defaults, in a tab whose `outcome()` is true once the title has ended."""
    page = browser.new_page()
    player = "<video autoplay muted></video>"
    page.route(
        f"{origin}/player", lambda route: route.fulfill(body=player, content_type="text/html")
    )
    page.goto(f"{origin}/player")
    page.unroute_all()
    page.add_script_tag(path=HLS_JS)
    page.evaluate(_PLAY, f"/{title}")
    return page
