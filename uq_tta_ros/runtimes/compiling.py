"""Compiles the pipeline with PyTorch's Inductor in another process, and keeps the result on disk.

Compiling takes a minute or so and holds Python's lock for most of it, so a thread would stall the frames.
"""

import atexit
import hashlib
import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import platformdirs
import torch
from torch import Tensor

from uq_tta_ros.errors import first_line

log = logging.getLogger(__name__)
Function = Callable[[Tensor], Tensor]
_PACKAGE = Path(__file__).parent.parent
_MOST_KEPT = 24  # folders, of about 20 MB each
_CODE, _CONSTANTS = "code.bin", "constants.pt"


class Compiler:
    """One job at a time. After a failure it starts no more, and `report` has been told why."""

    def __init__(self, report: Callable[[str], None]) -> None:
        self._report, self._turn = report, threading.Lock()
        self._jobs: dict[str, threading.Thread] = {}
        self._stopped = False

    def start(self, function: Function, frames: Tensor, key: str, adopt: Callable[[Function], None]) -> None:
        """Returns at once. `key` names all that the function depends on but its input's shape and our code."""
        gpu = torch.cuda.get_device_name(frames.device) if frames.is_cuda else ""
        key = f"{key} {frames.shape} {gpu} {torch.__version__}"
        if key not in self._jobs and not self._stopped:
            self._jobs[key] = threading.Thread(target=self._work, args=(function, frames, key, adopt), daemon=True)
            self._jobs[key].start()
            _running.add(self._jobs[key])

    def wait(self) -> None:
        for job in list(self._jobs.values()):
            job.join()

    def _work(self, function: Function, frames: Tensor, key: str, adopt: Callable[[Function], None]) -> None:
        with self._turn:
            try:
                if not (self._stopped or _ending.is_set()):
                    adopt(_compiled(function, frames, key))
                    log.info("A compiled graph now runs batches of shape %s", tuple(frames.shape))
            except Exception as error:  # neither Inductor nor Triton has a common error type
                self._stopped = True
                if not _ending.is_set():
                    self._report(f"the graph cannot be compiled: {first_line(error)}")
            finally:
                _running.discard(threading.current_thread())


_running: set[threading.Thread] = set()
_children: set[int] = set()
_ending = threading.Event()


@atexit.register
def end_compiling() -> None:
    """No compiler outlives the program, and Python is not torn down under one."""
    _ending.set()
    for child in list(_children):
        with suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)
    for job in list(_running):
        job.join()


def _compiled(function: Function, frames: Tensor, key: str) -> Function:
    import torch._inductor as inductor

    if not hasattr(inductor, "standalone_compile") or (frames.is_cuda and not find_spec("triton")):
        raise RuntimeError("that needs Triton, and PyTorch 2.8 or later")
    code = b"".join(
        file.read_bytes() for part in ("core", "models", "runtimes") for file in sorted(_PACKAGE.glob(f"{part}/*.py"))
    )
    cached = (
        platformdirs.user_cache_path("uq_tta_ros") / "compiled" / hashlib.sha256(key.encode() + code).hexdigest()[:32]
    )
    if not cached.exists():
        _compile_apart(function, frames, cached)
    cached.touch()
    try:
        artifact = inductor.CompiledArtifact.load(path=str(cached / _CODE))
        constants = torch.load(cached / _CONSTANTS, frames.device, weights_only=True)
    except Exception:
        shutil.rmtree(cached)  # so the next start makes it again
        raise
    return lambda frames: artifact(frames, *constants)[0]


def _compile_apart(function: Function, frames: Tensor, cached: Path) -> None:
    cached.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cached.parent) as folder:
        job, result = Path(folder, "job"), Path(folder, "result")
        torch.save((function, frames.shape, frames.device), job)
        command = [sys.executable, "-m", __name__, str(job), str(result)]
        paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, env=os.environ | paths, start_new_session=True, text=True, **pipes) as child:  # type: ignore[call-overload]
            _children.add(child.pid)
            if _ending.is_set():
                child.kill()
            _, errors = child.communicate()
            _children.discard(child.pid)
        if child.returncode:
            log.debug("%s", errors)
            raise RuntimeError(errors.strip().splitlines()[-1] if errors.strip() else f"status {child.returncode}")
        with suppress(OSError):  # another process has made the same
            result.rename(cached)
    for old in sorted(cached.parent.iterdir(), key=lambda folder: -folder.stat().st_mtime)[_MOST_KEPT:]:
        shutil.rmtree(old, ignore_errors=True)


def _compile(job: str, result: str) -> None:
    import torch._inductor as inductor
    from torch.fx.experimental.proxy_tensor import make_fx

    os.nice(10)
    torch.set_grad_enabled(False)
    torch.backends.cudnn.allow_tf32 = False
    function, shape, device = torch.load(job, weights_only=False)  # our parent has just written it
    frames = torch.zeros(shape, dtype=torch.uint8, device=device)
    graph = make_fx(lambda frames: [function(frames)], tracing_mode="fake", _allow_non_fake_inputs=True)(frames)
    constants = _lift_constants(graph)
    artifact = inductor.standalone_compile(graph, [frames, *constants], dynamic_shapes="from_example_inputs")
    artifact(frames, *constants)  # its kernels are tuned on the first run
    Path(result).mkdir()
    artifact.save(path=str(Path(result, _CODE)))
    torch.save(constants, Path(result, _CONSTANTS))


def _lift_constants(module: torch.fx.GraphModule) -> list[Tensor]:
    """Makes inputs of the weights and all other tensors that it holds, since a saved artifact keeps only code."""
    graph, inputs, constants = module.graph, {}, []
    (last,) = graph.find_nodes(op="placeholder")
    for node in graph.find_nodes(op="get_attr"):
        if node.target not in inputs:
            constants.append(getattr(module, node.target).detach().clone())
            delattr(module, node.target)
            with graph.inserting_after(last):
                inputs[node.target] = last = graph.placeholder(f"constant_{len(constants)}")
        node.replace_all_uses_with(inputs[node.target])
        graph.erase_node(node)
    graph.set_codegen(torch.fx.graph.CodeGen())
    module.recompile()
    return constants


if __name__ == "__main__":
    try:
        _compile(*sys.argv[1:])
    except Exception as error:
        logging.exception("Compiling failed")
        sys.exit(first_line(error))
