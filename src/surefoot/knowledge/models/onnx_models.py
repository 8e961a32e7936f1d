"""Finds a model in a folder or on the Hugging Face hub, and runs it with ONNX Runtime."""

import hashlib
import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from filelock import FileLock
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from surefoot.knowledge.machine import cores

# Best first: 8-bit weights run about twice as fast, at a quarter of the size.
_WEIGHTS = [
    "onnx/model_quantized.onnx",
    "onnx/model_quint8_avx2.onnx",
    "onnx/model.onnx",
    "model_quantized.onnx",
    "model.onnx",
    "model.safetensors",
]
_SETTINGS = ["tokenizer.json", "config*.json", "sentence_bert_config.json", "1_Pooling/config.json"]
# Time grows faster than length, and no passage needs more.
MAX_TOKENS = 512
_HUB_SECONDS = 10


class OnnxModel:
    def __init__(self, name: str) -> None:
        self._folder = Path(name).expanduser() if Path(name).expanduser().is_dir() else _from_hub(name)
        weights = _weights_in(self._folder)
        if weights is None:
            raise FileNotFoundError(f"{self._folder} lacks tokenizer.json, or model.onnx or model.safetensors")
        graph = _converted(weights, self.config("config.json")) if weights.suffix == ".safetensors" else weights
        with graph.open("rb") as file:
            self.digest = hashlib.file_digest(file, "sha256").hexdigest()[:12]
        options = onnxruntime.SessionOptions()
        # Each text gets one thread. Running several texts at once uses the cores better.
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        # The fused SkipLayerNorm operator measured four times slower than its parts, so it is turned off.
        self._session = onnxruntime.InferenceSession(
            graph, options, providers=["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
        )
        self._wanted = [each.name for each in self._session.get_inputs()]
        tokenizer = Tokenizer.from_file(str(self._folder / "tokenizer.json"))
        trained_on = self.config("sentence_bert_config.json").get("max_seq_length") or MAX_TOKENS
        tokenizer.padding, tokenizer.truncation = None, Truncation(min(trained_on, MAX_TOKENS))
        self._tokenizer = tokenizer.compile()

    def config(self, name: str) -> dict[str, Any]:
        path = self._folder / name
        return dict(json.loads(path.read_bytes())) if path.exists() else {}

    def run(self, inputs: Sequence[str | tuple[str, str]]) -> list[NDArray[np.float32]]:
        """The first output for each text, or pair of texts."""
        if len(inputs) == 1:
            return [self._run(inputs[0])]
        with ThreadPoolExecutor(cores()) as pool:
            return list(pool.map(self._run, inputs))

    def _run(self, texts: str | tuple[str, str]) -> NDArray[np.float32]:
        # Texts are never batched: an 8-bit model scales by the whole batch, so one vector would depend on the others.
        tokens = self._tokenizer.encode(texts)
        known = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
            "position_ids": range(len(tokens.ids)),
        }
        feed = {name: np.array([known[name]], np.int64) for name in self._wanted}
        return np.asarray(self._session.run(None, feed)[0][0], np.float32)


def _weights_in(folder: Path) -> Path | None:
    found = (folder / name for name in _WEIGHTS if (folder / name).exists())
    return next(found, None) if (folder / "tokenizer.json").exists() else None


def _from_hub(name: str) -> Path:
    import huggingface_hub as hub

    if name.startswith((".", "/", "~")):
        raise FileNotFoundError("there is no such folder")
    # A cached copy is preferred, so that searches need no network and an update on the hub changes no vector.
    cached = hub.try_to_load_from_cache(name, "tokenizer.json")
    if isinstance(cached, str) and _weights_in(Path(cached).parent):
        return Path(cached).parent
    offered = {file.rfilename for file in hub.model_info(name, timeout=_HUB_SECONDS).siblings or ()}
    # The weights come last, so that their presence means a whole copy.
    folder = Path(hub.snapshot_download(name, allow_patterns=_SETTINGS))
    if best := next((weights for weights in _WEIGHTS if weights in offered), None):
        hub.hf_hub_download(name, best)
    return folder


def _converted(weights: Path, config: dict[str, Any]) -> Path:
    if config.get("model_type") != "bert" or config.get("hidden_act", "gelu") != "gelu":
        raise ValueError("it has no ONNX file, and only BERT models are converted from safetensors")
    source = weights.resolve()
    key = hashlib.sha256(f"{source} {source.stat().st_size} {source.stat().st_mtime_ns}".encode()).hexdigest()[:32]
    graph = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "surefoot" / f"{key}.onnx"
    if not graph.exists():
        from surefoot.knowledge.models.bert import bert_graph

        graph.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(graph.with_suffix(".lock")):
            if not graph.exists():
                graph.with_suffix(".part").write_bytes(bert_graph(weights, config))
                graph.with_suffix(".part").replace(graph)
    return graph
