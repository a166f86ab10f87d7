"""Edits of a project's settings that overlap all survive."""

import html
import json
import re
from concurrent.futures import ThreadPoolExecutor

from tests.support.showcase import visit


def test_mutes_and_patches_at_once_all_survive(project):
    admin = project.holding("admin")
    patterns = [f"test_{number}" for number in range(8)]
    with ThreadPoolExecutor(10) as pool:
        sent = [pool.submit(visit, admin, "/settings/mute", "POST", data={"pattern": each}) for each in patterns]
        sent += [
            pool.submit(admin.request, "PATCH", "/settings", json={"policy": patch})
            for patch in ({"floor": 0.1}, {"ignore": ["slow"]})
        ]
    assert {future.result().status_code for future in sent} == {200, 303}
    policy = admin.get("/settings")["policy"]
    assert (sorted(policy["mute"]), policy["floor"], policy["ignore"]) == (patterns, 0.1, ["slow"])


def test_saving_a_form_keeps_what_others_changed_since_it_was_shown(sqlite_server):
    admin = sqlite_server.project(public=True, policy={"ignore": ["old", "kept"]}).holding("admin")
    shown = html.unescape(re.search(r'name="shown" value="([^"]*)"', visit(admin, "/settings").text)[1])

    def save(**edits):
        fields = {name: value for name, value in (json.loads(shown) | edits).items() if value is not False}
        return visit(admin, "/settings", "POST", data={"shown": shown} | fields).status_code

    assert save(floor="5", ignore="kept\r\nfirst", public=False) == 303
    assert save(trunk="master", ignore="old\r\nkept\r\nsecond", gate_verdicts=["failure"]) == 303
    settings = admin.get("/settings")
    policy = settings["policy"]
    assert (settings["public"], settings["trunk"], policy["floor"]) == (False, "master", 0.05)
    assert (policy["ignore"], policy["gate"]["verdicts"]) == (["kept", "second", "first"], ["failure"])
    assert save(shown="[]") == 422
