"""Runs `sam validate --lint` and cfn-lint on the template, with each group of parameters alone and all together."""

import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from checks.harness import ROOT, aws_env, run, serve

CERTIFICATE = "arn:aws:acm:us-east-1:123456789012:certificate/00000000-0000-0000-0000-000000000000"
STREAM = "arn:aws:dynamodb:us-east-1:123456789012:table/iot-metrics/stream/2025-08-11T15:00:00.000"
KEY = "arn:aws:kms:us-east-1:123456789012:key/00000000-0000-0000-0000-000000000000"
# Every parameter that a condition of the template reads must be in one of these groups.
PARAMETER_GROUPS = [
    {"Architecture": "x86_64"},
    {"ExistingTables": "true", "MetricsStreamArn": STREAM, "KmsKeyArns": KEY},
    {"BillingMode": "PROVISIONED"},
    {"BillingMode": "PROVISIONED", "MetricsReadCapacity": "50", "MetricsWriteCapacity": "200"},
    {"PointInTimeRecovery": "false", "TimeIndexWriteCapacity": "1"},
    {"Console": "false", "Alerts": "false", "Portal": "false"},
    {"Alerts": "true", "SmtpUrl": "smtps://user:word@mail.example.com", "MailFrom": "alerts@example.com"},
    {"Console": "true", "OidcIssuer": "https://login.example.com", "OidcClientId": "iot", "OidcClientSecret": "word"},
    {"Adapters": "false", "MapTiles": "https://tiles.example.com/{z}/{x}/{y}.png", "MapAttribution": "Example"},
    {"Adapters": "true", "Mqtt": "true"},
    {"DomainName": "iot.example.com", "CertificateArn": CERTIFICATE, "MqttRuleName": "devices"},
    {"CorsOrigins": "https://app.example.com", "AlarmEmail": "ops@example.com", "LocalEndpoint": "http://store:8000"},
]


def with_defaults(template: str, parameters: dict[str, str]) -> str:
    """The template with other defaults, since `sam validate` takes no parameters."""
    for name, value in parameters.items():
        template, count = re.subn(rf"(\n  {name}:\n    Type: \w+\n    Default: ).*", rf'\1"{value}"', template)
        assert count == 1, f"the template has no parameter {name}"
    return template.replace("CodeUri: ", f"CodeUri: {ROOT}/")


def main() -> None:
    template = (ROOT / "template.yaml").read_text()
    all_parameters = {name: value for group in PARAMETER_GROUPS for name, value in group.items()}
    conditions = template.split("\nConditions:\n")[1].split("\n\n")[0]
    untested = set(re.findall(r"!Ref (\w+)", conditions)) - all_parameters.keys()
    assert not untested, f"add these parameters to PARAMETER_GROUPS: {untested}"

    variants = [{}, *PARAMETER_GROUPS, all_parameters]
    with tempfile.TemporaryDirectory() as scratch, serve() as server, ThreadPoolExecutor(2) as pool:
        files = [Path(scratch) / f"{'-'.join(parameters)[:100] or 'defaults'}.yaml" for parameters in variants]
        for file, parameters in zip(files, variants, strict=True):
            file.write_text(with_defaults(template, parameters))
        commands: list[list[str | Path]] = [["sam", "validate", "--lint", "--template", file] for file in files]
        commands.append(["cfn-lint", ROOT / "template.yaml", *files])
        list(pool.map(lambda command: run(command, aws_env(server.dynamodb)), commands))
    print(f"ok: both linters accept {len(variants)} variants of the template")


if __name__ == "__main__":
    main()
