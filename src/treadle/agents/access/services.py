"""This module describes the services at which CLIs reach models, and the clouds they share."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from treadle.agents.access.environment import hosts_of_urls


class Service(NamedTuple):
    """A CLI logs in to a service with these variables, and reaches it at these hosts."""

    variables: Sequence[str] = ()
    hosts: Sequence[str] = ()


def aws_region(env: Mapping[str, str]) -> str:
    return env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or "us-east-1"


def bedrock(env: Mapping[str, str], region: str = "") -> Service:
    region = region or aws_region(env)
    names = ("bedrock-runtime", "bedrock", "sts", "oidc", "portal.sso")
    hosts = hosts_of_urls(
        *(f"{name}.{region}.amazonaws.com" for name in names),
        f"bedrock-mantle.{region}.api.aws",
        *(url for name, url in env.items() if name.startswith("AWS_ENDPOINT_URL")),
    )
    return Service(["AWS_*"], hosts)


def vertex(*regions: str) -> Service:
    """Return Vertex AI's global endpoint, and those of the regions that are not empty."""
    regional = (
        f"aiplatform.{region}.rep.googleapis.com"
        if region in ("us", "eu")
        else f"{region}-aiplatform.googleapis.com"
        for region in regions
        if region not in ("", "global")
    )
    names = ("aiplatform", "oauth2", "sts", "iamcredentials")
    hosts = hosts_of_urls(*(f"{name}.googleapis.com" for name in names), *regional)
    return Service(["GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_*"], hosts)


def variables_of(services: Sequence[Service]) -> list[str]:
    return sorted({name for service in services for name in service.variables if name})


def hosts_of(services: Sequence[Service]) -> list[str]:
    return sorted({host for service in services for host in service.hosts})
