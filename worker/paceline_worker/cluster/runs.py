"""`paceline run` on a cluster: one task lists a suite's benchmarks, then each of the others measures a shard."""

import dataclasses
import functools
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from paceline.errors import PacelineError
from paceline.wire import Identity, ResultFile, Shard
from paceline_worker.checkouts import trees
from paceline_worker.checkouts.build import Build
from paceline_worker.checkouts.workspace import Workspace, make_workspaces
from paceline_worker.cluster.bundle import Cargo, Site
from paceline_worker.cluster.spread import Part, collect, merge
from paceline_worker.cluster.target import Target
from paceline_worker.harnesses.python.iterator import Walker
from paceline_worker.harnesses.python.process import Launch, MeasuringProcess
from paceline_worker.harnesses.python.sampling import Effort
from paceline_worker.measuring.runner import SuiteRunner
from paceline_worker.measuring.selection import matches
from paceline_worker.measuring.suite import Suite, bundled_suites
from paceline_worker.pairing.sides import Side
from paceline_worker.settings import Settings


class _Share(NamedTuple):
    effort: Effort
    patterns: Sequence[str]
    shard: Shard
    listed: Sequence[Identity]


def spread_suite(
    target: Target, suite: Suite, effort: Effort, launch: Launch, patterns: Sequence[str], settings: Settings
) -> tuple[ResultFile | None, bool]:
    """What `SuiteRunner.run` would give, and whether the nodes skipped anything."""
    started, cargo = datetime.now(UTC), _pack(suite, launch, settings, target.tokens)
    with target.connect() as cluster:
        sent = cluster.send(cargo)
        [(_, listed)] = cluster.answers(_list_benchmarks, sent, [patterns])
        count = max(1, min(cluster.slots, len(listed)))  # Even with none listed there may be errors to record.
        shares = [
            _Share(effort, patterns, Shard(index=index, count=count), listed[index::count]) for index in range(count)
        ]
        parts = collect(cluster.answers(_measure_shard, sent, shares), count, launch)
    return merge(parts, suite.name, listed, started, partial=bool(patterns)), any(part.has_skips for part in parts)


def _pack(suite: Suite, launch: Launch, settings: Settings, tokens: Sequence[str]) -> Cargo:
    """The working tree goes too, or nodes would measure whichever version of the project they have installed."""
    is_bundled = suite.files[0] in bundled_suites().values()
    if is_bundled or not (tree := _working_tree()):
        return Cargo([Side()], [suite], launch, None, tokens)
    launch = dataclasses.replace(launch, cwd=Path.cwd().resolve().relative_to(tree), import_path=settings.import_path)
    command = settings.build
    with tempfile.TemporaryDirectory(prefix="paceline-") as scratch:
        snapshot = Path(scratch).resolve()
        trees.export_working_tree(tree, snapshot)
        if suite.root.is_relative_to(tree):
            copies = tuple(snapshot / file.relative_to(tree) for file in suite.files)
            if all(copy.is_file() for copy in copies):  # Else git ignores the suite.
                suite = Suite(suite.name, snapshot / suite.root.relative_to(tree), copies)
        return Cargo([Side(snapshot, origin=tree)], [suite], launch, Build(command) if command else None, tokens)


def _working_tree() -> Path | None:
    try:
        return trees.working_tree(Path.cwd())
    except (PacelineError, FileNotFoundError):  # No repository, or no git.
        return None


def _workspace(site: Site) -> Workspace:
    """Laid out as the head of a pair that has no base."""
    return make_workspaces(Side(), site.sides[0], site.suites, site.launch, site.scratch)[1]


def _list_benchmarks(cargo: Cargo, patterns: Sequence[str]) -> list[Identity]:
    listed = []
    with cargo.laid_out() as site:
        workspace = _workspace(site)
        [suite] = workspace.suites
        walker = Walker(workspace, suite, functools.partial(MeasuringProcess, workspace.launch))
        try:
            for file in (file.relative_to(suite.root) for file in suite.files):
                for name in walker.function_names(file):
                    walker.begin(file, name)
                    while walker.advance():
                        pass
                    listed += [identity for identity in walker.seen if matches(patterns, identity, name)]
            walker.close()
        finally:
            walker.kill()
    return listed


def _measure_shard(cargo: Cargo, share: _Share) -> Part:
    with cargo.laid_out() as site:
        workspace = _workspace(site)
        [suite] = workspace.suites
        runner = SuiteRunner(
            suite, share.effort, workspace.launch, site.log, share.patterns, share.shard, workspace.start
        )
        file = runner.run()
    skipped = [identity for identity in share.listed if str(identity) in runner.skips]
    return Part([file] if file else [], site.log, skipped, bool(runner.skips))
