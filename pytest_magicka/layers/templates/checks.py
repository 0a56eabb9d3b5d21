"""Layer I: consistency checks within each template and against the vocabulary.

The models require `stacking` and `layer`, so neither can be missing here.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from magicka_runtime.loadout import EmitTrigger, ItemTemplate, Loadout, Modifier, Skill, Vocabulary
from pytest_magicka.layers.suggestions import NameSuggester
from pytest_magicka.layers.templates.errors import ErrorCode, KeyPath, TemplateError, Violation

EIGENVALUE_TOLERANCE = 1e-9
MAX_EMISSIONS = 100_000
MAX_EDGES = 1_000_000
MAX_TARGETED_SLOTS = 256


class Defect(NamedTuple):
    """A violated rule at `field`, to be ignored if `dependent_field` failed to parse."""

    code: ErrorCode
    field: KeyPath
    message: str
    dependent_field: str | None = None


def check_templates(loadout: Loadout) -> None:
    """Raise one `TemplateError` with every violation in the loadout's templates."""
    items = [item.template for item in loadout.items]
    modifiers = [slot.modifier for item in items for slot in item.slots]
    suggester = NameSuggester()
    violations = [
        *_find_violations("modifiers", modifiers, loadout.vocabulary, suggester),
        *_find_violations("skills", loadout.skills, loadout.vocabulary, suggester),
        *_find_violations("items", items, loadout.vocabulary, suggester),
        *(
            Violation.create(("loadouts", loadout.name), message)
            for message in find_exceeded_limits(loadout)
        ),
    ]
    if violations:
        raise TemplateError(violations)


def find_exceeded_limits(loadout: Loadout) -> Iterator[str]:
    """Yield a message for each size limit that `loadout` exceeds, without building its graph."""
    listeners = Counter(token for skill in loadout.skills for token in set(skill.triggers))
    emitted = [effect.emit for skill in loadout.skills for effect in skill.emissions]
    slots = [slot for item in loadout.items for slot in item.template.slots if slot.modifier.target]
    for count, unit, limit in (
        (len(emitted), "emissions", MAX_EMISSIONS),
        (sum(listeners[token] for token in emitted), "edges", MAX_EDGES),
        (len(slots), "slots with a target", MAX_TARGETED_SLOTS),
    ):
        if count > limit:
            yield f"The loadout has {count:,} {unit}; the limit is {limit:,}. Verify a smaller one."


def find_defects(
    template: Modifier | Skill | ItemTemplate, vocabulary: Vocabulary, suggester: NameSuggester
) -> list[Defect]:
    match template:
        case Modifier():
            return list(_check_target(template, vocabulary, suggester))
        case Skill():
            return [*_check_tokens(template, vocabulary, suggester), *_check_costs(template)]
        case ItemTemplate():
            return list(_check_covariance(template))


def _find_violations[Template: (Modifier, Skill, ItemTemplate)](
    section: str, templates: Iterable[Template], vocabulary: Vocabulary, suggester: NameSuggester
) -> Iterator[Violation]:
    seen: dict[str, Template] = {}
    for template in templates:
        key_path: KeyPath = (section, template.name)
        if template.name not in seen:
            seen[template.name] = template
            for code, field, message, _ in find_defects(template, vocabulary, suggester):
                yield Violation.create(key_path + field, message, code)
        elif seen[template.name] != template:
            yield Violation.create(key_path, "Two different templates have this name. Rename one.")


def _check_target(
    modifier: Modifier, vocabulary: Vocabulary, suggester: NameSuggester
) -> Iterator[Defect]:
    target = modifier.parsed_target
    if target and target.token and target.token not in vocabulary.trigger_tokens:
        message = _describe_unknown_trigger(target.token, vocabulary, suggester)
        yield Defect(ErrorCode.SCHEMA, ("target",), message)


def _check_tokens(
    skill: Skill, vocabulary: Vocabulary, suggester: NameSuggester
) -> Iterator[Defect]:
    known_tokens = vocabulary.trigger_tokens
    for index, token in enumerate(skill.triggers):
        if token not in known_tokens:
            message = _describe_unknown_trigger(token, vocabulary, suggester)
            yield Defect(ErrorCode.UNKNOWN_TRIGGER, ("triggers", index), message)
    for index, effect in enumerate(skill.effects):
        if isinstance(effect, EmitTrigger):
            if effect.emit not in known_tokens:
                message = _describe_unknown_trigger(effect.emit, vocabulary, suggester)
                yield Defect(ErrorCode.UNKNOWN_EMISSION, ("effects", index, "emit"), message)
        elif effect.apply not in vocabulary.state_tokens:
            message = suggester.describe_unknown("state", effect.apply, vocabulary.states)
            yield Defect(ErrorCode.SCHEMA, ("effects", index, "apply"), message)


def _describe_unknown_trigger(token: str, vocabulary: Vocabulary, suggester: NameSuggester) -> str:
    if token in vocabulary.state_tokens:
        return f"{token!r} is a state, not a trigger. Add it to vocabulary.triggers to use it here."
    return suggester.describe_unknown("trigger", token, vocabulary.trigger_tokens)


def _check_costs(skill: Skill) -> Iterator[Defect]:
    if skill.charge_cost < 0 and not skill.grants_charge:
        message = (
            f"A cost of {skill.charge_cost:g} would give charge. "
            "Use 0 or more, or add grants_charge: true."
        )
        yield Defect(ErrorCode.NEGATIVE_CHARGE_COST, ("charge_cost",), message, "grants_charge")
    if skill.cooldown <= 0 and not skill.passive:
        message = (
            f"An active skill cannot have a cooldown of {skill.cooldown}. "
            "Use 1 or more, or add passive: true."
        )
        yield Defect(ErrorCode.NON_POSITIVE_COOLDOWN, ("cooldown",), message, "passive")
    elif skill.cooldown < 0:
        message = f"A cooldown of {skill.cooldown} is negative. Use 0 or more."
        yield Defect(ErrorCode.SCHEMA, ("cooldown",), message)


def _check_covariance(item: ItemTemplate) -> Iterator[Defect]:
    rows = item.covariance
    size = len(item.slots)
    if rows is None:
        return
    is_square = all(len(row) == len(rows) for row in rows)
    if not is_square or len(rows) != size:
        message = f"The item has {size} slots. Write {size} rows of {size} numbers."
        yield Defect(ErrorCode.SCHEMA, ("covariance",), message, "slots")
    if rows and is_square and (message := _describe_covariance_defect(rows)):
        yield Defect(ErrorCode.COVARIANCE_NOT_PSD, ("covariance",), message)


def _describe_covariance_defect(rows: tuple[tuple[float, ...], ...]) -> str:
    matrix = np.array(rows)
    for row, column in np.argwhere(~np.isclose(matrix, matrix.T, rtol=1e-9, atol=1e-12)):
        return (
            f"[{row}][{column}] is {matrix[row, column]:g} but [{column}][{row}] is "
            f"{matrix[column, row]:g}. Make the matrix symmetric."
        )
    if (min_eigenvalue := np.linalg.eigvalsh(matrix)[0]) < -EIGENVALUE_TOLERANCE:
        return (
            f"No rolls can be tied like this: an eigenvalue is {min_eigenvalue:.3g}, below 0. "
            "Move the numbers off the diagonal toward 0."
        )
    return ""
