"""The search text and the other filters of the task list and the counts."""

from deferral import State
from tests.web.operators import ApprovalOperator, EchoOperator


def list_ids(api, name="root", **query):
    return [task["id"] for task in api.get_json(name, "/api/tasks", **query)["tasks"]]


def get_counts(api, name="root", **query):
    return {state: count for state, count in api.get_json(name, "/api/counts", **query).items() if count}


def test_search_ignores_case_normalization_form_and_word_order(api, client):
    labels = [
        "Übersicht Q3",
        "U\N{COMBINING DIAERESIS}bersicht",
        "Straße",
        "ΟΔΟΣ",
        "İzmir",
        "a_b",
        "axb",
        "売上",
    ]
    ids = client.submit_many([EchoOperator(task_id=label) for label in labels], run="März")
    ids.append(client.submit(ApprovalOperator(task_id="q3")))
    for search, expected_indexes in {
        "übersicht": [1, 0],
        "U\N{COMBINING DIAERESIS}BERS": [1, 0],
        "ubersicht": [],
        "q3 übersicht": [0],
        " übersicht\t\N{NO-BREAK SPACE}q3\n": [0],
        "MÄRZ q3 echo": [0],
        "approval q3": [8],
        "approval märz": [],
        "q3übersicht": [],
        "strasse": [2],
        "οδος": [3],
        "izmir": [4],
        "a_b": [5],
        "上": [7],
        " ": range(8, -1, -1),
    }.items():
        assert list_ids(api, search=search) == [ids[index] for index in expected_indexes], search
        assert sum(get_counts(api, search=search).values()) == len(expected_indexes), search


def test_filters_combine_and_are_trimmed(api, client):
    first, second = (EchoOperator(task_id="load", queue="gpu") for _ in range(2))
    first >> second
    ids = client.submit_many([first, second, EchoOperator(task_id="load")], run="nightly", owner="ann")
    bob_id = client.submit(EchoOperator(task_id="load"), owner="bob")
    client.cancel(ids[2])

    for search in ("", "load"):
        assert list_ids(api, search=search, state=["waiting", "aborted"]) == [ids[2], ids[1]]
        assert list_ids(api, search=search, run=" nightly\t", queue=" gpu ") == [ids[1], ids[0]]
        assert list_ids(api, search=search, run=" ", queue=" ") == [bob_id, *reversed(ids)]
        assert list_ids(api, search=search, before=ids[2], limit=1) == [ids[1]]
        assert list_ids(api, "bob", search=search) == [bob_id]
        assert get_counts(api, search=search, run=" nightly ") == {"scheduled": 1, "waiting": 1, "aborted": 1}
        assert get_counts(api, "bob", search=search) == {"scheduled": 1}
        assert get_counts(api, "bob", search=search, run="nightly") == {}
    assert api.get_json("root", "/api/counts", search="nothing") == dict.fromkeys(State, 0)


def test_invalid_search_is_rejected(api):
    for path in ("tasks", "counts"):
        for search in ("%00", "x" * 201):
            response = api.send_request("ann", f"GET /api/{path}?search={search}")
            assert response.status_code == 400 and "search must be" in response.json()["detail"]
