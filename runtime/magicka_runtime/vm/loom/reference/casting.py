"""What every primitive does with its caster, its modifiers and the hand."""

from magicka_runtime import Row, World
from magicka_runtime.vm.loom.reference.cells import add, clamp, get_next_site
from magicka_runtime.vm.loom.schema import FULL, HALF, NORMAL_GAIN, SCALE, Caster, Fault


def exert(world: World, site: int, potential: int) -> int:
    """Return `potential`, scaled by the caster's strength and the modifiers, which it spends."""
    amount = potential * (HALF + get_source(world, site)) // SCALE
    gain: int = world.gain
    world.gain = NORMAL_GAIN
    if gain == 0:
        world.fault(Fault.FIZZLE)
    amount = amount * gain // NORMAL_GAIN
    return -amount if take_inversion(world) else amount


def get_source(world: World, site: int) -> int:
    """Return the value that the caster takes its strength from."""
    if world.executor == Caster.SEER:
        return int(world.belief[site])
    if world.executor == Caster.WANDERER:
        return int(world.wind[site])
    if world.executor == Caster.WARDEN:
        return int(world.ward[site])
    return int(world.moon)


def take_inversion(world: World) -> bool:
    is_inverted: bool = world.inverted
    world.inverted = False
    return is_inverted


def strike(world: World, cells: Row, site: int, amount: int) -> None:
    """Add `amount` at `site`, and after `spread` at the next site too.

    An adept's `spread` lasts until the next one. A warden always splashes half of `amount` onward.
    """
    is_spreading = world.spreading
    world.spreading = is_spreading and world.executor == Caster.ADEPT
    add(cells, site, amount)
    splash = amount // 2 if world.executor == Caster.WARDEN else 0
    add(cells, get_next_site(site), amount if is_spreading else splash)


def end_working(world: World, site: int) -> None:
    """A ward at `site` gives half of itself to the hand, and a wanderer moves on."""
    stored = world.ward[site]
    world.ward[site] = stored // 2
    fill_hand(world, stored // 2)
    world.target = get_next_site(site) if world.executor == Caster.WANDERER else site


def fill_hand(world: World, amount: int) -> None:
    total = world.hand + amount
    if total > FULL:
        world.fault(Fault.SPILL)
    world.hand = clamp(total)


def take_half_of_hand(world: World) -> int:
    held: int = world.hand
    world.hand = held // 2
    return held - held // 2
