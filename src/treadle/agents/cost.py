"""This module adds up the tokens and the cost of one call, and notes what is missing from them."""

from dataclasses import dataclass, field

from treadle.agents.prices import Tokens, price
from treadle.core.text import one_line


@dataclass
class Cost:
    """The fields become the cost and token fields of a `Reply`, where they are described."""

    usd: float | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False
    incomplete: bool = False
    uncounted: list[str] = field(default_factory=list)

    def add(self, tokens: Tokens, reported: float | None = None) -> None:
        """Count `tokens` at the cost that the CLI has `reported`, or else at their list price."""
        self.input_tokens += tokens.input
        self.output_tokens += tokens.output
        if reported:
            self.usd = (self.usd or 0) + reported
        elif tokens.input or tokens.output:
            self._estimate(tokens)

    def _estimate(self, tokens: Tokens) -> None:
        if not tokens.model:
            self.leave_out("calls in which the CLI named neither a cost nor a model")
            return
        usd = price(tokens)
        if usd is None:
            self.leave_out(f"the model {one_line(tokens.model, 80)}, which has no known price")
            return
        self.usd = (self.usd or 0) + usd
        self.estimated = True

    def leave_out(self, what: str) -> None:
        """Record that the cost does not cover `what`, which is a noun phrase for the report."""
        self.incomplete = True
        if what not in self.uncounted:
            self.uncounted.append(what)
