"""The sample database with an API and a scripted model, both on loopback."""

import asyncio
import contextlib
import datetime
import json
from dataclasses import dataclass

from surefoot import Engine
from surefoot.apps.data import flows, questions, sources
from surefoot.apps.data.sample.company import write_database
from tests.provider import Provider
from tests.steps.site import Site, reply

TOKEN = "api-token-0123456789"
_ID = [{"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}]
_USER = {"type": "object", "properties": {"status": {"type": "integer", "enum": [0, 1]}}, "required": ["status"]}
_USER_BODY = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/User"}}}}
API = {
    "openapi": "3.0.3",
    "paths": {
        "/users/{id}": {
            "parameters": _ID,
            "get": {"operationId": "getUser"},
            "put": {"operationId": "editUser", "summary": "Enable or disable a user", "requestBody": _USER_BODY},
        },
        "/orders/{id}/cancel": {
            "parameters": _ID,
            "post": {"operationId": "cancelOrder", "summary": "Cancel an order"},
        },
    },
    "components": {"schemas": {"User": _USER}},
}


def add(store, name, url, **details):
    sources.add(store, name, url, sources.Details(**details))
    return refresh(store, name)


def refresh(store, name):
    return flows.catalogue_flow().run({"source": name}, db=store.settings.db)["publish"]


def understood(kind, *keywords, question=""):
    return {"kind": kind, "keywords": list(keywords), "question": question}


def presented(answer="Here they are.", *follow_ups):
    return {"answer": answer, "followUps": list(follow_ups)}


@dataclass
class Shop:
    store: object
    url: str
    provider: Provider
    site: Site

    def script(self, *replies):
        self.provider.script(
            *(json.dumps(each, ensure_ascii=False) if isinstance(each, dict) else each for each in replies)
        )

    def ask(self, question, *replies, source="sample", then=None, flow=None):
        """The outcome once it ends or waits. `then(run, outcome)` is awaited at the first of those, and it goes on."""
        self.script(*replies)

        async def standing(run):
            while not (asked := questions.outcome(await run.describe()))["waitingFor"]:
                if asked["state"] in ("finished", "error", "terminated"):
                    break
                await asyncio.sleep(0.01)
            return asked | {"notes": [each["data"] for each in await run.events() if each["kind"] == "step.note"]}

        async def work():
            async with Engine(self.store.settings.db, **self.provider.settings()) as engine:
                run = await engine.submit(flow or flows.ask_flow(), {"source": source, "question": question})
                asked = await standing(run)
                return await standing(await then(run, asked | {"engine": engine}) or run) if then else asked

        return asyncio.run(work())

    def prompt(self, number):
        return "\n".join(message["content"] for message in self.provider.requests[number]["messages"])


def replying(text=None, approved=None):
    async def then(run, asked):
        digest = asked["request"] and asked["request"]["digest"]
        await questions.answer(asked["engine"], run.id, questions.Reply(text, approved, digest, asked["waitId"]))

    return then


@contextlib.contextmanager
def opened(store, folder, today=None):
    write_database(folder / "sample.db", today or datetime.date.today())
    with Provider() as provider, Site() as site:
        site.replies = [reply(body={"ok": True})]
        url, headers = f"sqlite:///{folder}/sample.db", {"X-Tenant": f"Bearer {TOKEN}"}
        add(store, "sample", url, openapi=API, api_url=f"{site.url}/api", api_headers=headers)
        yield Shop(store, url, provider, site)
