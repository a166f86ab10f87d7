#!/usr/bin/env bash
# The work of action.yml. Inputs arrive as variables, so that none is ever read as shell code.
# shellcheck disable=SC2153  # The variables are those that action.yml sets.
set -eo pipefail
shopt -s nullglob
shopt -s globstar 2>/dev/null || true # macOS's bash 3 lacks it.

fail() {
  echo "::error::$1"
  exit 2
}

# An environment of its own leaves the job's packages as they are measured, and lets the job have an older Python.
install() {
  local python
  for python in python3 python python3.{11..19} "${RUNNER_TOOL_CACHE:-/nowhere}"/Python/3.*/*/{bin/python3,python.exe}; do
    if "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      "$python" -m venv "$RUNNER_TEMP/paceline"
      local programs=("$RUNNER_TEMP"/paceline/{bi[n],Script[s]})
      "${programs[0]}/python" -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
      paceline="${programs[0]}/paceline"
      return
    fi
  done
  fail "Paceline needs a Python of 3.11 or later, with venv, somewhere on this runner. Add actions/setup-python."
}

# In a container, git refuses the checkout for its owner.
trust_checkout() {
  local count=${GIT_CONFIG_COUNT:-0}
  export "GIT_CONFIG_KEY_$count=safe.directory" "GIT_CONFIG_VALUE_$count=$1" GIT_CONFIG_COUNT=$((count + 1))
}

comment() {
  pick 'url|project|token|pull'
  "$paceline" comment "${picked[@]}" "${posting[@]}" >/dev/null ||
    echo "::warning::Paceline could not post its comment; the log says why."
}

# Sets `picked` to those of the flags that have one of these names, with their values.
pick() {
  local flag previous
  picked=()
  for flag in "${flags[@]}"; do
    if [[ $flag =~ ^--($1)(=|$) || ($previous =~ ^--($1)$ && $previous != --strict) ]]; then picked+=("$flag"); fi
    previous=$flag
  done
}

hand_over() {
  [ -s "$saved" ] || return 0
  printf 'artifact=%s\nsaved=%s\n' "$artifact" "$saved" >>"$GITHUB_OUTPUT"
  echo "::notice::This job has no credentials, so its runs are saved for a workflow_run job to pass on: see Forks in Paceline's docs/ci.md."
}

forward() {
  local stored
  stored=$("$paceline" forward "${posting[@]}" "$@")
  [ -z "$stored" ] || { echo "$stored" && comment; }
}

measure() {
  local suites=() line python status=0
  while read -r line; do
    [ -z "$line" ] || suites+=("$line")
  done <<<"$INPUT_SUITES"
  [ -z "$INPUT_SUITE" ] || fail "The input 'suite' goes with 'files'. To name a measured suite, declare it in paceline.toml."
  ! python=$(command -v python || command -v python3) || flags=(--python "$python" "${flags[@]}")
  [ "$UNTRUSTED" != true ] || flags+=(--save "$saved")
  "$paceline" ci "${flags[@]}" "${posting[@]}" -- "${suites[@]}" || status=$?
  hand_over
  [ "$status" != 1 ] || [ "${INPUT_GATE:-true}" = true ] || status=0
  exit "$status"
}

upload() {
  local files=() matches pattern status=0
  while read -r pattern; do
    [ -n "$pattern" ] || continue
    [[ $pattern != *'**'* ]] || shopt -q globstar || fail "This bash is too old for ** in $pattern"
    IFS=$'\n'
    # shellcheck disable=SC2206  # The pattern is meant to expand.
    matches=($pattern)
    unset IFS
    if [ ${#matches[@]} -eq 0 ] || [ ! -e "${matches[0]}" ]; then
      [ ${#forwarded[@]} -eq 0 ] || exit 0
      fail "No file matches $pattern"
    fi
    files+=("${matches[@]}")
  done <<<"$INPUT_FILES"
  [ -z "$INPUT_SUITE" ] || flags+=(--suite "$INPUT_SUITE")

  if [ "$UNTRUSTED" = true ]; then
    [ "$INPUT_GATE" != true ] || echo "::warning::This job has no credentials, so it cannot gate; the comment has the verdict."
    "$paceline" upload --fetch --no-upload "${flags[@]}" -- "${files[@]}" >"$saved"
    hand_over
    exit 0
  fi
  "$paceline" upload --fetch "${flags[@]}" -- "${files[@]}" || status=$?
  pick pull
  if [ "$status" = 0 ] && [[ $GITHUB_EVENT_NAME =~ ^(pull_request|merge_group)$ || ${#picked[@]} -gt 0 ]]; then
    pick 'url|project|token|pull|strict|timeout'
    [ "$INPUT_GATE" != true ] || "$paceline" gate "${picked[@]}" || status=$?
    comment
  fi
  exit "$status"
}

suites_given=${INPUT_SUITES//[[:space:]]/} files_given=${INPUT_FILES//[[:space:]]/} forwarded=()
[ -z "$suites_given" ] || [ -z "$files_given" ] || fail "Give the input 'suites' or the input 'files', not both."
[[ $INPUT_GATE =~ ^(true|false|)$ ]] || [ -z "$suites_given" ] || fail "The input 'gate' is true or false."
[ "$GITHUB_EVENT_NAME" != workflow_run ] || forwarded=("$RUNNER_TEMP"/paceline-forwarded/*.jsonl)
if [ -z "$suites_given$files_given" ] && [ ${#forwarded[@]} -eq 0 ]; then
  [ "$GITHUB_EVENT_NAME" = workflow_run ] || fail "Name the benchmarks in the input 'suites', or result files in 'files'."
  echo "That workflow saved no runs to pass on, as only a fork's job does."
  exit 0
fi

flags=() posting=()
[ -z "$INPUT_TESTBED" ] || flags+=(--testbed "$INPUT_TESTBED")
[ -z "$INPUT_SHARD" ] || flags+=(--shard "$INPUT_SHARD")
[ "$INPUT_COMMENT" = true ] || posting=(--no-post)
if [ -n "${INPUT_ARGS//[[:space:]]/}" ]; then
  xargs printf '%s\0' <<<"$INPUT_ARGS" >"$RUNNER_TEMP/paceline-args" || fail "The input 'args' has a quote that is not closed."
  while IFS= read -r -d '' word; do
    if [ "$word" = --gate ]; then INPUT_GATE=true; else flags+=("$word"); fi
  done <"$RUNNER_TEMP/paceline-args"
fi
[ "$FROM_DEPENDABOT" != true ] || [ -n "$PACELINE_TOKEN$ACTIONS_ID_TOKEN_REQUEST_URL" ] || UNTRUSTED=true
artifact="paceline-$RANDOM$RANDOM$RANDOM" # The jobs of a matrix may not share one.
saved="$RUNNER_TEMP/$artifact.jsonl"

paceline=$(command -v paceline) || install
trust_checkout "${GITHUB_WORKSPACE:-$PWD}"
[ ${#forwarded[@]} -eq 0 ] || forward "${forwarded[@]}"
[ -z "$suites_given" ] || measure
[ -z "$files_given" ] || upload
