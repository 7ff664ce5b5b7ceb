"""Deploys, upgrades and deletes stacks on a stand-in for CloudFormation.

Several scenarios also run on the template of release 0.1.0 and must fail there, which shows that they can fail.
"""

import json
import re
import tomllib
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from checks.cloudformation import PARTITIONS, Region, Stack, StackFailure
from checks.harness import ROOT, expect

TEMPLATE = ROOT / "template.yaml"
RELEASED = Path(__file__).parent / "released/template-0.1.0.yaml"
CONFIG = (ROOT / "samconfig.toml").read_text()
TABLE = "AWS::DynamoDB::Table"
LOG_GROUP = "AWS::Logs::LogGroup"
PERMISSION = "AWS::Lambda::Permission"
OPTIONAL_PARTS = {
    "Mqtt": "true",
    "SmtpUrl": "smtps://user:word@mail.example.com",
    "MailFrom": "alerts@example.com",
    "OidcIssuer": "https://login.example.com",
    "OidcClientId": "iot",
    "OidcClientSecret": "word",
    "AlarmEmail": "ops@example.com",
}
KEPT_TABLES = {
    "ExistingTables": "true",
    "MetricsStreamArn": "arn:aws:dynamodb:us-east-1:123456789012:table/iot-metrics/stream/2025-08-11T15:00:00.000",
}
# The ends of the source ARNs of the routes that devices call.
DEVICE_PATHS = r"/(metrics|state|write|write_lp|update|update\.json)$|/(api|integrations|channels)/"
KEYS = [f"arn:aws:kms:us-east-1:123456789012:key/0000000{key}-0000-0000-0000-000000000000" for key in (1, 2)]


def sam_settings(config: str, command: str) -> dict[str, Any]:
    """The settings that a SAM command reads from samconfig.toml. The command's section overrides the global one."""
    sections = tomllib.loads(config)["default"]
    global_settings = sections.get("global", {}).get("parameters", {})
    command_settings = sections.get(command, {}).get("parameters", {})
    return dict(global_settings | command_settings)


def overrides(config: str, command: str) -> dict[str, str]:
    """The template parameters that a SAM command reads from samconfig.toml."""
    return dict(pair.split("=", 1) for pair in sam_settings(config, command).get("parameter_overrides", "").split())


def failure_of(scenario: Callable[[Path], object], template: Path) -> str | None:
    """The message with which the scenario fails on this template, or `None` if it succeeds."""
    try:
        scenario(template)
    except StackFailure as error:
        return str(error)
    return None


def second_stack(template: Path) -> None:
    region = Region()
    region.deploy("thingstead", template, {})
    region.deploy("second-stack", template, {"TablePrefix": "second-"})


def second_stack_with_all_parts(template: Path) -> None:
    region = Region()
    region.deploy("thingstead", template, OPTIONAL_PARTS)
    region.deploy("second-stack", template, OPTIONAL_PARTS | {"TablePrefix": "second-"})


def delete_with_mqtt(template: Path) -> None:
    region = Region()
    region.deploy("thingstead", template, OPTIONAL_PARTS)
    region.delete("thingstead")
    region.deploy("thingstead", template, OPTIONAL_PARTS | KEPT_TABLES)


def deploy_again(template: Path) -> None:
    """Deploys again after a deletion: first on the kept tables, then after the tables are deleted too."""
    region = Region()
    for parameters in [{}, KEPT_TABLES]:
        region.deploy("thingstead", template, parameters)
        region.delete("thingstead")
    region.orphans = [resource for resource in region.orphans if resource.kind != TABLE]
    region.deploy("thingstead", template, {})


def check_name_collisions() -> None:
    for scenario, cause in [
        (second_stack, "WorkerFunctionTick already exists"),
        (second_stack_with_all_parts, "MqttRule already exists"),
        (delete_with_mqtt, "MqttDevicePolicy is attached"),
        (deploy_again, "Logs already exists"),
    ]:
        expect(failure_of(scenario, TEMPLATE), None, scenario.__name__)
        found = failure_of(scenario, RELEASED)
        expect(cause in (found or ""), True, f"{scenario.__name__} fails with 0.1.0: {found}")


