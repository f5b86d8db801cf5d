import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from PIL import Image
from rosbags import rosbag1, rosbag2

from uq_tta_ros import InputError
from uq_tta_ros.formats.bags.frame_names import name_message
from uq_tta_ros.formats.bags.storage import Part
from uq_tta_ros.formats.bags.writer import write_bag
from uq_tta_ros.formats.inputs import open_source
from uq_tta_ros.formats.messages.images import image_message
from uq_tta_ros.formats.messages.types import IMAGE, CameraInfo, header, new, serialise, typestore

ROI = "sensor_msgs/msg/RegionOfInterest"
START = 1_700_000_000_123_456_789
PICTURES = np.random.default_rng(0).integers(0, 256, (12, 200, 300, 3), np.uint8)


def read(path, topic=None, names=None):
    with open_source(path, topic, names) as source:
        return [(frame.name, image) for frame, image in source.images()], source.problems


def write(path, kind, compression=None, indices=range(12)):
    ros1 = kind == "ros1"
    store = typestore(ros1)
    writer = (
        rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[kind])
    )
    if compression and ros1:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    elif compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection("/cam/image", IMAGE, typestore=store)
        for index in indices:
            message = image_message(PICTURES[index], header(START + index * 10**8, "cam"))
            message.header.seq = index
            data = store.serialize_ros1(message, IMAGE) if ros1 else serialise(message)
            writer.write(connection, START + index * 10**8 + 5_000_000, data)
    return path if ros1 else next(file for file in path.iterdir() if file.name != "metadata.yaml")


KINDS = [("MCAP", None), ("MCAP", "STORAGE"), ("MCAP", "MESSAGE"), ("MCAP", "FILE"), ("SQLITE3", None)]
KINDS += [("SQLITE3", "FILE"), ("ros1", None), ("ros1", "LZ4"), ("ros1", "BZ2")]


@pytest.mark.parametrize(("kind", "compression"), KINDS)
def test_each_kind_of_bag_reads_as_a_folder_and_as_a_file(tmp_path, kind, compression):
    file = write(tmp_path / "my.bag", kind, compression)
    for path in (tmp_path / "my.bag", file):
        frames, problems = read(path)
        assert not problems and frames[0][0] == str(START)
        assert np.array_equal([image for _, image in frames], PICTURES)


@pytest.mark.parametrize(("kind", "compression"), KINDS)
def test_a_truncated_bag_gives_what_is_there_and_says_where_it_broke(tmp_path, kind, compression):
    file = write(tmp_path / "my.bag", kind, compression)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 4 // 5])
    frames, problems = read(tmp_path / "my.bag")
    assert 4 <= len(frames) < 12 and np.array_equal([image for _, image in frames], PICTURES[: len(frames)])
    assert f"truncated or damaged after {len(frames)} messages" in problems[0]


def test_a_split_bag_without_its_metadata_reads_in_order(tmp_path):
    (tmp_path / "run").mkdir()
    for index in range(12):
        write(tmp_path / str(index), "MCAP", indices=[index]).rename(tmp_path / f"run/run_{index}.mcap")
    assert np.array_equal([image for _, image in read(tmp_path / "run")[0]], PICTURES)


@pytest.mark.parametrize(
    ("path", "topic", "count", "shape"),
    [
        ("ros1_spot/raw.bag", "/spot/camera/hand_color/image", 1, (480, 640)),
        ("ros1_spot/raw.bag", "spot/camera/hand_mono/image", 1, (171, 224)),
        ("ros1_spot/compressed.bag", "/spot/camera/frontleft/image/compressed", 1, (480, 640)),
        ("mcap_ros2", "/image", 1, (480, 640)),
        ("mcap_ros2", "/compressed_image", 1, (480, 640)),
        ("mcap_zstd_split_partial/soccer_goal_12.mcap", None, 2, (480, 640)),
        ("sqlite3_images", None, 3, (2, 2)),
        ("sqlite3_images/images.bag_0.db3", None, 3, (2, 2)),
    ],
)
def test_other_peoples_bags(data, path, topic, count, shape):
    frames, problems = read(data / "formats/bags" / path, topic)
    assert not problems and len(dict(frames)) == count and frames[0][1].shape == (*shape, 3)


