import pytest

from provcollector.cli.sql import psql_arguments


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("QUERY -At", "--command QUERY -At"),
        ("-At QUERY", "-At --command QUERY"),
        ("--csv QUERY", "--csv --command QUERY"),
        ("-F , -ofile.csv QUERY", "-F , -ofile.csv --command QUERY"),
        ("--output=out QUERY", "--output=out --command QUERY"),
        ("-F -f QUERY", "-F -f --command QUERY"),
        ("FIRST SECOND", "--command FIRST --command SECOND"),
    ],
)
def test_a_query_runs_wherever_it_stands(given, expected):
    assert psql_arguments(given.split()) == expected.split()


@pytest.mark.parametrize("given", ["", "-Atc QUERY", "-f report.sql -v a=1", "--comm QUERY"])
def test_the_value_of_an_option_is_left_alone(given):
    assert psql_arguments(given.split()) == given.split()
