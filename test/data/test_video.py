import cv2
import numpy as np
import pytest

from tracker_ros.data.video import Video, VideoWriter, is_live
from tracker_ros.errors import InputError


def grey(level, size=(48, 64)):
    return np.full((*size, 3), level, np.uint8)


@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "a.mkv", "12:30 vidéo.MOV"])
def test_a_written_video_reads_back_with_its_times(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with VideoWriter(name, 10) as writer:
        for index in range(5):
            writer.write(grey(50 * index, (48, 64) if index < 3 else (96, 96)))
    video = Video(name)
    assert (video.length, video.fps) == (5, 10)
    for _ in range(2):
        times, images = zip(*video, strict=True)
        assert times == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])
        assert [image.mean() for image in images] == pytest.approx([0, 50, 100, 150, 200], abs=5)
    assert [time for time, _ in Video(name, fps=2)] == [0, 0.5, 1, 1.5, 2]


def test_a_folder_plays_in_natural_order_without_hidden_files(tmp_path):
    for number in (10, 2, 1):
        cv2.imwrite(str(tmp_path / f"frame{number}.PNG"), grey(number))
    (tmp_path / "._frame1.PNG").write_bytes(b"resource fork")
    assert [(time, image[0, 0, 0]) for time, image in Video(tmp_path, fps=4)] == [(0, 1), (0.25, 2), (0.5, 10)]


def test_thermal_pictures_are_stretched(tmp_path):
    cv2.imwrite(str(tmp_path / "0.png"), np.tile(np.arange(7000, 7064, dtype=np.uint16), (48, 1)))
    ((_, image),) = Video(tmp_path)
    assert (image.shape, image.dtype, image.min(), image.max()) == ((48, 64, 3), np.uint8, 0, 255)


@pytest.mark.parametrize(
    ("name", "message"),
    [("gone.mp4", "does not exist"), ("junk.mp4", "not a video"), ("boxes.txt", "not a video"), ("", "no images")],
)
def test_a_bad_source_is_named(tmp_path, name, message):
    (tmp_path / "junk.mp4").write_bytes(b"junk" * 100)
    (tmp_path / "boxes.txt").write_text("1,2,3,4\n" * 1000)
    with pytest.raises(InputError, match=message):
        Video(tmp_path / name)


def test_a_number_is_a_camera_unless_it_names_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "7").mkdir()
    assert [is_live(source) for source in ("0", "/dev/video2", "7", "a.mp4")] == [True, True, False, False]


@pytest.mark.parametrize(("name", "message"), [("a.gif", "must end in"), ("no/a.mp4", "does not exist")])
def test_a_bad_output_is_refused_before_any_frame(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        VideoWriter(tmp_path / name)


def test_a_path_that_is_not_utf8_is_refused_before_opencv_crashes_on_it(tmp_path):
    (folder := tmp_path / "caf\udce9").mkdir()
    for name in ("a.mp4", "0.png"):
        (folder / name).touch()
    for use in (lambda: Video(folder / "a.mp4"), lambda: list(Video(folder)), lambda: VideoWriter(folder / "b.mp4")):
        with pytest.raises(InputError, match=r"caf\\xe9.* is not UTF-8"):
            use()
