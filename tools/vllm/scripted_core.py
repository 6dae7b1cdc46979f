"""A script in place of vLLM's whole engine core.

It runs on every release, and sends each token as a chunk of its own however busy the machine is.
"""

import asyncio
import json
import os
import time
from collections import deque
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, ClassVar

from scripted_model import reply_for
from tokenizers import Tokenizer


class Script:
    """The scripted model, in tokens."""

    def __init__(self, model: str) -> None:
        self.tokenizer = Tokenizer.from_file(f"{model}/tokenizer.json")

    def reply_to(self, request: Any) -> deque[int]:
        prompt = self.tokenizer.decode(request.prompt_token_ids, skip_special_tokens=False)
        said = reply_for(prompt, schema_of(request.sampling_params))
        return deque(self.tokenizer.encode(said, add_special_tokens=False).ids)


def schema_of(params: Any) -> Any:
    """The JSON schema that the reply is held to, if there is one."""
    format_ = params.structured_outputs
    schema = format_ and (format_.json or (format_.json_object and {"type": "object"}))
    return json.loads(schema) if isinstance(schema, str) else schema


@dataclass
class Job:
    params: Any  # vllm.SamplingParams
    todo: deque[int]
    prompt_length: int
    sent: int = 0


class ScriptedCore:
    """Stands in for vLLM's EngineCoreClient: one token a request each step."""

    collectors: ClassVar[list[Any]] = []  # front-end queues that were handed a token this step

    def __init__(self, vllm_config: Any, **_: Any) -> None:
        self.script = Script(vllm_config.model_config.model)
        self.delay = float(os.environ.get("SCRIPTED_TOKEN_DELAY", "0"))
        self.jobs: dict[str, Job] = {}
        self.wake = asyncio.Event()
        self.engine_ranks_managed = [0]
        self.resources = SimpleNamespace(engine_dead=False, stop_requested=False)
        self.engine_status: dict[int, Any] = {}
        vllm_config.cache_config.num_gpu_blocks = 1024

    async def add_request_async(self, request: Any) -> None:
        reply, length = self.script.reply_to(request), len(request.prompt_token_ids)
        self.jobs[request.request_id] = Job(request.sampling_params, reply, length)
        self.wake.set()

    async def abort_requests_async(self, request_ids: list[str]) -> None:
        for request_id in request_ids:
            if self.jobs.pop(request_id, None):
                self.wake.set()  # one more step, to report the new number of running requests

    async def get_output_async(self) -> Any:
        from vllm.v1.engine import EngineCoreOutputs
        from vllm.v1.metrics.stats import SchedulerStats

        # vLLM merges deltas that the HTTP side has not yet taken. Wait for it, so that
        # chunk boundaries repeat from run to run; --stream-interval makes larger ones.
        deadline = time.monotonic() + 0.5
        while any(c.output is not None for c in self.collectors) and time.monotonic() < deadline:
            await asyncio.sleep(0)
        self.collectors.clear()
        await asyncio.sleep(self.delay)
        if not self.jobs:
            await self.wake.wait()
        self.wake.clear()
        outputs = [self.step(request_id) for request_id in list(self.jobs)]
        stats = SchedulerStats(num_running_reqs=len(self.jobs))
        return EngineCoreOutputs(outputs=outputs, scheduler_stats=stats)

    def step(self, request_id: str) -> Any:
        from vllm.v1.engine import EngineCoreOutput, FinishReason

        job = self.jobs[request_id]
        token = job.todo.popleft()
        job.sent += 1
        output = EngineCoreOutput(request_id=request_id, new_token_ids=[token])
        if token in (job.params.stop_token_ids or ()):
            output.finish_reason, output.stop_reason = FinishReason.STOP, token
        elif not job.todo:
            output.finish_reason = FinishReason.STOP
        elif job.sent >= job.params.max_tokens:
            output.finish_reason = FinishReason.LENGTH
        if job.sent == 1 and hasattr(output, "prefill_stats"):
            from vllm.v1.metrics.stats import PrefillStats

            output.prefill_stats = PrefillStats(
                num_prompt_tokens=job.prompt_length, num_computed_tokens=job.prompt_length
            )
        if output.finish_reason is not None:
            del self.jobs[request_id]
        return output

    async def get_supported_tasks_async(self) -> tuple[str, ...]:
        return ("generate",)

    async def reset_mm_cache_async(self) -> None:
        return None

    async def is_sleeping_async(self) -> bool:
        return False

    async def is_scheduler_paused_async(self) -> bool:
        return False

    def dp_engines_running(self) -> bool:
        return False

    def get_engine_ranks(self) -> list[int]:
        return [0]

    def shutdown(self, *_: Any, **__: Any) -> None:
        self.jobs.clear()


def replace_the_engine_core() -> None:
    from vllm.v1.engine.core_client import EngineCoreClient
    from vllm.v1.engine.output_processor import RequestOutputCollector

    real_put = RequestOutputCollector.put

    def put(collector: Any, output: Any) -> None:
        ScriptedCore.collectors.append(collector)
        real_put(collector, output)

    RequestOutputCollector.put = put
    EngineCoreClient.make_async_mp_client = staticmethod(ScriptedCore)