def test_a_real_drivers_compressed_colours_match_its_raw_ones(data):
    bags, topic = data / "formats/bags/ros1_spot", "/spot/camera/hand_color/image"
    plain, packed = (
        read(bags / "raw.bag", topic)[0][0][1],
        read(bags / "compressed.bag", f"{topic}/compressed")[0][0][1],
    )
    assert cv2.absdiff(plain, packed).mean() + 1 < cv2.absdiff(plain, packed[..., ::-1]).mean()


def test_other_peoples_bags_are_refused_with_the_true_cause(data):
    bags = data / "formats/bags"
    with pytest.raises(InputError, match="missing 12 of its 13 parts"):
        read(bags / "mcap_zstd_split_partial")
    with pytest.raises(InputError, match=r"several image topics.*hand_color"):
        read(bags / "ros1_spot/raw.bag")
    assert "depth image" in read(bags / "ros1_spot/compressedDepth.bag")[1][0]
    assert "depth image" in read(bags / "ros1_spot/compressed.bag", "/spot/depth/frontleft/image/compressed")[1][0]


def test_a_ros1_bag_converted_to_mcap(data):
    from uq_tta_ros.formats.bags.reader import open_bag

    path = data / "formats/bags/mcap_ros1_profile/tiny.mcap"
    with open_bag(path) as bag:
        topic, count = next(iter(bag.topics((IMAGE, "sensor_msgs/msg/CompressedImage")).items()))
    frames, problems = read(path, topic)
    assert not problems and len(frames) == count > 0


