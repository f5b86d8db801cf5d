import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uq_tta_ros import InputError
from uq_tta_ros.formats.inputs import open_source

COUNT = 40
KINDS = [
    ("mp4", "libx264"),
    ("mkv", "libx264"),
    ("ts", "libx264"),
    ("avi", "mjpeg"),
    ("avi", "mpeg4"),
    ("avi", "libx264"),
    ("webm", "libvpx"),
]


def picture(number):
    """Its left half's level gives its number, and its right half is noise, so that it takes some bytes."""
    image = np.random.default_rng(number).integers(0, 256, (96, 128, 3), np.uint8)
    image[:, :64] = 6 * number
    return image


def write(path, codec, times=range(COUNT), sound_seconds=0, options=()):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=10, options={"g": "5", **dict(options)})
        coder = stream.codec_context
        coder.width, coder.height, coder.bit_rate = 128, 96, 10**6
        coder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        sound = container.add_stream("pcm_s16le", rate=8000, layout="mono") if sound_seconds else None
        for number, time in enumerate(times, 1):
            frame = av.VideoFrame.from_ndarray(picture(number), "bgr24")
            frame.pts = time
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound_seconds), np.int16), "s16", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux([*sound.encode(silence), *sound.encode()])
    return path


def read(path):
    """The number in each frame's name, the one in its picture, and the problems."""
    with open_source(path) as source:
        pairs = [(int(frame.name[-7:]), round((image[:, :48].mean() + 1) / 6)) for frame, image in source.images()]
    return [named for named, _ in pairs], [shown for _, shown in pairs], source.problems


@pytest.fixture(scope="module", params=KINDS, ids=str)
def video(request, tmp_path_factory):
    suffix, codec = request.param
    return write(tmp_path_factory.mktemp("video") / f"drive.{suffix}", codec)


def test_a_whole_video_gives_every_frame(video):
    assert read(video) == ([*range(1, COUNT + 1)], [*range(1, COUNT + 1)], [])


def test_frames_after_a_damaged_stretch_keep_their_numbers(video):
    data = bytearray(video.read_bytes())
    start, length = len(data) * 2 // 5, len(data) // 8
    data[start : start + length] = bytes(length)
    (broken := video.with_stem("broken")).write_bytes(data)
    named, shown, problems = read(broken)
    assert named == shown and named[-1] == COUNT and len(named) < COUNT and "has lost frames" in problems[0]


@settings(max_examples=25)
@given(start=st.floats(0.05, 0.9), share=st.floats(0.06, 0.3), cut=st.booleans())
def test_a_damaged_video_fails_clearly_or_gives_only_right_frames(video, start, share, cut):
    data = video.read_bytes()
    start, length = int(start * len(data)), int(share * len(data))
    (broken := video.with_stem("broken")).write_bytes(
        data[:start] + (b"" if cut else bytes(length) + data[start + length :])
    )
    try:
        named, shown, problems = read(broken)
    except InputError:
        return
    assert named == shown
    assert problems or len(named) == COUNT or video.suffix == ".ts"  # a transport stream states no length


def test_sound_that_outlasts_the_picture_is_no_fault(tmp_path):
    assert read(write(tmp_path / "a.mkv", "libx264", sound_seconds=20))[1:] == ([*range(1, COUNT + 1)], [])


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_varying_rate_numbers_frames_by_their_order(tmp_path, suffix):
    assert read(write(tmp_path / f"a.{suffix}", "libx264", [0, 1, 2, 9, 10, 30])) == (
        [*range(1, 7)],
        [*range(1, 7)],
        [],
    )


def test_a_trimmed_video_whose_first_frames_lean_on_what_was_cut_is_sound(tmp_path):
    options = {"g": "12", "x264-params": "open-gop=1:b-adapt=0:scenecut=0"}
    whole = write(tmp_path / "whole.mkv", "libx264", options=options)
    with av.open(str(whole)) as source, av.open(str(tmp_path / "trimmed.mkv"), "w") as trimmed:
        stream = trimmed.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux() if packet.size]
        for packet in packets[[index for index, one in enumerate(packets) if one.is_keyframe][1] :]:
            packet.stream = stream
            trimmed.mux(packet)
    named, shown, problems = read(tmp_path / "trimmed.mkv")
    assert (named, shown, problems) == ([*range(1, 29)], [*range(13, COUNT + 1)], [])


def test_a_text_file_is_not_played(tmp_path):
    (tmp_path / "notes.txt").write_text("Only some text.\n" * 500)
    with pytest.raises(InputError, match="not a readable image, video or bag"):
        read(tmp_path / "notes.txt")
