"""What a process does once it has met a damaged page: it writes nothing more."""

from collections.abc import Callable

from surefoot.model.errors import StoreError
from surefoot.store.base import Store, T, Tx


class Damaged(StoreError):
    """The stored pages are not what was written."""


def missing_tables(*names: str) -> StoreError:
    listed = ", ".join(f'"{name}"' for name in names)
    return StoreError(
        f"The database lacks Surefoot's {'table' if len(names) == 1 else 'tables'} {listed}, which may have been "
        "dropped or left out of a restore. Restore a whole backup, or point SUREFOOT_DB at a new database."
    )


class StopsAtDamage(Store):
    """More writes could spread the damage. They would also count it as the failure of each step that met it."""

    damage: str | None = None

    def write(self, work: Callable[[Tx], T], *, lent: bool = False) -> T:
        if self.damage is not None:
            raise Damaged(self.damage)
        return super().write(work, lent=lent)

    def _repeat(self, transaction: Callable[[], T]) -> T:
        try:
            return super()._repeat(transaction)
        except Damaged as error:
            self._met_damage(str(error))
            raise

    def _met_damage(self, message: str) -> None:
        self.damage = message
