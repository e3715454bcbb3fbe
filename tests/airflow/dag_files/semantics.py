"""DAGs for the rules that Airflow's examples do not cover. The expected outcomes come from `dag.test()`."""

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Param, PokeReturnValue, TaskGroup, TriggerRule, task, task_group
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

RULES = [rule for rule in TriggerRule if rule not in ("always", "all_done_setup_success")]


@task
def end_as(state):
    if state == "failed":
        raise AirflowFailException("requested failure")
    if state == "skipped":
        raise AirflowSkipException
    return state


@task
def echo(value):
    return value


@task
def collect(values):
    return list(values)


@task
def add(left, right):
    return left + right


def create_task(task_id, state="success", **kwargs):
    return end_as.override(task_id=task_id, **kwargs)(state)


def add_task_per_rule(upstream):
    for rule in RULES:
        upstream >> EmptyOperator(task_id=rule.value, trigger_rule=rule)


for states in (["success", "skipped"], ["success", "failed"], ["skipped", "skipped"], ["failed"], []):
    with DAG("_".join(["rules_after_mapped", *states])):
        add_task_per_rule(end_as.expand(state=echo(states)))

with DAG("rules_after_unexpanded"):
    add_task_per_rule(end_as.expand(state=create_task("source", "failed")))

with DAG("rules_in_mapped_group"):

    @task_group
    def group(state):
        add_task_per_rule(first := end_as(state))
        return first

    first = group.expand(state=["success", "skipped", "failed"])
    collect.override(trigger_rule="one_success")(first)

with DAG("mapped_group_with_external_upstream"):
    offset, broken = echo.override(task_id="offset")(100), create_task("broken", "failed")

    @task_group
    def group(number):
        doubled = add(number, number)
        broken >> create_task("blocked")
        broken >> create_task("alert", trigger_rule="one_failed")
        return add.override(task_id="shift")(doubled, offset)

    collect(group.expand(number=echo([1, 2])))

with DAG("branch_in_mapped_group"):

    @task.branch
    def choose(number):
        return "group.even" if number % 2 == 0 else "group.odd"

    @task.short_circuit
    def is_small(number):
        return number < 2

    @task_group
    def group(number):
        branches = [create_task("even"), create_task("odd")]
        choose(number) >> branches >> create_task("join", trigger_rule="none_failed_min_one_success")
        is_small(number) >> create_task("near") >> create_task("far", trigger_rule="all_done")

    group.expand(number=[1, 2])

with DAG("branch_before_mapped_group"):

    @task_group
    def group(number):
        echo(number) >> create_task("second")

    @task.branch
    def choose():
        return "other"

    choose() >> [group.expand(number=[1, 2]), create_task("other")]

with DAG("mapped_arguments"):
    numbers, letters = echo.override(task_id="numbers")([1, 2]), echo.override(task_id="letters")(["a", "b"])
    product = add.override(task_id="product").expand(left=numbers, right=[10, 20])
    collect(add.override(task_id="chained").partial(right=1).expand(left=product))
    add.override(task_id="keywords").expand_kwargs([{"left": 1, "right": 2}, {"left": 3, "right": 4}])
    echo.override(task_id="mapped").expand(value=numbers.map(lambda number: -number))
    collect.override(task_id="zipped").expand(values=numbers.zip(letters))
    echo.override(task_id="concatenated").expand(value=numbers.concat(letters))
    collect.override(task_id="items").expand(values={"key": "value"})
    BashOperator.partial(task_id="bash").expand(
        bash_command=["echo index {{ ti.map_index }}", "echo {{ ds }}"]
    )

    @task.sensor(timeout=60)
    def sense(value):
        return PokeReturnValue(True, value)

    sense.expand(value=numbers)

    @task
    def pull(ti):
        return [
            list(ti.xcom_pull(task_ids="product")),
            ti.xcom_pull(task_ids="product", map_indexes=2),
            ti.xcom_pull(task_ids="product", map_indexes=[0, 9], default="missing"),
            ti.xcom_pull(task_ids=["numbers", "letters"]),
            ti.xcom_pull(task_ids="numbers", key="absent"),
        ]

    [product, letters] >> pull()

with DAG("unmappable_inputs"):
    echo.override(task_id="over_text").expand(value=echo.override(task_id="text")("abc"))
    echo.override(task_id="over_none").expand(value=echo.override(task_id="none")(None))
    echo.override(task_id="over_skipped", trigger_rule="all_done").expand(
        value=create_task("skip", "skipped")
    )

with DAG("setups_and_teardowns"):
    for setup_state, work_state in (("success", "failed"), ("failed", "success"), ("skipped", "success")):
        with TaskGroup(f"{setup_state}_setup"):
            setup = create_task("setup", setup_state)
            teardown = create_task("teardown").as_teardown(setups=setup)
            (
                setup
                >> create_task("work", work_state)
                >> create_task("report", trigger_rule="all_done")
                >> teardown
            )

with DAG("short_circuit_ignores_rules"):

    @task.short_circuit
    def stop():
        return False

    setup = create_task("setup")
    last = setup >> stop() >> create_task("first") >> create_task("second", trigger_rule="all_done")
    (
        last
        >> create_task("third", trigger_rule="all_skipped")
        >> create_task("teardown").as_teardown(setups=setup)
    )

with DAG("context_values", params={"limit": Param(3, type="integer")}, schedule="0 6 * * *") as dag:

    @task(multiple_outputs=True)
    def describe(limit, ds, params, data_interval_start, data_interval_end, task_instance_key_str, dag_run):
        dates = [data_interval_start.isoformat(), data_interval_end.isoformat()]
        return {"all": [limit, ds, params["limit"], *dates, task_instance_key_str, dag_run.run_type.value]}

    @task
    async def read_environment():
        import os

        return [os.environ[f"AIRFLOW_CTX_{name}"] for name in ("DAG_ID", "TASK_ID")]

    echo(describe(dag.param("limit", 4))["all"]) >> read_environment()
