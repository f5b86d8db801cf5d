"""Decodes a video's sound frames, and numbers them by their place in it even after a damaged stretch."""

import heapq
from collections.abc import Iterator
from contextlib import contextmanager

import av
import av.logging
from av.container import InputContainer

LogLines = list[tuple[int, str, str]]  # level, source and text


@contextmanager
def ffmpeg_log() -> Iterator[LogLines]:
    """A demuxer passes over damage, and says so only here."""
    level = av.logging.get_level()
    av.logging.set_level(av.logging.WARNING)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as lines:
            yield lines
    finally:
        av.logging.set_level(level)


class Reel:
    """Gives each frame with its number from 1 and its time in nanoseconds. `opening` is the log of opening the file."""

    def __init__(self, container: InputContainer, stream: av.VideoStream, opening: LogLines) -> None:
        self.container, self.stream = container, stream
        # Decoders hide damage unless told to fail. H.264's marks such frames, and would fail on a mere trim.
        strictness = "crccheck+bitstream+buffer" + ("" if stream.codec_context.name == "h264" else "+explode")
        stream.codec_context.options = {"err_detect": strictness}
        self.damaged = False  # frames lean on earlier ones, so none is sound again until a key frame
        self.reached = 0.0  # how many frames the packets so far account for
        self._resumed = False  # the next frame is the first since a loss
        self._period = 1 / float(stream.guessed_rate or stream.average_rate or 25)
        self._due: list[int] = []  # a heap of the times of packets that have given no frame yet
        # Opening reads ahead, and so may meet the damage. A file with an index of its frames loses no packets there.
        self.suspect = not stream.frames and self._complains(opening)
        # Once packets may have been lost, a gap in time is one in the frames, and no longer a varying rate. A transport
        # stream can lose them unnoticed.
        self._lossy = self.suspect or container.format.name == "mpegts"

    def __iter__(self) -> Iterator[tuple[int, int, av.VideoFrame]]:
        number, last, passed = 0, -self._period, 0
        for picture in self._pictures():
            time = last + self._period if picture.pts is None else self._seconds(picture.pts)
            while self._due and picture.pts is not None and self._due[0] <= picture.pts:
                heapq.heappop(self._due)
                passed += 1
            # Only after a loss do packets count, since some containers time them in the order of decoding.
            step = max(1, passed if self._resumed else 0, round((time - last) / self._period) if self._lossy else 0)
            number, last, passed = number + step, time, 0 if self._resumed else passed - 1
            self._resumed = False
            yield number, max(0, round(time * 1e9)), picture

    def _pictures(self) -> Iterator[av.VideoFrame]:
        for packet in self._packets():
            if packet is not None and self.damaged and not packet.is_keyframe:
                continue
            try:
                pictures = self.stream.decode(packet) if packet is not None else []
                self.damaged = packet is None or any(picture.is_corrupt for picture in pictures)
            except av.FFmpegError:
                self.damaged = True
            if self.damaged:
                self.stream.codec_context.flush_buffers()
                self._resumed = True
            else:
                yield from pictures

    def _packets(self) -> Iterator[av.Packet | None]:
        """None stands for a loss. Each packet waits for the next, since a loss begins inside the one before it."""
        held: list[av.Packet] = []
        count, last = 0, 0.0
        for packet, complaint in self._demuxed():
            time = last if packet is None or packet.dts is None else self._seconds(packet.dts)
            gap, last = self._lossy and time - last > 1.5 * self._period, time
            if packet is not None and packet.size:
                count += 1
                self.reached = max(self.reached, count, self._seconds(packet.pts or 0) / self._period + 1)
                if packet.pts is not None and not packet.is_discard:
                    heapq.heappush(self._due, packet.pts)
            broken = packet is not None and packet.is_corrupt
            self._lossy |= complaint or broken
            if broken or packet is None or not packet.size or not (complaint or gap):
                yield from held
            if complaint or gap or broken:
                yield None
            held = [] if packet is None or broken else [packet]
        yield from held

    def _demuxed(self) -> Iterator[tuple[av.Packet | None, bool]]:
        """With whether the demuxer complained on the way to each."""
        packets = self.container.demux(self.stream)
        while True:
            try:
                with ffmpeg_log() as lines:
                    packet = next(packets)
            except StopIteration:
                return
            except av.FFmpegError:
                yield None, True
                return
            yield packet, self._complains(lines)

    def _complains(self, lines: LogLines) -> bool:
        ours = ((level, text) for level, source, text in lines if source == self.container.format.name)
        return any(level <= av.logging.ERROR or "corrupt" in text for level, text in ours)

    def _seconds(self, pts: int) -> float:
        return float((pts - (self.stream.start_time or 0)) * (self.stream.time_base or 0))
