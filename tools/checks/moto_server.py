"""Runs moto on one thread, with the patches that the checks need.

Usage: python -m checks.moto_server PORT
"""

import sys
from functools import cache
from typing import Any
from unittest.mock import patch

from moto.cloudformation import parsing
from moto.cloudformation.models import CloudFormationBackend
from moto.dynamodb.models.table import Table
from moto.server import DomainDispatcherApplication, create_backend_app, run_simple

ATTACHED_TO_FUNCTIONS = ["AWS::Lambda::EventSourceMapping", "AWS::IAM::RolePolicy"]


def skip_resources_attached_to_functions() -> None:
    """moto's CloudFormation skips SAM's functions, so it cannot create the resources that refer to them."""
    original = parsing.resource_class_from_type

    def resource_class(resource_type: str) -> Any:
        return None if resource_type in ATTACHED_TO_FUNCTIONS else original(resource_type)

    patch.object(parsing, "resource_class_from_type", resource_class).start()


def support_retain_except_on_create() -> None:
    """moto does not know this deletion policy, which acts like `Retain` when a stack is deleted."""
    original = parsing.ResourceMap.delete

    def delete(resources: Any) -> None:
        for resource in resources._resource_json_map.values():
            if resource.get("DeletionPolicy") == "RetainExceptOnCreate":
                resource["DeletionPolicy"] = "Retain"
        original(resources)

    patch.object(parsing.ResourceMap, "delete", delete).start()


def apply_ttl_from_templates() -> None:
    original = Table.create_from_cloudformation_json

    def create(name: str, resource: Any, *args: Any, **kwargs: Any) -> Any:
        table = original(name, resource, *args, **kwargs)
        if ttl := resource["Properties"].get("TimeToLiveSpecification"):
            table.ttl = {"TimeToLiveStatus": "ENABLED", "AttributeName": ttl["AttributeName"]}
        return table

    patch.object(Table, "create_from_cloudformation_json", staticmethod(create)).start()


def set_outputs_after_change_sets() -> None:
    original = CloudFormationBackend.execute_change_set

    def execute(backend: Any, change_set_name: str, stack_name: str | None = None) -> None:
        original(backend, change_set_name, stack_name)
        change_set = backend.describe_change_set(change_set_name)
        stack = backend.stacks[change_set.stack_id]
        stack.output_map = parsing.OutputMap(stack.resource_map, change_set.template_dict, stack.stack_id)

    patch.object(CloudFormationBackend, "execute_change_set", execute).start()


def main() -> None:
    # moto recurses once for each field of an update.
    sys.setrecursionlimit(100_000)
    skip_resources_attached_to_functions()
    support_retain_except_on_create()
    apply_ttl_from_templates()
    set_outputs_after_change_sets()
    application = DomainDispatcherApplication(create_backend_app)
    # Without this cache moto lists its own source folder for every request.
    application.get_backend_for_host = cache(application.get_backend_for_host)
    # moto has no locks, so its conditions and transactions are atomic only on a single thread.
    run_simple("127.0.0.1", int(sys.argv[1]), application, threaded=False)


if __name__ == "__main__":
    main()
