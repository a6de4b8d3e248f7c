"""Choose how each MWAA environment is reached."""

from mwaa_cutover.aws.account import Account
from mwaa_cutover.config import Config
from mwaa_cutover.sides.mwaa.by_rest import RestSide
from mwaa_cutover.sides.mwaa.by_task import TaskSide
from mwaa_cutover.sides.side import Session, Side


def open_sides(account: Account, config: Config, session: Session) -> tuple[Side, Side]:
    old = TaskSide(account, config, "old", session)
    if config.mode == "api-only" or session.fallback_since:
        return old, RestSide(account, config, session, old)
    return old, TaskSide(account, config, "new", session)
