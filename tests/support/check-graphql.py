"""Prints, as JSON, what DataHub's schema finds wrong with the requests in a file."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from graphql import GraphQLSchema, OperationDefinitionNode, build_schema, parse, validate
from graphql.execution.values import get_variable_values


def faults(schema: GraphQLSchema, request: dict[str, Any]) -> list[str]:
    document = parse(request["query"])
    errors = validate(schema, document)
    for operation in document.definitions:
        if isinstance(operation, OperationDefinitionNode) and not errors:
            values = get_variable_values(schema, operation.variable_definitions or (), request["variables"])
            errors = values if isinstance(values, list) else []
    return [error.message for error in errors]


def main() -> None:
    files = sorted(Path(os.environ["SENTINEL_SHARED"], "contracts/datahub/graphql").glob("*.graphql"))
    schema = build_schema("\n".join(file.read_text() for file in files))
    requests = json.loads(Path(sys.argv[1]).read_text())
    print(json.dumps([fault for request in requests for fault in faults(schema, request)]))


if __name__ == "__main__":
    main()
