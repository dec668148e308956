# SPDX-License-Identifier: GPL-2.0
"""The mutants are those promised: one change each, and only in code."""

from mutants import mutants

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
