"""What a search leaves out, and the words for that."""

from normspec.cases.factor import Factor
from normspec.cases.space import Row
from normspec.text import listed, printable

FAILED = "such calls have failed"


class Omissions:
    """Combinations of levels that are no longer tried, and why."""

    def __init__(self) -> None:
        self._why: dict[tuple[tuple[Factor, int], ...], str] = {}

    def add(self, levels: Row, why: str) -> None:
        self._why.setdefault(tuple(levels.items()), printable(why, 100))

    @property
    def rows(self) -> list[Row]:
        return [*map(dict, self._why)]

    def allowed(self, factor: Factor) -> list[int]:
        """The levels of a factor that are not left out, at least not by themselves."""
        return [at for at in range(len(factor.levels)) if ((factor, at),) not in self._why]

    def words(self) -> list[str]:
        """Such as "no width over 8192: declined"."""
        lines = (
            f"{self._what(picks)}: {why}"
            for picks, why in self._why.items()
            if not any(set(other) < set(picks) for other in self._why)
        )
        return [*dict.fromkeys(lines)]

    def _what(self, picks: tuple[tuple[Factor, int], ...]) -> str:
        why, (first, *others) = self._why[picks], picks
        if not others and (together := self._together(*first, why)):
            return together
        nouns = {factor.name.rpartition(" ")[0] for factor, _ in picks}
        if others and len(nouns) == 1 and (noun := nouns.pop()):
            return f"not every {noun}"
        words = (factor.levels[at].words or factor.words for factor, at in picks)
        return f"no {'further ' * (why == FAILED)}call where {' and '.join(filter(None, words))}"

    def _together(self, factor: Factor, at: int, why: str) -> str:
        """Words for a level of a size and for those like it, if they can be said at once."""
        (noun, _, kind), levels = factor.name.rpartition(" "), factor.levels
        alike = [n for n in range(len(levels)) if self._why.get(((factor, n),)) == why]
        unlike = [n for n in range(len(levels)) if n not in alike]
        if kind == "band":
            first = max((n + 1 for n in unlike if n < at), default=0)
            last = min((n - 1 for n in unlike if n > at), default=-1)
            least, most = levels[first].values[0][0], levels[last].values[0][-1]
            if at > max(self.allowed(factor), default=0):
                return f"no {noun} over {least - 1}"
            return f"no call where the {noun} is from {least} to {most}" if least < most else ""
        if kind == "step" and at < min(unlike, default=0):
            return f"no call where the {noun} is no multiple of {levels[unlike[0]].values[0]}"
        if kind == "exact" and at:
            sizes = [str(levels[n].values[0]) for n in alike if n]
            return f"no call where the {noun} is {listed(sizes, 'or')}"
        return ""