@pytest.mark.parametrize(
    "text",
    [
        "1700000000123456789,é 1.jpg\n1700000000223456789,b.jpg",
        "\ufeffStamp_ns;Name\r\n\r\n1700000000123456789; é 1.jpg\r\n;\r\n1700000000223456789;b.jpg;\r\n",
        'name\tstamp\n"é 1.jpg"\t1700000000.123456789\nb.jpg\t1700000000.223457\n',
        "1700000000,123456789;é 1.jpg\n1700000000,223456789;b.jpg",
        "sep=;\nno.;file name;timestamp\n1;é 1.jpg;1700000000123456789.0\n2;b.jpg;1.700000000223456789E+18",
        "é 1.jpg,1700000000128456789\nb.jpg,1700000000228456789",  # the times of recording
    ],
)
def test_name_maps_as_people_save_them(tmp_path, text):
    (tmp_path / "names.csv").write_text(text, encoding="utf-8")
    frames, _ = read(write(tmp_path / "bag", "MCAP", indices=range(3)), names=tmp_path / "names.csv")
    assert [name for name, _ in frames] == ["é 1.jpg", "b.jpg", str(START + 2 * 10**8)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"1.7E+18,a.jpg", "spreadsheet has rounded"),
        (b"1,a.jpg\n1,b.jpg", "line 2.*already has the name"),
        (b"1,a.jpg\n2", "line 2: expected 2 columns"),
        (b"1,\xe9.jpg", "not UTF-8"),
        (b"", "no rows"),
    ],
)
def test_ambiguous_name_maps_are_refused(tmp_path, content, cause):
    (tmp_path / "names.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read(write(tmp_path / "bag", "MCAP", indices=[0]), names=tmp_path / "names.csv")


@pytest.mark.parametrize("flags", [[], ["--raw"]])
def test_a_folder_and_its_bag_hold_the_same_frames(cli, tmp_path, flags):
    folder = tmp_path / "frames"
    (folder / "sub").mkdir(parents=True)
    cv2.imwrite(str(folder / "10.JPG"), PICTURES[0])
    cv2.imwrite(str(folder / "2.png"), PICTURES[1].astype(np.uint16) * 200)
    cv2.imwrite(str(folder / "sub/grey.bmp"), PICTURES[2, ..., 0])
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(PICTURES[3]).save(folder / "turned.jpg", exif=exif)
    (folder / "._2.png").write_bytes(b"a resource fork")
    cli("bag", folder, "--out", tmp_path / "bag", "--rate", 20, *flags)

    (files, _), (frames, _) = read(folder), read(tmp_path / "bag")
    assert [name for name, _ in frames] == ["2.png", "10.JPG", "sub/grey.bmp", "turned.jpg"]
    assert frames[3][1].shape == (300, 200, 3)
    assert all(np.array_equal(one[1], other[1]) for one, other in zip(files, frames, strict=True))
    with open_source(tmp_path / "bag") as source:
        assert np.diff([frame.stamp_ns for frame in source]).tolist() == [50_000_000] * 3
        assert {frame.frame_id for frame in source} == {"camera"}


@pytest.mark.parametrize(
    ("name", "cause"),
    [("a.mcap", "not an MCAP"), ("a.bag", "not a ROS 1"), ("a.db3", "not a database"), ("a.mp4", "not a readable")],
)
def test_files_that_are_not_what_they_say(tmp_path, name, cause):
    (tmp_path / name).write_text("This is only some text, and long enough to be read as a header.")
    with pytest.raises(InputError, match=cause):
        read(tmp_path / name)


@pytest.mark.parametrize(("kind", "compression"), KINDS)
@settings(max_examples=12)
@given(share=st.floats(0, 1), lost=st.integers(1, 300_000), cut=st.booleans())
def test_a_damaged_bag_fails_clearly_or_gives_only_right_frames(tmp_path_factory, kind, compression, share, lost, cut):
    file = write(tmp_path_factory.mktemp("bag") / "my.bag", kind, compression, range(5))
    data = file.read_bytes()
    at = int(share * len(data))
    file.write_bytes(data[:at] + (b"" if cut else data[at + lost :]))
    try:
        frames, problems = read(file)
    except InputError:
        return
    assert problems or len(frames) == 5
    # With no checksum, the one frame in which the loss begins may still parse.
    assert sum(not np.array_equal(image, PICTURES[(int(name) - START) // 10**8]) for name, image in frames) <= (not cut)


def test_a_checksum_that_a_bag_has_is_checked(tmp_path):
    with (tmp_path / "a.mcap").open("wb") as file:
        writer = McapWriter(file, compression=CompressionType.NONE, chunk_size=1)
        writer.start("ros2")
        channel = writer.register_channel("/image", "cdr", writer.register_schema(IMAGE, "ros2msg", b""))
        for index in range(3):
            writer.add_message(channel, index, serialise(image_message(PICTURES[index], header(index, ""))), index)
        writer.finish()
    data = bytearray((tmp_path / "a.mcap").read_bytes())
    data[len(data) * 5 // 6] ^= 1
    (tmp_path / "a.mcap").write_bytes(data)
    frames, problems = read(tmp_path / "a.mcap")
    assert len(frames) == 2 and "crc" in problems[0]


def test_a_bag_is_read_in_one_pass_though_names_and_camera_info_come_late(tmp_path, monkeypatch):
    info = CameraInfo(
        header(0, ""), 200, 300, "", np.zeros(0), *map(np.ones, (9, 9, 12)), 0, 0, new(ROI, 0, 0, 0, 0, False)
    )
    with write_bag(tmp_path / "odd?#%41") as bag:
        for index in range(3):
            bag.write("/cam/image", image_message(PICTURES[index], header(index, "")), 10**9 * index)
            bag.write("/frame_name", name_message(header(index, ""), f"frame {index}", 1), 10**9 * index + 1)
        bag.write("/cam/camera_info", info, 0)
    passes, records = [], Part.records
    monkeypatch.setattr(Part, "records", lambda *arguments: passes.append(1) or records(*arguments))
    with open_source(tmp_path / "odd?#%41") as source:
        assert [(frame.name, frame.camera_info.width) for frame in source] == [(f"frame {n}", 300) for n in range(3)]
    assert len(passes) == 1


def test_a_name_map_that_names_no_frame_is_refused(tmp_path):
    (tmp_path / "names.csv").write_text("5,a.jpg")
    with pytest.raises(InputError, match=f"names no frame: its first stamp is 5, and the bag's is {START}"):
        read(write(tmp_path / "bag", "MCAP", indices=[0]), names=tmp_path / "names.csv")


def test_pictures_in_a_bags_folder_are_named_as_left_out(tmp_path, caplog):
    write(tmp_path / "bag", "MCAP", indices=[0])
    cv2.imwrite(str(tmp_path / "bag/preview.png"), PICTURES[0])
    assert len(read(tmp_path / "bag")[0]) == 1 and "preview.png" in caplog.text
