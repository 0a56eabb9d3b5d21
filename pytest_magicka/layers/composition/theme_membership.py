"""Theme counts and theme covariances. The counts never affect a verdict."""

from collections.abc import Iterable, Sequence

from magicka_runtime.loadout import ItemInstance, Slot, ThemeCatalog


class UnmappedModifierType(ValueError):
    """A slot's modifier type is in no theme."""


def theme_membership_counts(items: Iterable[ItemInstance], catalog: ThemeCatalog) -> dict[str, int]:
    """Count, for each theme of `catalog`, the modifier types of `items` that belong to it."""
    modifier_types = [name for item in items for name in item.modifier_values]
    return {
        theme: sum(name in types for name in modifier_types)
        for theme, types in catalog.themes.items()
    }


def derive_theme_covar(
    slots: Sequence[Slot], catalog: ThemeCatalog, within: float = 0.5, between: float = 0.0
) -> tuple[tuple[float, ...], ...]:
    """Return a covariance of `within` for slots of the same theme, and `between` for the others."""
    if not 0 <= between <= within <= 1:
        raise ValueError(
            f"within={within} and between={between} are out of order. "
            "Keep 0 <= between <= within <= 1."
        )
    themes = [_get_theme(slot, catalog) for slot in slots]
    return tuple(
        tuple(
            1.0 if row == column else within if theme == other else between
            for column, other in enumerate(themes)
        )
        for row, theme in enumerate(themes)
    )


def _get_theme(slot: Slot, catalog: ThemeCatalog) -> str:
    if (theme := catalog.find_theme(slot.modifier.name)) is None:
        raise UnmappedModifierType(f"{slot.modifier.name!r} is in no theme. Add it to one.")
    return theme
