#!/usr/bin/env bash
# The work of action.yml. Inputs arrive as variables, so that none is ever read as shell code.
set -eo pipefail
shopt -s nullglob

if ! command -v paceline >/dev/null; then
  # An environment of its own leaves the job's packages as they were measured.
  python3 -m venv "$RUNNER_TEMP/paceline"
  "$RUNNER_TEMP/paceline/bin/pip" install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
  PATH="$RUNNER_TEMP/paceline/bin:$PATH"
fi

comment() {
  local flags=()
  [ "$INPUT_COMMENT" = true ] || flags=(--no-post)
  paceline comment "${flags[@]}" >/dev/null || echo "::warning::Paceline could not post its comment; the log says why."
}

if [ "$GITHUB_EVENT_NAME" = workflow_run ]; then
  saved=("$RUNNER_TEMP"/paceline-forwarded/*.jsonl)
  if [ ${#saved[@]} -gt 0 ]; then
    paceline forward "${saved[@]}"
    comment
  fi
  exit 0
fi

files=()
while read -r pattern; do
  [ -n "$pattern" ] || continue
  IFS=$'\n'
  # shellcheck disable=SC2206  # The pattern is meant to expand.
  matches=($pattern)
  unset IFS
  [ ${#matches[@]} -gt 0 ] || { echo "::error::No file matches $pattern" && exit 2; }
  files+=("${matches[@]}")
done <<<"$INPUT_FILES"
[ ${#files[@]} -gt 0 ] || { echo "::error::Name the result files in the input 'files'." && exit 2; }

flags=()
[ -z "$INPUT_TESTBED" ] || flags+=(--testbed "$INPUT_TESTBED")
[ -z "$INPUT_SUITE" ] || flags+=(--suite "$INPUT_SUITE")
[ -z "$INPUT_SHARD" ] || flags+=(--shard "$INPUT_SHARD")

if [ "$UNTRUSTED" = true ]; then
  [ "$INPUT_GATE" != true ] || echo "::warning::This job has no credentials, so it cannot gate; the comment has the verdict."
  name="paceline-$RANDOM$RANDOM$RANDOM" # The jobs of a matrix may not share an artifact.
  paceline upload --no-upload "${flags[@]}" -- "${files[@]}" >"$RUNNER_TEMP/$name.jsonl"
  printf 'artifact=%s\nsaved=%s\n' "$name" "$RUNNER_TEMP/$name.jsonl" >>"$GITHUB_OUTPUT"
  exit 0
fi

paceline upload "${flags[@]}" -- "${files[@]}"
verdict=0
if [ "$GITHUB_EVENT_NAME" = pull_request ] || [ "$GITHUB_EVENT_NAME" = merge_group ]; then
  [ "$INPUT_GATE" != true ] || paceline gate || verdict=$?
  comment
fi
exit "$verdict"
