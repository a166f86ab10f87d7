#!/usr/bin/env bash
# Installs the programs that the tests drive, where that needs no password. Tests that lack one skip with a notice.
# With --slow, also those that only the slow tests need.
set -u
if ! command -v actionlint >/dev/null && [ ! -x .venv/actionlint/bin/actionlint ] && command -v micromamba >/dev/null; then
  micromamba create --quiet --yes --prefix "$PWD/.venv/actionlint" --channel conda-forge actionlint shellcheck
fi
missing=()
command -v initdb >/dev/null || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null ||
  [ -x .venv/postgres/bin/initdb ] || missing+=(postgresql)
command -v chromium >/dev/null || command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null ||
  missing+=(chromium)
[ "$(uname)" != Linux ] || command -v valgrind >/dev/null || [ -x .venv/valgrind/bin/valgrind ] || missing+=(valgrind)
[ "$(uname)" != Linux ] || command -v perf >/dev/null || ! apt-cache show linux-perf &>/dev/null || missing+=(linux-perf)
command -v go >/dev/null || missing+=(golang-go)
command -v c++ >/dev/null || missing+=(g++)
echo '#include <benchmark/benchmark.h>' | c++ -E -xc++ - &>/dev/null || missing+=(libbenchmark-dev)
if [ "${1:-}" = --slow ]; then
  command -v cargo >/dev/null || missing+=(cargo)
  compgen -G '/usr/share/cargo/registry/criterion-0*' >/dev/null || missing+=(librust-criterion-dev)
fi
[ ${#missing[@]} -gt 0 ] || exit 0

# Only CI may use sudo: on a person's machine, running tests should not change the system.
as_root=()
[ "$(id -u)" = 0 ] || { [ -n "${CI:-}" ] && as_root=(sudo -n); } || as_root=(false)
if command -v apt-get >/dev/null && "${as_root[@]}" apt-get update -qq &&
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}" >/dev/null; then
  exit 0
fi
if [[ " ${missing[*]} " == *" postgresql "* ]] && command -v micromamba >/dev/null; then
  micromamba create --quiet --yes --prefix "$PWD/.venv/postgres" --channel conda-forge postgresql
fi
if [[ " ${missing[*]} " == *" valgrind "* ]] && command -v micromamba >/dev/null; then
  micromamba create --quiet --yes --prefix "$PWD/.venv/valgrind" --channel conda-forge valgrind
fi
echo "The system's packages could not supply: ${missing[*]}. Tests that lack a program will skip." >&2
