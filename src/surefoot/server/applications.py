"""The applications that are installed, and what a server offers with them."""

from collections.abc import Iterable
from functools import cache
from importlib import metadata

from surefoot.model.database import Schema
from surefoot.service.declared import definitions_of
from surefoot.service.flow import Flow
from surefoot.service.offer import Offer
from surefoot.service.service import Service
from surefoot.web import Application


@cache
def applications() -> list[Application]:
    entries = sorted(metadata.entry_points(group="surefoot.applications"), key=lambda entry: entry.name)
    return [entry.load() for entry in entries]


def application_schemas() -> list[Schema]:
    definitions = (member for each in applications() for flow in each.flows for member in definitions_of(flow))
    return list({schema.name: schema for definition in definitions for schema in definition.schemas}.values())


def open_offer(service: Service, started: Iterable[Flow]) -> Offer:
    return Offer(service, started, [flow for each in applications() for flow in each.flows])
