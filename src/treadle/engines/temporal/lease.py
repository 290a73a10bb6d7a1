"""A lease says whether an activity still belongs to this worker."""

import time

from treadle.engines.temporal.wire import HEARTBEAT_SECONDS
from treadle.system.stop_flag import StopFlag


class Lease(StopFlag):
    """This stop flag is also set once Temporal may have given the activity to another worker."""

    def __init__(self) -> None:
        super().__init__()
        self._renewed_at = time.monotonic()
        self._revoked = False

    def renew(self) -> None:
        self._renewed_at = time.monotonic()

    def revoke(self) -> None:
        self._revoked = True

    def is_lost(self) -> bool:
        """A lease also runs out while this process is frozen, and then stays lost."""
        if time.monotonic() - self._renewed_at > HEARTBEAT_SECONDS:
            self._revoked = True
        return self._revoked

    def __bool__(self) -> bool:
        return self.is_lost() or super().__bool__()
