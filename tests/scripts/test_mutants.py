# SPDX-License-Identifier: GPL-2.0
"""The mutants are those promised: one change each, only in code, and fairly judged."""

import pytest

from mutants import IN_LINES, IN_TRAFFIC, mutants, sabotages
from mutate import Outcome, verdict

SOURCE = """\
#define LIMIT (1 + 1)
static int table[] = { 0, 1 };

/* true, if a < b */
static int f(struct s *s, int a)
{
\tint b = -a;

\tWARN_ON_ONCE(a < 0 &&
\t\t     !s);
\t/* a == b */
\tif (a < b && !s->on)
\t\tg(s, "a + 1");
\ts->n += b;
\treturn a;
}
"""


def test_every_mutant_of_a_small_function():
    made = list(mutants("f.c", SOURCE))
    assert sorted((mutant.line, mutant.change.split("  =>  ")[1]) for mutant in made) == [
        (12, "if (a < b && s->on)"),
        (12, "if (a < b || !s->on)"),
        (12, "if (a <= b && !s->on)"),
        (13, "(void)0;"),
        (14, "(void)0;"),
        (14, "s->n -= b;"),
    ]
    for mutant in made:
        pairs = zip(SOURCE.split("\n"), mutant.text.split("\n"), strict=True)
        assert sum(old != new for old, new in pairs) == 1


def test_the_sample_depends_on_the_seed_and_not_on_line_numbers():
    def order(text, seed):
        return [each.change for each in sorted(mutants("f.c", text), key=lambda m: m.rank(seed))]

    assert order(SOURCE, 1) == order("\n\n" + SOURCE, 1) != order(SOURCE, 2)


def test_each_bound_has_a_sabotage_of_its_own():
    made = sabotages(f"{IN_TRAFFIC}\n{IN_LINES}\n")
    assert set(made) == {f"{event}_{bound}" for bound in ("min", "max")
                         for event in ("llc_occupancy", "total_bytes", "local_bytes")}
    assert len({mutant.text for mutant in made.values()}) == 6


@pytest.mark.parametrize("text", [IN_TRAFFIC, IN_TRAFFIC + 2 * IN_LINES])
def test_a_sabotage_that_has_lost_its_place_is_an_error(text):
    with pytest.raises(ValueError, match="llc_occupancy_min"):
        sabotages(text)


@pytest.mark.parametrize(("log", "outcome"), [
    ("1..2|    1..1|    ok 1 case|ok 1 first|ok 2 second", Outcome.SURVIVED),
    ("1..2|    1..2|    ok 1 case|    ok 2 case|ok 1 first", Outcome.CRASHED),
    ("", Outcome.CRASHED),
    ("1..1|WARNING: CPU: 0|ok 1 first", Outcome.CRASHED),
    ("1..1|    not ok 1 case|not ok 1 first", Outcome.FAILED),
    ("1..1|    Expected a <= b, but", Outcome.FAILED),
])
def test_a_mutant_survives_only_if_every_suite_passes_in_silence(log, outcome):
    assert verdict(log.split("|"))[0] == outcome