def check_mqtt_topics() -> None:
    for name, rule in [("thingstead", "thingstead"), ("second-stack", "second_stack")]:
        stack = Region().deploy(name, TEMPLATE, OPTIONAL_PARTS)
        policy = json.dumps(stack.resources["MqttDevicePolicy"].properties)
        is_allowed = f"topic/$aws/rules/{rule}/" in policy
        expect([stack.output("MqttTopic"), is_allowed], [f"$aws/rules/{rule}/DOMAIN/THING", True], f"{name}'s topic")


def check_upgrade() -> None:
    provisioned = {"BillingMode": "PROVISIONED", "ReadCapacity": "40", "WriteCapacity": "90"}
    for parameters in [{}, OPTIONAL_PARTS | provisioned, KEPT_TABLES]:
        region = Region()
        old = region.deploy("sam-app", RELEASED, parameters)
        new = region.deploy("sam-app", TEMPLATE, overrides(CONFIG, "deploy"))
        replaced = {
            name: resource
            for name, resource in old.resources.items()
            if name not in new.resources or resource.is_replaced_by(new.resources[name])
        }
        kinds = sorted({resource.kind for resource in replaced.values()})
        replaceable = [PERMISSION, LOG_GROUP, "AWS::Scheduler::Schedule"]
        expect(kinds, replaceable, "an upgrade replaces only route permissions, log groups and the schedule")
        changed_paths = [
            resource.properties["SourceArn"] for resource in replaced.values() if resource.kind == PERMISSION
        ]
        device_paths = [arn for arn in changed_paths if re.search(DEVICE_PATHS, arn)]
        expect(device_paths, [], "an upgrade leaves the permissions of the devices' routes in place")
        are_kept = all(new.resources[name].is_kept_on_replace for name in old.of_kind(LOG_GROUP))
        expect(are_kept, True, "an upgrade keeps the earlier logs")
        expect(new.of_kind(TABLE) == old.of_kind(TABLE), True, "an upgrade changes no table and no capacity")
    expect(failure_of(upgrade_after_a_rollback, TEMPLATE), None, "an upgrade that was rolled back can be tried again")


def check_route_permissions() -> None:
    """SAM writes a wildcard for each path variable that it knows, and leaves any other in the ARN, where it fails."""
    stack = Region().deploy("thingstead", TEMPLATE, OPTIONAL_PARTS)
    permissions = stack.of_kind(PERMISSION).values()
    denied = []
    for path, methods in stack.resources["Api"].properties["Body"]["paths"].items():
        uri = methods["x-amazon-apigateway-any-method"]["x-amazon-apigateway-integration"]["uri"]
        function = stack.reference(re.findall(r"/functions/(\w+)\.Arn", uri)[0])
        request_path = re.sub(r"\{.*?}", "x", path).removeprefix("/")
        request = f"arn:aws:execute-api:us-east-1:123456789012:{stack.reference('Api')}/$default/GET/{request_path}"
        allowed = [permission["SourceArn"] for permission in permissions if permission["FunctionName"] == function]
        if not any(fnmatch(request, arn) for arn in allowed):
            denied.append(path)
    expect(denied, [], "the API may invoke the function of each route")


def upgrade_after_a_rollback(template: Path) -> None:
    region = Region()
    old = region.deploy("thingstead", RELEASED, OPTIONAL_PARTS)
    region.deploy("thingstead", template, {})
    region.roll_back(old)
    region.deploy("thingstead", template, {})


def check_architectures() -> None:
    default = Region().deploy("thingstead", TEMPLATE, {}).parameters["Architecture"]
    expect(overrides(CONFIG, "build"), {"Architecture": default}, "samconfig.toml has the template's architecture")

    def built_and_deployed(config: str, earlier: str) -> list[str]:
        region = Region()
        region.deploy("thingstead", RELEASED, {"Architecture": earlier})
        functions = region.deploy("thingstead", TEMPLATE, overrides(config, "deploy")).of_kind("AWS::Lambda::Function")
        (deployed,) = {function["Architectures"][0] for function in functions.values()}
        return [overrides(config, "build").get("Architecture", default), deployed]

    for wanted in ["arm64", "x86_64"]:
        config = CONFIG.replace(f"Architecture={default}", f"Architecture={wanted}")
        for earlier in ["arm64", "x86_64"]:
            expect(built_and_deployed(config, earlier), [wanted, wanted], f"an {earlier} stack upgraded to {wanted}")
    other = "x86_64" if default == "arm64" else "arm64"
    guided = f'[default.deploy.parameters]\nparameter_overrides = "Architecture={other}"'
    expect(built_and_deployed(guided, other), [default, other], "what `sam deploy --guided` saves does not match")


