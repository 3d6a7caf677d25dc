"""What a run has spent."""

from dataclasses import dataclass, field

from nava.domain.conversation import Usage
from nava.domain.effects import Facts, Verdict


@dataclass
class Spending:
    usage: Usage = field(default_factory=Usage)
    elapsed_s: float = 0
    exhausted: str = ""  # Why the run can make no more calls, once that is so.

    @property
    def tokens(self) -> int:
        """Output and uncached input."""
        return self.usage.input_tokens - self.usage.cached_tokens + self.usage.output_tokens

    def judged(self, facts: Facts, verdict: Verdict) -> None:
        self.elapsed_s = facts.elapsed_s
        if verdict.check in ("budget", "loop_guard", "model_clearance"):
            self.exhausted = verdict.reason
