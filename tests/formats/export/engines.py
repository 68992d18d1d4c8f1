"""Prints as JSON what engines make of run.parquet.

engines.py sql QUERY...                         DuckDB, with a view for each table
engines.py recipe ERGSCOPE HEADING VARIABLE...  a recipe of docs/scale.md
"""

import json
import os
import sys
from pathlib import Path

MANUAL = Path(__file__).resolve().parents[3] / "docs/scale.md"


def sql(*queries):
    import duckdb

    for table in os.listdir("run.parquet"):
        duckdb.sql(f"create view {table} as from 'run.parquet/{table}/*/*.parquet'")
    answers = map(duckdb.sql, queries)
    return [[dict(zip(it.columns, row)) for row in it.fetchall()] for it in answers]


def count_workers(variables):
    """Notes, as the recipe's client closes, how many other processes it had."""
    from dask.distributed import Client

    leave = Client.__exit__

    def count_and_leave(client, *cause):
        variables["workers"] = len(set(client.run(os.getpid).values()) - {os.getpid()})
        return leave(client, *cause)

    Client.__exit__ = count_and_leave


def recipe(ergscope, heading, *wanted):
    os.environ["PATH"] = f"{Path(ergscope).parent}:{os.environ['PATH']}"
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["PYSPARK_SUBMIT_ARGS"] = (
        "--master local[1] --conf spark.ui.enabled=false --conf spark.driver.host=127.0.0.1 "
        "--driver-java-options -XX:TieredStopAtLevel=1 pyspark-shell"
    )
    section = MANUAL.read_text().split(f"\n## {heading}\n")[1]
    variables = {"__name__": "__main__"}
    if heading == "Dask":
        count_workers(variables)
    exec(section.split("```python\n")[1].split("```")[0], variables)  # noqa: S102
    values = (variables[name] for name in wanted)
    return [list(it.items()) if hasattr(it, "items") else it for it in values]


if __name__ == "__main__":
    mode, *arguments = sys.argv[1:]
    answer = {"sql": sql, "recipe": recipe}[mode](*arguments)
    print(json.dumps(answer, default=float))
