"""A loader's rank and world size under `torch.distributed`."""

import sys
from typing import NamedTuple

from tokenmill.errors import UsageError


class Placement(NamedTuple):
    rank: int
    world_size: int


def get_process_group_placement() -> Placement | None:
    """Return this process's position in the default process group, if one is initialized."""
    # A process that has not imported torch has no group, and importing it would take seconds.
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not distributed.is_available() or not distributed.is_initialized():
        return None
    return Placement(distributed.get_rank(), distributed.get_world_size())


def resolve_placement(rank: int | None, world_size: int | None) -> Placement:
    """Replace each None with the value of the process group, or else of a single process.

    If `world_size` is 1, `rank` defaults to 0 even in a process group.
    """
    group = get_process_group_placement()
    if world_size is None:
        world_size = group.world_size if group else 1
    if rank is None:
        if group and world_size not in (1, group.world_size):
            raise UsageError(
                f"world_size is {world_size}, and the process group has {group.world_size} ranks;"
                " set `rank` as well"
            )
        rank = group.rank if group and world_size != 1 else 0
    return Placement(rank, world_size)


def check_default_placement(placement: Placement) -> None:
    """Raise UsageError if there is a process group and it differs from `placement`.

    `placement` holds the defaults that `resolve_placement` chose when the loader was created.
    """
    group = get_process_group_placement()
    if group is not None and group != placement:
        raise UsageError(
            f"the loader was created as rank {placement.rank} of {placement.world_size}, and this"
            f" process is now rank {group.rank} of {group.world_size}; create it after"
            " init_process_group, or set `rank` and `world_size`"
        )
