#!/usr/bin/env bash
# Installs the programs that the tests drive, where that needs no password. Tests that lack one skip with a notice.
# With --slow, also those that only the slow tests need.
set -u

# A folder of .venv, a program, and the packages of conda-forge that give it.
from_conda() {
  command -v "$2" >/dev/null || [ -x ".venv/$1/bin/$2" ] || ! command -v micromamba >/dev/null ||
    micromamba create --quiet --yes --prefix "$PWD/.venv/$1" --channel conda-forge "${@:3}"
}

from_conda actionlint actionlint actionlint shellcheck
from_conda act act act
from_conda gitea gitea gitea
if [ "${1:-}" = --slow ]; then
  from_conda gitlab-ci-local gitlab-ci-local 'nodejs>=22' rsync
  tools=$PWD/.venv/gitlab-ci-local
  [ -x "$tools/bin/gitlab-ci-local" ] || [ ! -d "$tools" ] ||
    PATH=$tools/bin:$PATH npm install --silent --global --prefix "$tools" gitlab-ci-local@4.75.1
fi
missing=()
command -v initdb >/dev/null || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null ||
  [ -x .venv/postgres/bin/initdb ] || missing+=(postgresql)
command -v chromium >/dev/null || command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null ||
  missing+=(chromium)
[ "$(uname)" != Linux ] || command -v valgrind >/dev/null || [ -x .venv/valgrind/bin/valgrind ] || missing+=(valgrind)
[ "$(uname)" != Linux ] || command -v perf >/dev/null || ! apt-cache show linux-perf &>/dev/null || missing+=(linux-perf)
command -v pgbouncer >/dev/null || [ -x /usr/sbin/pgbouncer ] || missing+=(pgbouncer)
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
[[ " ${missing[*]} " != *" postgresql "* ]] || from_conda postgres initdb postgresql
[[ " ${missing[*]} " != *" valgrind "* ]] || from_conda valgrind valgrind valgrind
echo "The system's packages could not supply: ${missing[*]}. Tests that lack a program will skip." >&2