def statements(stack: Stack, role: str) -> list[Any]:
    """The statements of every policy that the template gives the role."""
    properties = stack.resources[role].properties
    policies = properties.get("Policies", [])[:]
    for name, policy in (stack.of_kind("AWS::IAM::ManagedPolicy") | stack.of_kind("AWS::IAM::RolePolicy")).items():
        names_role = stack.reference(role) in [policy.get("RoleName"), *policy.get("Roles", [])]
        if names_role or stack.reference(name) in properties.get("ManagedPolicyArns", []):
            policies.append(policy)
    return [statement for policy in policies for statement in policy["PolicyDocument"]["Statement"]]


def check_kms_keys() -> None:
    def keys_of(stack: Stack, role: str) -> list[str]:
        grants = [grant for grant in statements(stack, role) if "kms:Decrypt" in grant["Action"]]
        for grant in grants:
            service = grant["Condition"]["StringLike"]["kms:ViaService"]
            assert fnmatch("dynamodb.us-east-1.amazonaws.com", service) and not fnmatch("s3.us-east-1", service)
        return [key for grant in grants for key in grant["Resource"]]

    switched_off = {"Alerts": "false", "Adapters": "false", "Portal": "false"}
    for keys, parts in [([], {}), (KEYS, {}), (KEYS[:1], switched_off)]:
        stack = Region().deploy("thingstead", TEMPLATE, KEPT_TABLES | parts | {"KmsKeyArns": ",".join(keys)})
        roles = stack.of_kind("AWS::IAM::Role")
        wanted = {role: keys if "dynamodb:" in json.dumps(statements(stack, role)) else [] for role in roles}
        found = {role: keys_of(stack, role) for role in roles}
        expect(found, wanted, f"the roles that use tables, and no others, may decrypt with {len(keys)} keys")

    alias = {"KmsKeyArns": "arn:aws:kms:us-east-1:123456789012:alias/tables"}
    refusal = failure_of(lambda template: Region().deploy("thingstead", template, alias), TEMPLATE)
    expect(refusal, "parameter KmsKeyArns must match its pattern", "an alias, which a policy cannot name, is refused")


def check_small_accounts() -> None:
    stack = Region().deploy("thingstead", TEMPLATE, OPTIONAL_PARTS)
    functions = stack.of_kind("AWS::Lambda::Function")
    reserving = [name for name, function in functions.items() if "ReservedConcurrentExecutions" in function]
    expect(reserving, [], "no function reserves concurrency, which an account with a quota of 10 could not do")
    per_shard = stack.resources["WorkerStream"].properties.get("ParallelizationFactor", 1)
    expect(per_shard, 1, "the stream runs one worker for each shard")

    # CloudFormation may take a RoleName or a PolicyName for a custom name, and CAPABILITY_NAMED_IAM covers both cases.
    is_named = any(resource.name for resource in stack.resources.values() if resource.kind.startswith("AWS::IAM::"))
    needed = "CAPABILITY_NAMED_IAM" if is_named else "CAPABILITY_IAM"
    expect(needed in sam_settings(CONFIG, "deploy")["capabilities"].split(), True, f"samconfig.toml gives {needed}")


def check_partitions() -> None:
    for region, (partition, suffix) in PARTITIONS.items():
        stack = Region(region).deploy("thingstead", TEMPLATE, OPTIONAL_PARTS)
        text = json.dumps([stack.output("Url"), *(resource.properties for resource in stack.resources.values())])
        # Service principals are spelled alike in every partition.
        hosts = re.sub(r'"(Service|Principal)": \[?"\w+\.amazonaws\.com"', "", text)
        arn_partitions = sorted(set(re.findall(r"arn:([\w-]+):", hosts)))
        host_suffixes = sorted(set(re.findall(r"amazonaws\.com[.\w]*", hosts)))
        expect([arn_partitions, host_suffixes], [[partition], [suffix]], f"ARNs and hosts in {region}")


def main() -> None:
    check_name_collisions()
    check_mqtt_topics()
    check_upgrade()
    check_route_permissions()
    check_architectures()
    check_kms_keys()
    check_small_accounts()
    check_partitions()


if __name__ == "__main__":
    main()
