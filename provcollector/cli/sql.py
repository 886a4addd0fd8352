"""`provcollector sql`"""

import re
import sys
from typing import Annotated

import typer

from provcollector.cli.options import CaseOption, SetOption

# psql's options that take a value.
_SHORT_WITH_VALUE = "cdfhopvFLPRTU"
_LONG_WITH_VALUE = (
    *("--command", "--dbname", "--field-separator", "--file", "--host", "--log-file", "--output"),
    *("--port", "--pset", "--record-separator", "--table-attr", "--username", "--variable"),
)


def sql(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[QUERY] [PSQL OPTIONS]", help="Such as: 'TABLE nodes' --csv"),
    ] = None,
    case: CaseOption = None,
    stop_server: Annotated[
        bool, typer.Option("--stop-server", help="Stop the embedded server, and run nothing.")
    ] = False,
    overrides: SetOption = None,
) -> None:
    """Run psql on the database in use."""
    from provcollector.postgres.connection import connect
    from provcollector.postgres.embedded import EmbeddedServer
    from provcollector.postgres.psql import become_psql
    from provcollector.settings import Settings

    if stop_server:
        server = EmbeddedServer()
        state = "has stopped" if server.stop() else "was not running"
        print(f"the embedded server in {server.folder} {state}", file=sys.stderr)
        return
    become_psql(connect(Settings(), case, create=False), psql_arguments(arguments or []))


def psql_arguments(arguments: list[str]) -> list[str]:
    """Marks each query, because psql would take a bare one for a user's name and run nothing."""
    marked = []
    is_value = False
    for argument in arguments:
        if not (is_value or argument.startswith("-")):
            marked.append("--command")
        marked.append(argument)
        is_value = not is_value and _awaits_value(argument)
    return marked


def _awaits_value(option: str) -> bool:
    """Short options may be joined, as in -Atc, and long ones cut short."""
    if option.startswith("--"):
        return any(name.startswith(option) for name in _LONG_WITH_VALUE)
    return bool(re.fullmatch(f"-[^{_SHORT_WITH_VALUE}]*[{_SHORT_WITH_VALUE}]", option))
