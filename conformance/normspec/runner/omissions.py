"""What a search leaves out, and the words for that."""

from normspec.cases.factor import Factor
from normspec.cases.space import Row
from normspec.text import printable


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
        (factor, at), *others = picks
        top = max(self.allowed(factor), default=0)
        if not others and isinstance(factor.levels[at].values[0], range) and at > top:
            # The bands in between may be left out for another reason.
            unlike = (
                n for n in range(top, at) if self._why.get(((factor, n),)) != self._why[picks]
            )
            top = max(unlike, default=top)
            return f"no {factor.name.removesuffix(' band')} over {factor.levels[top].values[0][-1]}"
        words = (factor.levels[at].words or factor.words for factor, at in picks)
        return f"no call where {' and '.join(filter(None, words))}"
