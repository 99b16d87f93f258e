"""Following a store's plan, which any process may change with `reindex`."""

import threading

from vidmod.storage.database import Database
from vidmod.storage.folder import Settings, StoreFolder
from vidmod.storage.provenance import components_of
from vidmod_core.plan import Plan


class CurrentPlan:
    """Loads the deployment once for each generation of the store."""

    def __init__(self, folder: StoreFolder, database: Database) -> None:
        self._folder, self._database = folder, database
        self._lock = threading.Lock()
        self._plan: Plan | None = None
        self._generation = ""

    def get(self, settings: Settings) -> Plan:
        """Return the plan for these settings.

        The same object is returned as long as the deployment is unchanged.
        """
        with self._lock:
            if self._plan and settings["generation"] == self._generation:
                return self._plan
            plan = self._folder.load(settings)
            self._plan = plan = self._plan if self._plan and self._plan == plan else plan
            self._generation = settings["generation"]
        if not (settings["components"] or self._database.is_read_only):
            self._database.set("components", components_of(plan))  # Format 2 did not record them.
        return plan
