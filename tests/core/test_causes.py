"""Causes from profiles that are written out here, in which a call's time is 100 at the base."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paceline.causes.attribution import find_causes
from paceline.causes.profile import MAX_DEPTH, MAX_STACKS, Frame, Function, Profile
from paceline.wire import Sampled


def function(name, calls=1, edits=(), line=10, kind="project"):
    return Function(name=name, file="lib.py", line=line, kind=kind, calls=calls, edits=edits)


def changed(name, calls=1, edits=((11, 12),), **more):
    return function(name, calls, edits, **more)


def profile(*stacks, samples=2000):
    """Each stack is its functions, alone or with a line, and then its seconds."""
    frames = {
        tuple(Frame(one, one.line + 5) if isinstance(one, Function) else Frame(*one) for one in stack[:-1]): stack[-1]
        for stack in stacks
    }
    return Profile.of("test", frames, samples)


def named(causes):
    return [(cause.function, cause.share, cause.changed) for cause in causes]


def test_the_changed_caller_is_blamed_for_an_untouched_leaf_that_it_calls_more():
    top = changed("top")
    base = profile((top, 80), (top, function("leaf", 10), 20))
    head = profile((top, 80), ((top, 11), function("leaf", 30), 60))
    [cause] = find_causes(base, head)
    assert (cause.function, cause.line, cause.share, cause.changed) == ("top", 11, 1, True)
    assert (cause.callee.function, cause.callee.calls, cause.callee_share) == ("leaf", (10, 30), 1)


@pytest.mark.parametrize(("calls", "expected"), [(10, [("inner", 1, True)]), (30, [("outer", 1, True)])])
def test_of_two_changed_functions_the_calls_tell_which_is_at_fault(calls, expected):
    outer = changed("outer")
    base = profile((outer, 80), (outer, changed("inner", 10), 20))
    assert named(find_causes(base, profile((outer, 80), (outer, changed("inner", calls), 60)))) == expected


def test_the_callee_is_the_projects_function_and_not_a_librarys_wrapper():
    def calling(calls):
        return changed("top"), function("wrapper", calls, kind="library"), function("forward", calls), 100 * calls

    assert find_causes(profile(calling(1)), profile(calling(2)))[0].callee.function == "forward"


def test_code_that_moved_into_a_new_helper_is_no_cause():
    top, other = changed("top"), changed("other")
    base = profile((top, 80), (other, 20))
    head = profile((top, changed("helper"), 80), (other, 50))
    assert named(find_causes(base, head)) == [("other", 1, True)]


def test_a_new_method_that_unchanged_code_finds_is_blamed_and_not_an_edit_further_up():
    top, middle = changed("top"), function("middle")
    head = profile((top, middle, 100), (top, middle, changed("__getattr__"), 50))
    assert named(find_causes(profile((top, middle, 100)), head)) == [("__getattr__", 1, True)]


def test_moved_lines_do_not_matter():
    base = profile(((function("f"), 12), 90), ((function("f"), 13), 10))
    head = profile(((function("f", line=50), 52), 90), ((function("f", line=50), 53), 50))
    [cause] = find_causes(base, head)
    assert (cause.function, cause.line, cause.changed) == ("f", 53, False)


def test_the_line_is_in_the_edit_that_grew_and_not_in_the_heaviest():
    old, new = changed("f", edits=((11, 12), (14, 14))), changed("f", edits=((11, 12), (14, 16)))
    head = profile(((new, 11), 100), ((new, 14), 2), ((new, 15), 28))
    assert find_causes(profile(((old, 11), 100)), head)[0].line == 15


def test_a_cheap_edit_that_makes_later_lines_dear_is_the_line():
    one = changed("f", edits=((11, 12), (13, 14), (20, 21)))
    assert find_causes(profile(((one, 15), 100)), profile(((one, 15), 150)))[0].line == 13


def test_a_lone_edit_in_reach_is_blamed_for_what_grew_elsewhere_and_says_so():
    base, head = profile((function("find"), 100)), profile((function("find"), 300))
    [cause] = find_causes(base, head, [changed("build")])
    assert (cause.function, cause.line, cause.indirect, cause.callee.function) == ("build", 11, True, "find")
    causes = find_causes(base, head, [changed("build"), changed("open")])
    assert named(causes) == [("find", 1, False), ("build", 0, True), ("open", 0, True)]


def test_an_edit_that_costs_the_time_itself_leaves_no_suspicion_on_others():
    top = changed("top")
    causes = find_causes(profile((top, 100)), profile((top, 100), ((top, 11), 50)), [changed("build"), top])
    assert named(causes) == [("top", 1, True)]


def test_what_sampling_error_explains_is_no_cause():
    def sides(samples):
        f, g = changed("f"), function("g")
        return profile((f, 50), (g, 50), samples=samples), profile((f, 54), (g, 51), samples=samples)

    assert find_causes(*sides(200)) == []
    assert named(find_causes(*sides(20_000)))[0] == ("f", 0.8, True)


def test_shares_stay_within_the_whole_when_another_function_became_faster():
    f, g, h = changed("f"), changed("g"), changed("h")
    causes = find_causes(profile((f, 10), (g, 10), (h, 80)), profile((f, 70), (g, 30), (h, 20)))
    assert named(causes) == [("f", 0.75, True), ("g", 0.25, True)]


def test_a_large_profile_is_bounded_and_keeps_all_its_time():
    top = Frame(function("top"))
    stacks = {(top, Frame(function(f"f{n}"))): 1 + n for n in range(3 * MAX_STACKS)} | {(top,) * 1000: 10**6}
    bounded = Profile.of("test", stacks)
    assert bounded.seconds == sum(stacks.values())
    assert max(len(frames) for frames, _ in bounded.stacks) == MAX_DEPTH
    assert Profile.attached_to(Sampled(attachments=bounded.as_attachment())) == bounded


@pytest.mark.parametrize("other", [None, "text", {"profiler": "p", "functions": [], "stacks": [[[[0, 1]], 1.0]]}])
def test_an_attachment_that_is_no_profile_is_passed_over(other):
    assert Profile.attached_to(Sampled(attachments={"profile": other})) is None


@st.composite
def profiles(draw):
    edits = st.sampled_from([(), ((11, 11),), ((11, 13), (14, 15))])
    functions = [function(name, draw(st.sampled_from([None, 0, 1, 7])), draw(edits)) for name in "abcd"]
    stacks = st.lists(st.builds(Frame, st.sampled_from(functions), st.integers(10, 15)), max_size=4).map(tuple)
    return Profile.of(
        "test", draw(st.dictionaries(stacks, st.floats(0, 10), max_size=6)), draw(st.none() | st.just(999))
    )


@settings(max_examples=150, derandomize=True, deadline=None)
@given(profiles(), profiles())
def test_any_two_profiles_give_ordered_shares_of_one_whole(base, head):
    shares = [cause.share for cause in find_causes(base, head)]
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) < 1.01
    assert find_causes(head, head) == []
