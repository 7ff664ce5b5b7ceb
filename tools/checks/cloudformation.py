"""A stand-in for CloudFormation in one Region, which models only naming, replacement and deletion.

SAM's own translator expands the template. The resource schemas that AWS publishes and cfn-lint ships say which
properties name a resource, and which properties replace the resource when they change.
"""

import json
import re
import shutil
import uuid
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from checks.harness import aws_env, run

# Runs in the Python environment that SAM is installed in, and calls no service.
TRANSLATE = """
import json, re, sys
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse
template = yaml_parse(re.sub("CodeUri: .*", "CodeUri: s3://bucket/code", open(sys.argv[1]).read()))
print(json.dumps(Translator(None, Parser()).translate(template, {}, get_managed_policy_map=dict)))
"""
PARTITIONS = {
    "us-east-1": ("aws", "amazonaws.com"),
    "us-gov-west-1": ("aws-us-gov", "amazonaws.com"),
    "cn-north-1": ("aws-cn", "amazonaws.com.cn"),
}
# Lambda creates a log group again for lines that arrive late, and a deleted secret can have a recovery window.
OUTLIVE_DELETION = {"AWS::Logs::LogGroup", "AWS::SecretsManager::Secret"}
# IoT Core refuses to delete a policy that is attached to a certificate, and the stand-in assumes that all are.
REFUSE_DELETION = {"AWS::IoT::Policy"}
NO_VALUE = object()


class StackFailure(Exception):
    """CloudFormation would roll back, or leave the stack in DELETE_FAILED."""


@cache
def translate(template: Path, region: str) -> Any:
    """The template as plain CloudFormation, after SAM's transform."""
    python = Path(shutil.which("sam") or "").resolve().parent / "python3"
    env = aws_env("http://127.0.0.1:9") | {"AWS_REGION": region, "AWS_DEFAULT_REGION": region}
    return json.loads(run([python, "-c", TRANSLATE, template], env))


@cache
def create_only_properties(kind: str) -> list[str]:
    """The properties that cannot change without replacing the resource."""
    schemas = files("cfnlint") / "data" / "schemas"
    digest = json.loads((schemas / "providers" / "us-east-1.json").read_text())[kind]
    schema = json.loads((schemas / "resources" / f"{digest}.json").read_text())
    paths = schema.get("createOnlyProperties", []) + schema.get("conditionalCreateOnlyProperties", [])
    return [path.removeprefix("/properties/") for path in paths]


@dataclass
class Resource:
    """A resource of a stack, with its properties evaluated."""

    kind: str
    properties: dict[str, Any]
    is_kept_on_delete: bool
    is_kept_on_replace: bool

    @property
    def name(self) -> tuple[str, ...] | None:
        """The identity that must be unique in the Region, or `None` if CloudFormation generates the name."""
        given = [key for key in create_only_properties(self.kind) if key in self.properties]
        # FunctionName does not identify a permission, since a function can have many permissions.
        if self.kind == "AWS::Lambda::Permission" or not any(key.endswith("Name") for key in given):
            return None
        return (self.kind, *(self.properties[key] for key in given if key.endswith(("Name", "Id"))))

    def is_replaced_by(self, new: "Resource") -> bool:
        return any(self.properties.get(key) != new.properties.get(key) for key in create_only_properties(self.kind))


