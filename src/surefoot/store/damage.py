"""What a process does once it has met a damaged page: it writes nothing more."""

from collections.abc import Callable

from surefoot.model.errors import StoreError
from surefoot.store.base import Store, T, Tx


class Damaged(StoreError):
    """The stored pages are not what was written."""


class MissingTables(StoreError):
    """Some of the engine's tables are gone. Writes are still tried, since a restore may bring them back."""


def missing_tables(*names: str) -> MissingTables:
    listed = ", ".join(f'"{name}"' for name in names)
    return MissingTables(
        f"The database lacks Surefoot's {'table' if len(names) == 1 else 'tables'} {listed}, which may have been "
        "dropped or left out of a restore. Restore a whole backup, or point SUREFOOT_DB at a new database."
    )


class StopsAtDamage(Store):
    """Refuses writes once it has met damage. They could spread it, and would fail each step that met it."""

    damage: str | None = None
    has_missed_table = False

    def require_sound(self) -> None:
        """Raises Damaged if damage is known. It does not search for any."""
        if self.damage is not None:
            raise Damaged(self.damage)

    def write(self, work: Callable[[Tx], T], *, for_user: bool = False) -> T:
        if self.damage is not None:
            raise Damaged(self.damage)
        return super().write(work, for_user=for_user)

    def _repeat(self, transaction: Callable[[], T]) -> T:
        try:
            return super()._repeat(transaction)
        except Damaged as error:
            self._met_damage(str(error))
            raise
        except MissingTables:
            self.has_missed_table = True
            raise

    def _met_damage(self, message: str) -> None:
        self.damage = message
