#!/usr/bin/env python3
"""Checks each built-in watch, catalog entry and snapshot recipe against its provider's own schema. Needs Python 3.11 or later.

usage: scripts/check-watches.py [FILE...]      default: every data file

It fetches Terraform and the providers, which take about 2 GB, and keeps their schemas in target/schemas. It names
the providers that are not pinned here, and so are not checked.
"""
import fnmatch
import json
import os
import re
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parent.parent
SOURCES = CHECKOUT / "src"
TERRAFORM = "terraform-1.15.5"
PROVIDERS = {
    "aws": "6.46.0", "azurerm": "4.74.0", "google": "7.33.0", "kubernetes": "3.1.0", "github": "5.45.0",
    "keycloak": "5.7.0", "oci": "8.3.0", "postgresql": "1.26.0", "vault": "5.9.0",
}
PATHS_IN_AN_ELEMENT = ["age", "prefix", "one_of", "all_of", "at_least", "at_most"]
Json = dict[str, Any]
unchecked: set[str] = set()


@cache
def schemas(provider: str) -> Json:
    """The schema of each resource type and each action."""
    pinned = f"terraform-provider-{provider}-{PROVIDERS[provider]}"
    root = CHECKOUT / "target/schemas" / pinned
    if not (root / "schema.json").exists():
        subprocess.run([CHECKOUT / "scripts/tools", TERRAFORM, pinned], check=True)
        root.mkdir(parents=True, exist_ok=True)
        required = {provider: {"source": f"hashicorp/{provider}", "version": PROVIDERS[provider]}}
        (root / "main.tf.json").write_text(json.dumps({"terraform": {"required_providers": required}}))
        terraform = CHECKOUT / ".tools" / TERRAFORM / "bin/terraform"
        env = os.environ | {"TF_CLI_CONFIG_FILE": str(CHECKOUT / ".tools/terraformrc"), "CHECKPOINT_DISABLE": "1"}
        subprocess.check_output([terraform, "init"], cwd=root, env=env)
        printed = subprocess.check_output([terraform, "providers", "schema", "-json"], cwd=root, env=env)
        (root / "schema.json").write_bytes(printed)
    (only,) = json.loads((root / "schema.json").read_text())["provider_schemas"].values()
    return {name: schema["block"] for name, schema in (only["resource_schemas"] | only.get("action_schemas", {})).items()}


def inside(schema: Any, name: str) -> Any:
    """What a block or a type holds under a name; None if nothing. A schema cannot see into JSON or a dynamic value."""
    if isinstance(schema, dict):
        attribute = schema.get("attributes", {}).get(name, {})
        return attribute.get("type") or attribute.get("nested_type") or schema.get("block_types", {}).get(name, {}).get("block")
    if isinstance(schema, list):
        kind, content = schema
        return content.get(name) if kind == "object" else content if kind == "map" else inside(content, name)
    return schema if schema in ("string", "dynamic") else None


def has_path(schema: Any, path: str) -> bool:
    for name in path.split("."):
        schema = inside(schema, name)
    return schema is not None


def paths_in(conditions: list[str]) -> list[str]:
    return [re.split("!?=", condition)[0].strip() for condition in conditions if not condition.endswith("|")]


def faults_of(pattern: str, paths: list[str]) -> Iterator[str]:
    """A plain type has to have every path; of the types that a wildcard matches, one has to."""
    provider = pattern.split("_")[0]
    if provider not in PROVIDERS:
        unchecked.update({provider} - {"*"})
        return
    types = [schemas(provider)[name] for name in fnmatch.filter(schemas(provider), pattern)]
    if not types:
        yield f"there is no type {pattern}"
    elif not any(all(has_path(schema, path) for path in paths) for schema in types):
        missing = [path for path in paths if not any(has_path(schema, path) for schema in types)]
        yield f"{pattern} has no {', '.join(missing or paths)}"


def faults_of_watch(watch: Json) -> Iterator[str]:
    in_element = paths_in(watch.get("where", [])) + [path for key in PATHS_IN_AN_ELEMENT for path in watch.get(key, [])]
    paths = [watch["attribute"], *watch.get("also", []), *paths_in(watch.get("if", []) + watch.get("if_before", []))]
    paths += [f"{watch['attribute']}.{path}" for path in in_element]
    paths += [watch["on_create"]] if "on_create" in watch else []
    paths += watch.get("key", []) if watch["when"] in ("takes_over", "wipes") else []
    for pattern in watch["match"]:
        yield from faults_of(pattern, paths)


def faults_of_recipe(recipe: Json) -> Iterator[str]:
    maker, arguments = recipe.get("resource") or recipe["action"], recipe["arguments"]
    made = [*arguments, *(["timeouts.create"] if recipe.get("waits") else [])]
    yield from faults_of(maker, made + ([recipe.get("id", "id")] if "resource" in recipe else []))
    for name, attribute in schemas(maker.split("_")[0])[maker]["attributes"].items():
        if attribute.get("required") and name not in arguments:
            yield f"{maker} needs {name}"
    read = re.findall(r"\{([a-z_.]+)", " ".join([*arguments.values(), recipe.get("id", "")]))
    restoring = [re.sub(r" \{ ", ".", line.split(" =")[0]) for line in recipe["restore"].splitlines() if line[0] != "#"]
    for name in recipe["match"]:
        yield from faults_of(name, read + restoring + paths_in(recipe.get("if", [])))


def check(file: Path) -> list[str]:
    if file.name == "snapshots.toml":
        faults = [fault for recipe in tomllib.loads(file.read_text())["recipe"] for fault in faults_of_recipe(recipe)]
    elif file.suffix == ".toml":
        entries = tomllib.loads(file.read_text())["watch"]
        faults = [fault for watch in entries for fault in faults_of_watch(watch)]
    else:
        entries = [line.split("\t") for line in file.read_text().splitlines() if line and not line.startswith("#")]
        # A condition may be about an earlier release of the provider, so only the type is looked up.
        faults = [fault for row in entries for fault in faults_of(row[0], [])]
        if file.name == "entries.tsv":
            stated = [(row[0], row[1].split("|")) for row in entries if "*" not in row[0]]
            faults += [fault for name, paths in stated for fault in faults_of(name, paths)]
    for fault in faults:
        print(f"{file.name}: {fault}")
    return faults


every = [
    *SOURCES.glob("detect/watches/built_in/*.toml"),
    *SOURCES.glob("model/types/catalog/*"),
    SOURCES / "explain/settings.tsv",
    SOURCES / "snapshots/snapshots.toml",
]
files = [Path(name) for name in sys.argv[1:]] or sorted(every)
found = [fault for file in files for fault in check(file)]
print("not checked:", *sorted(unchecked))
sys.exit(1 if found else 0)