@dataclass
class Stack:
    """A deployed template, with its conditions and intrinsic functions evaluated."""

    region: str
    name: str
    id: str
    template: Any
    parameters: dict[str, str]
    resources: dict[str, Resource] = field(init=False)

    def __post_init__(self) -> None:
        self.resources = {
            logical_id: Resource(
                kind=resource["Type"],
                properties=self.evaluate(resource.get("Properties", {})),
                is_kept_on_delete=resource.get("DeletionPolicy", "").startswith("Retain"),
                is_kept_on_replace=resource.get("UpdateReplacePolicy") == "Retain",
            )
            for logical_id, resource in self.template["Resources"].items()
            if self.is_enabled(resource)
        }

    def of_kind(self, kind: str) -> dict[str, dict[str, Any]]:
        return {name: resource.properties for name, resource in self.resources.items() if resource.kind == kind}

    def output(self, name: str) -> Any:
        return self.evaluate(self.template["Outputs"][name]["Value"])

    def is_enabled(self, resource: Any) -> bool:
        return "Condition" not in resource or bool(self.evaluate(self.template["Conditions"][resource["Condition"]]))

    def reference(self, name: str) -> Any:
        partition, suffix = PARTITIONS[self.region]
        known = self.parameters | {
            "AWS::AccountId": "123456789012",
            "AWS::NoValue": NO_VALUE,
            "AWS::Partition": partition,
            "AWS::Region": self.region,
            "AWS::StackId": f"arn:{partition}:cloudformation:{self.region}:123456789012:stack/{self.name}/{self.id}",
            "AWS::StackName": self.name,
            "AWS::URLSuffix": suffix,
        }
        if name in known:
            return known[name]
        resource = self.template["Resources"][name.split(".")[0]]
        if not self.is_enabled(resource):
            raise StackFailure(f"unresolved resource dependency {name}")
        if "." not in name and resource["Type"] == "AWS::IoT::TopicRule":
            return self.evaluate(resource["Properties"]["RuleName"])
        return f"{name}-{self.id}"

    def substitute(self, text: str, variables: dict[str, Any]) -> str:
        def value(match: re.Match[str]) -> str:
            name = match[1]
            return str(self.evaluate(variables[name]) if name in variables else self.reference(name))

        return re.sub(r"\$\{([^!}][^}]*)}", value, text).replace("${!", "${")

    def evaluate(self, value: Any) -> Any:
        match value:
            case {"Ref": name}:
                return self.reference(name)
            case {"Fn::GetAtt": parts}:
                return self.reference(".".join(parts))
            case {"Fn::Sub": str(text)}:
                return self.substitute(text, {})
            case {"Fn::Sub": [text, variables]}:
                return self.substitute(text, variables)
            case {"Fn::If": [condition, if_true, if_false]}:
                return self.evaluate(if_true if self.is_enabled({"Condition": condition}) else if_false)
            case {"Fn::Equals": [left, right]}:
                return str(self.evaluate(left)) == str(self.evaluate(right))
            case {"Fn::Not": [condition]}:
                return not self.evaluate(condition)
            case {"Fn::And": conditions}:
                return all(self.evaluate(conditions))
            case {"Fn::Or": conditions}:
                return any(self.evaluate(conditions))
            case {"Fn::Join": [separator, parts]}:
                return separator.join(self.evaluate(parts))
            case {"Fn::Split": [separator, text]}:
                return self.evaluate(text).split(separator)
            case {"Fn::Select": [index, items]}:
                return self.evaluate(items)[int(index)]
            case dict():
                assert not any(key.startswith("Fn::") for key in value), f"the stand-in cannot evaluate {value}"
                members = {key: self.evaluate(member) for key, member in value.items()}
                return {key: member for key, member in members.items() if member is not NO_VALUE}
            case list():
                return [item for item in map(self.evaluate, value) if item is not NO_VALUE]
        return value


def resolve_parameters(template: Any, given: dict[str, str]) -> dict[str, str]:
    """The value of each parameter of the template: the given value, or else the default."""
    parameters = {}
    for name, declaration in template["Parameters"].items():
        parameters[name] = given.get(name, str(declaration["Default"]))
        if not re.fullmatch(declaration.get("AllowedPattern", ".*"), parameters[name]):
            raise StackFailure(f"parameter {name} must match its pattern")
    return parameters


@dataclass
class Region:
    """The stacks of one account in one Region."""

    name: str = "us-east-1"
    stacks: dict[str, Stack] = field(default_factory=dict)
    # Resources that still exist, but no longer belong to a stack.
    orphans: list[Resource] = field(default_factory=list)

    def deploy(self, name: str, template: Path, overrides: dict[str, str]) -> Stack:
        """Creates or updates a stack. As with `sam deploy`, a parameter that is not given keeps its value."""
        translated = translate(template, self.name)
        old = self.stacks.get(name)
        parameters = resolve_parameters(translated, (old.parameters if old else {}) | overrides)
        stack_id = old.id if old else str(uuid.uuid4())
        new = Stack(self.name, name, stack_id, translated, parameters)

        before = old.resources if old else {}
        in_stacks = [resource for stack in self.stacks.values() for resource in stack.resources.values()]
        taken = {resource.name for resource in self.orphans + in_stacks} - {None}
        for logical_id, resource in new.resources.items():
            is_created = logical_id not in before or before[logical_id].is_replaced_by(resource)
            if is_created and resource.name in taken:
                raise StackFailure(f"{logical_id} already exists: {resource.name}")
        for logical_id, resource in before.items():
            if logical_id not in new.resources:
                self.remove(logical_id, resource, resource.is_kept_on_delete)
            elif resource.is_replaced_by(new.resources[logical_id]):
                self.remove(logical_id, resource, new.resources[logical_id].is_kept_on_replace)
        self.stacks[name] = new
        return new

    def roll_back(self, old: Stack) -> None:
        """Returns to `old`, as if the update that followed had failed at its last step."""
        for logical_id, resource in self.stacks[old.name].resources.items():
            before = old.resources.get(logical_id)
            if before is None or before.is_replaced_by(resource):
                self.remove(logical_id, resource, is_kept=False)
        self.stacks[old.name] = old

    def delete(self, name: str) -> None:
        for logical_id, resource in self.stacks.pop(name).resources.items():
            self.remove(logical_id, resource, resource.is_kept_on_delete)

    def remove(self, logical_id: str, resource: Resource, is_kept: bool) -> None:
        if not is_kept and resource.kind in REFUSE_DELETION:
            raise StackFailure(f"{logical_id} is attached, and cannot be deleted")
        if is_kept or resource.kind in OUTLIVE_DELETION:
            self.orphans.append(resource)
