import os
import subprocess
import sys

from tests.support.forked import ForkedServer
from tests.support.load import sizes
from tests.support.runs import pull_run, sha, steady_trunk

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# Values that exist take requests past the first 404. No project is tied to a forge, so the service calls nobody.
CONFIG = """
[dictionaries]
one = {{ values = [1] }}
names = {{ values = ["add"] }}
revisions = {{ values = ["main", "{commit}"] }}

[parameters]
"path.project" = "{project}"
"path.number" = {{ dictionary = "one", probability = 0.7 }}
"path.id" = {{ dictionary = "one", probability = 0.7 }}
"query.name" = {{ dictionary = "names", probability = 0.7 }}
"query.base" = {{ dictionary = "revisions", probability = 0.7 }}
"query.head" = {{ dictionary = "revisions", probability = 0.7 }}

# Any other id could be that of the token that the requests are made with.
[[operations]]
include-name = "DELETE /api/v1/projects/{{project}}/tokens/{{id}}"
parameters = {{ "path.project" = "{project}", "path.id" = 1 }}
"""


@sizes("effort", ["--phases=fuzzing", "--max-examples=3"], ["--max-examples=50", "--max-time=120"])
def test_no_generated_request_gets_a_5xx_or_an_answer_that_breaks_the_description(new_database_url, tmp_path, effort):
    with ForkedServer(new_database_url()) as server:
        project = server.project().holding("admin")
        project.upload(*steady_trunk({"add": 1.0}, count=12), *steady_trunk({"add": 2.0}, count=12, start=12))
        project.upload(pull_run(1, 23, {"add": 4.0, "new": "failed"}))
        assert project.get("/events", fresh=True)["items"]
        (tmp_path / "schemathesis.toml").write_text(CONFIG.format(project=project.name, commit=sha(0)))
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *effort]
        command += [f"--checks={CHECKS}", f"--header=Authorization: Bearer {project.token}", "--seed=1"]
        command += ["--suppress-health-check=all", "--max-redirects=0", "--generation-database=none", "--no-shrink"]
        env = os.environ | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
        print(done.stdout, done.stderr)
        assert [line for line in server.log.splitlines() if '"exception"' in line] == []
        assert done.returncode == 0
        assert project.request("GET", "/tokens").is_success  # The token lasted, so the routes were really tried.
