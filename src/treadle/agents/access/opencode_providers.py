"""This module works out which variables and hosts opencode's model providers need."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence

from treadle.agents.access import services
from treadle.agents.access.environment import hosts_of_urls
from treadle.agents.access.services import Service
from treadle.agents.json_object import JsonObject

_USUAL = {
    "opencode": ("OPENCODE_API_KEY", "opencode.ai"),
    "opencode-go": ("OPENCODE_API_KEY", "opencode.ai"),
    "anthropic": ("ANTHROPIC_API_KEY", "api.anthropic.com"),
    "openai": ("OPENAI_API_KEY", "api.openai.com chatgpt.com auth.openai.com"),
    "google": (
        "GOOGLE_GENERATIVE_AI_API_KEY GEMINI_API_KEY GOOGLE_API_KEY",
        "generativelanguage.googleapis.com",
    ),
    "openrouter": ("OPENROUTER_API_KEY", "openrouter.ai"),
    "vercel": ("AI_GATEWAY_API_KEY", "ai-gateway.vercel.sh"),
    "alibaba": ("DASHSCOPE_API_KEY", "dashscope-intl.aliyuncs.com"),
    "cerebras": ("CEREBRAS_API_KEY", "api.cerebras.ai"),
    "deepinfra": ("DEEPINFRA_API_KEY", "api.deepinfra.com"),
    "deepseek": ("DEEPSEEK_API_KEY", "api.deepseek.com"),
    "fireworks-ai": ("FIREWORKS_API_KEY", "api.fireworks.ai"),
    "groq": ("GROQ_API_KEY", "api.groq.com"),
    "minimax": ("MINIMAX_API_KEY", "api.minimax.io"),
    "mistral": ("MISTRAL_API_KEY", "api.mistral.ai"),
    "moonshotai": ("MOONSHOT_API_KEY", "api.moonshot.ai"),
    "ollama-cloud": ("OLLAMA_API_KEY", "ollama.com"),
    "togetherai": ("TOGETHER_API_KEY", "api.together.xyz"),
    "xai": ("XAI_API_KEY", "api.x.ai"),
    "zai": ("ZHIPU_API_KEY", "api.z.ai"),
    "zai-coding-plan": ("ZHIPU_API_KEY", "api.z.ai"),
}
"""Each provider has its variables and its hosts. These keys give access to nothing but models."""
_ONLY_IF_CHOSEN = {
    "github-copilot": ("GITHUB_TOKEN", "api.githubcopilot.com"),
    "gitlab": ("GITLAB_TOKEN", "gitlab.com cloud.gitlab.com"),
    "huggingface": ("HF_TOKEN", "router.huggingface.co"),
}
_REFERENCE = re.compile(r"\{env:(\w+)\}")


def needed(
    configs: Sequence[JsonObject], model: str, logins: JsonObject, env: Mapping[str, str]
) -> Iterator[Service]:
    """Yield what opencode needs, given the user's configuration and the call's `model`.

    `logins` holds its saved logins by provider. The agent can change those, so they open hosts but
    no variables.
    """
    chosen = {_expand(name, env).partition("/")[0] for name in (model, *_named_in(configs))}
    for name, (variables, hosts) in (_USUAL | _ONLY_IF_CHOSEN).items():
        keys = variables.split() if name in _USUAL or name in chosen else []
        # Without any login, opencode uses its own free models.
        is_used = name in (*chosen, "opencode") or logins.get(name) or any(map(env.get, keys))
        yield Service(keys, hosts_of_urls(*hosts.split()) if is_used else ())
    urls = ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL")
    yield Service(urls, hosts_of_urls(*(env.get(name, "") for name in urls)))
    for config in configs:
        for provider in config.members("provider").values():
            yield _configured(provider, env)
    yield from _clouds(chosen, configs, env)


def _named_in(configs: Sequence[JsonObject]) -> Iterator[str]:
    """Yield the providers that the configuration names, alone or as PROVIDER/MODEL."""
    for config in configs:
        yield from (config.text("model"), config.text("small_model"))
        yield from (*config.members("provider"), *config.texts("enabled_providers"))
        yield from (agent.text("model") for agent in config.members("agent").values())


def _configured(provider: JsonObject, env: Mapping[str, str]) -> Service:
    references = _REFERENCE.findall(json.dumps([provider.get("options"), provider.get("api")]))
    urls = (provider.text(key) for key in ("options.baseURL", "options.endpoint", "api"))
    hosts = hosts_of_urls(*(_expand(url, env) for url in urls))
    return Service([*provider.texts("env"), *references], hosts)


def _clouds(
    chosen: set[str], configs: Sequence[JsonObject], env: Mapping[str, str]
) -> Iterator[Service]:
    def option(provider: str, name: str) -> str:
        values = (config.text(f"provider.{provider}.options.{name}") for config in configs[::-1])
        return _expand(next(filter(None, values), ""), env)

    if "amazon-bedrock" in chosen:
        yield services.bedrock(env, option("amazon-bedrock", "region"))
    for name in chosen & {"google-vertex", "google-vertex-anthropic"}:
        variables = ("GOOGLE_VERTEX_LOCATION", "GOOGLE_CLOUD_LOCATION", "VERTEX_LOCATION")
        regions = (option(name, "location"), *(env.get(variable, "") for variable in variables))
        yield services.vertex(*(regions if any(regions) else ["us-central1"]))
    if "azure" in chosen:
        resource = option("azure", "resourceName") or env.get("AZURE_RESOURCE_NAME", "")
        host = resource and f"{resource}.openai.azure.com"
        yield Service(["AZURE_API_KEY", "AZURE_RESOURCE_NAME"], hosts_of_urls(host))


def _expand(text: str, env: Mapping[str, str]) -> str:
    return _REFERENCE.sub(lambda match: env.get(match[1], ""), text)
