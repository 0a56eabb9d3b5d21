"""The Loom's rulebook, as Python rules: the executable specification.

A spell is read from left to right. Selectors choose the target, modifiers shape the next primitive,
primitives move essence through the caster's hand, and triggers make something depend on what
happens later. So `seek(HEAT) draw(HEAT) hunt amplify pour(ROT)` takes power from the hottest site,
and spends it on blighting the site where the caster believes that most life is.
"""

from magicka_runtime import PythonRules
from magicka_runtime.vm.loom.reference.modifiers import amplify, invert, spread
from magicka_runtime.vm.loom.reference.primitives import draw, pour, push, react
from magicka_runtime.vm.loom.reference.selectors import aim, hunt, seek
from magicka_runtime.vm.loom.reference.triggers import bind, delay, when
from magicka_runtime.vm.loom.reference.turn import pass_turn

__all__ = ["reference"]

reference = PythonRules(
    *(draw, pour, push, react),
    *(aim, seek, hunt),
    *(invert, amplify, spread),
    *(when, bind, delay),
    turn=pass_turn,
)
