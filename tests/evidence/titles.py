"""Video titles, made and played by ffmpeg."""

import shlex
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

FRAME_RATE = 10

_HLS = "-f hls -hls_time 1 -hls_playlist_type vod"
# Each packaging is ffmpeg's options for it, ending with the manifest that it writes.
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
}


def make_title(folder: Path, packaging: str, seconds: int, kilobits: int) -> str:
    """Encode a title of one-second segments, and return its manifest's name in the site."""
    folder.mkdir(parents=True)
    picture = f"testsrc2=size=160x90:rate={FRAME_RATE}:duration={seconds},noise=alls=40:allf=t"
    command = ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", picture]
    command += ["-f", "lavfi", "-i", f"sine=frequency={kilobits}:duration={seconds}"]
    command += ["-c:v", "libx264", "-preset", "ultrafast", "-b:v", f"{kilobits}k"]
    command += ["-g", str(FRAME_RATE), "-c:a", "aac", "-b:a", "32k"]
    subprocess.run([*command, *shlex.split(PACKAGINGS[packaging])], cwd=folder, check=True)
    return f"{folder.name}/{next(folder.glob('title.m[p3]*')).name}"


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
