import signal
import subprocess
import time

from conftest import CPU, command, run_python

from uq_tta_ros.formats.jsonl import read_jsonl


def test_help_loads_nothing_heavy():
    done = run_python("import sys, uq_tta_ros.cli; print({'torch', 'cv2', 'numpy', 'rclpy'} & {*sys.modules})")
    assert done.stdout.strip() == "set()"


def test_an_error_is_one_line_and_a_failing_status(tmp_path):
    done = subprocess.run(
        command("detect", tmp_path, "--out", "a.jsonl", "--method", "papr"), capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (1, "error: method: unknown method 'papr'; did you mean 'paper'?\n")


def test_node_without_ros_says_what_it_lacks():
    done = run_python("import sys; sys.modules['rclpy'] = None; sys.argv[1:] = ['node']; import uq_tta_ros.__main__")
    assert done.returncode == 1 and "needs ROS 2" in done.stderr


def test_ctrl_c_keeps_the_finished_frames(files, labels, tmp_path):
    lines = tmp_path / "detections.jsonl"
    with subprocess.Popen(
        command("replay", files[0].parent, "--labels", labels, "--out", tmp_path, *CPU),
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        while process.poll() is None and not (lines.exists() and lines.read_text().count("\n") >= 3):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        log = process.communicate()[1]
    assert process.returncode == 130 and "finished frames" in log and "Traceback" not in log
    assert 3 <= len(list(read_jsonl(lines))) < len(files)
