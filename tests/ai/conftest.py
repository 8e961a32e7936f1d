import pytest

from surefoot import Engine, Flow, ai
from surefoot.ai.sending import exchange, plan
from surefoot.worker import batch_errand
from tests.ai import hosted as stand_ins
from tests.provider import Provider


@pytest.fixture(autouse=True)
def no_ambient_provider(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    # A port can come round again, with another script behind it.
    exchange._under_v1.clear()
    plan._seen_thinking.clear()
    monkeypatch.setattr(batch_errand, "_LEAST_POLL_SECONDS", 0.05)


@pytest.fixture
def provider():
    with Provider() as running:
        yield running


@pytest.fixture
def api():
    return "openai"


both_apis = pytest.mark.parametrize("api", ["openai", "anthropic"])


class Steps:
    """Runs one step on a real engine. `run` is the latest run's JSON."""

    def __init__(self, db_url, settings):
        self.db_url, self.settings, self.run = db_url, settings, None

    async def __call__(self, fn, attempts=1, **options):
        flow = Flow("one")
        flow.add("step", fn, attempts=attempts, backoff=0, **options)
        async with Engine(self.db_url, flows=[flow], **self.settings) as engine:
            run = await engine.submit(flow, {})
            try:
                return (await run.result())["step"]
            finally:
                self.run = await run.describe()

    async def ask(self, prompt="Hello", attempts=1, **arguments):
        replies = []

        async def step(ctx):
            replies.append(await ai.aask(ctx, prompt, **arguments))

        await self(step, attempts)
        return replies[-1]

    @property
    def step(self):
        return self.run["steps"][0]


PROVIDERS = ["OpenAI", "Anthropic", "DeepSeek", "Qwen", "Gemini", "OpenRouter", "Ollama"]


def settings_of(host, model=None):
    """At its own address a provider needs no naming, but on loopback only its own models' names give it away."""
    name = type(host).__name__
    named = {"model_provider": name} if name in ("OpenRouter", "Ollama") else {}
    return host.settings() | named | ({"model": model} if model else {})


def at(*cases):
    """Each is a provider, or a provider and one of its models."""
    return pytest.mark.parametrize("host", cases, indirect=True)


@pytest.fixture
def host(request):
    name, _, model = request.param.partition(" ")
    with getattr(stand_ins, name)() as running:
        running.model = model or running.model
        yield running
        assert not running.violations


QUICK = {"batch_gather_seconds": 0.5, "sweep_seconds": 0.05, "lease_seconds": 1.5}


@pytest.fixture
def gather_seconds():
    return QUICK["batch_gather_seconds"]


@pytest.fixture
async def batch_engine(sqlite_url, host, gather_seconds):
    async with Engine(sqlite_url, **host.settings(), **QUICK | {"batch_gather_seconds": gather_seconds}) as running:
        yield running


@pytest.fixture
def hosted(sqlite_url, host):
    return Steps(sqlite_url, settings_of(host))


@pytest.fixture
def steps(sqlite_url, provider, api):
    return Steps(sqlite_url, provider.settings(api))
