"""The Ring's rulebook, as Python rules: the executable specification."""

from magicka_runtime import PythonRules
from magicka_runtime.vm.reference import runes
from magicka_runtime.vm.reference.turn import pass_turn
from magicka_runtime.vm.schema import RUNES

__all__ = ["reference"]

reference = PythonRules(*(getattr(runes, name) for name in RUNES), turn=pass_turn)
