"""One verdict from every gate's result."""

from collections.abc import Collection, Iterable
from typing import Literal

from pytest_magicka.gates.results import GateResult
from pytest_magicka.project.settings import Settings

type Verdict = Literal["accepted", "passed", "failed", "incomplete"]


def decide_verdict(results: Iterable[GateResult], *, at_specification: bool) -> Verdict:
    """`results` has one result for each required gate, whether it ran or not."""
    statuses = {result.status for result in results}
    if "failed" in statuses:
        return "failed"
    if "not_run" in statuses or "passed" not in statuses:
        return "incomplete"
    return "accepted" if at_specification else "passed"


def list_easings(
    settings: Settings, mode: str, budget: str | None, results: Collection[GateResult]
) -> list[str]:
    """Return the reasons why a run without failures is `passed` rather than `accepted`."""
    easings = ["fast mode does a tenth of the volumes; use --magicka-full"] * (mode == "fast")
    easings += [f"the volumes are scaled to a budget of {budget}"] * (budget is not None)
    easings += ["no universe is configured"] * (settings.universe is None)
    if settings.profile != "specification":
        easings.append(f'the profile is "{settings.profile}"')
        easings += [f"{key} has the threshold {n:g}" for key, n in settings.thresholds.items()]
        easings += [f"the volume of {key} is {n:,}" for key, n in settings.volumes.items()]
        for result in results:
            if result.status in ("waived", "not_applicable"):
                easings.append(
                    f"{result.id} is {result.status.replace('_', ' ')}: {result.message}"
                )
            elif omitted := result.details.get("left_out"):
                easings.append(f"{result.id} leaves out {', '.join(omitted)}")
    return easings
