"""Which variables, connections and pools matter to a move, by what `check` has seen in the DAGs' code."""

from collections.abc import Collection, Iterable, Mapping

from mwaa_cutover.config import SideName
from mwaa_cutover.model.moves import Entries
from mwaa_cutover.model.ownership import Listings, owner
from mwaa_cutover.model.records import OUR_PREFIX
from mwaa_cutover.model.settings import DEFAULT_POOL, SettingsUsed, SettingUsers

UNCHECKED = SettingsUsed(used=("variable", "pool"), written=("variable",))
# Hooks have default connection ids, so the code does not show which connections a DAG uses.
_USED_BY_ANY_DAG = ("connection", DEFAULT_POOL)


def setting_users(
    in_code: Mapping[str, SettingsUsed], moving: Collection[str], target: SideName, dags: Listings, journal: Entries
) -> SettingUsers:
    others = dags[target].keys() - set(moving)
    staying = [d for d in others if not d.startswith(OUR_PREFIX) and owner(d, dags, journal) in (target, "both")]
    written = sorted({item for dag_id in moving for item in in_code.get(dag_id, UNCHECKED).written})
    return SettingUsers(used_by(moving, in_code), written, used_by(staying, in_code))


def used_by(dag_ids: Iterable[str], in_code: Mapping[str, SettingsUsed]) -> list[str]:
    return sorted({item for dag_id in dag_ids for item in (*in_code.get(dag_id, UNCHECKED).used, *_USED_BY_ANY_DAG)})
