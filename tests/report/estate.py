"""Made-up migrations, as `report` would read them. The real ledger judges their runs."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from mwaa_cutover.config import Config
from mwaa_cutover.model.moves import Act, Entries, Move
from mwaa_cutover.model.ownership import Ownership
from mwaa_cutover.model.records import Dag, DagFacts, History, Link, Note, Run, Survey, Tick
from mwaa_cutover.preflight.findings import CheckedDag, Finding, Report, Waived
from mwaa_cutover.proof.compare import Content
from mwaa_cutover.proof.ledger import DagLedger, Observed, gaps, ledger_lines
from mwaa_cutover.proof.status import DagStatus, Status
from mwaa_cutover.proof.verify import VERDICTS, Ledger
from mwaa_cutover.report.reading import Reading
from mwaa_cutover.report.receipts import Receipt

NOW = datetime(2027, 2, 20, 9, 30, tzinfo=UTC)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
OPERATOR = "arn:aws:sts::123456789012:assumed-role/cutover/pipeline"


class Estate:
    def __init__(self, waves=("first",), **settings):
        sides = {
            side: {"name": f"shop-airflow{version[0]}", "airflow_version": version, "dags_folder": "/dags"}
            for side, version in (("old", "2.10.3"), ("new", "3.3.1"))
        }
        planned = [{"name": name, "tags": [name]} for name in waves]
        config = Config.model_validate(
            {"name": "shop", "region": "eu-west-1", **sides, "waves": planned, **settings}, context={"folder": Path()}
        )
        self.reading = Reading(
            config,
            NOW,
            OPERATOR,
            Entries(),
            check=Report("2.10.3", "3.3.1", [], [], [], [], {}),
            listings={"old": {}, "new": {}},
            status=Status(None, []),
            ledger=Ledger(dict.fromkeys(VERDICTS, 0), []),
            histories={"old": {}, "new": {}},
            surveys={side: Survey({}, {}, []) for side in sides},
        )

    def add(self, dag_id, wave="first", *, moved=NOW - DAY, every=HOUR, dark=1.2, trouble=None, runs=20, **about):
        """A DAG with `runs` runs before its move and at most as many after it."""
        reading, pause = self.reading, moved or NOW
        last = pause - (pause - NOW.replace(hour=0, minute=0)) % every
        ticks = [Tick(at - every, at, at) for n in range(1 - runs, runs + 1) if (at := last + n * every) <= NOW]
        if trouble in ("dark", "paused"):
            ticks = ticks[:runs]
        old = [_run(tick) for tick in ticks[: runs + (trouble == "doubled")]]
        failed = {"failing": ticks, "failed": ticks[:-1]}.get(trouble, ())
        new = [_run(tick, late=5, state="failed" if tick in failed else "success") for tick in ticks[runs:]]
        copies = [replace(run, is_copy=True) for run in old[:runs]] if moved else []
        histories = {"old": History(old), "new": History(copies + new[trouble == "missed" :])}
        owner = "both" if trouble == "both" else "new" if moved and trouble != "dark" else "old"
        state = trouble if trouble in ("dark", "paused") else "running"
        opened = None if trouble == "dark" else pause + timedelta(seconds=dark)
        move = Move(
            wave=wave or "",
            by=OPERATOR,
            source="old",
            home="new" if opened else "old",
            stage="done" if opened else "fenced",
            was_running=trouble != "paused",
            turn=0,
            paused_at=pause,
            due=Tick(last, last + every, last + every),
            decided_at=opened,
            unpaused_at=opened,
            settled_until=opened,
        )
        if moved:
            reading.journal.moves[dag_id] = [move]
            reading.ledger.content[dag_id] = Content(
                runs, dict.fromkeys(histories, f"{random.Random(dag_id).getrandbits(64):016x}")
            )
        running_on = [side for side in histories if state == "running" and owner in (side, "both")]
        seen = Observed(histories, Ownership(running_on, [move] if moved else []), False, ticks[-1].end + every / 2)
        between = [tick for tick in ticks for after, end in gaps(seen) if after.start < tick.start < end]
        ledger = DagLedger(dag_id, owner, trouble == "dark", ledger_lines(seen, between))
        reading.ledger.dags.append(ledger)
        for line in ledger.lines:
            reading.ledger.totals[line.verdict] += 1
        arrival = move if moved and opened else None
        reading.status.dags.append(
            DagStatus(dag_id, wave, owner, state, True, arrival and opened, arrival and move.dark_seconds)
        )
        reading.check.dags.append(CheckedDag(dag_id, f"{dag_id}.py", (), (), False))
        for side, history in histories.items():
            is_paused = state != "running" or owner not in (side, "both")
            reading.listings[side][dag_id] = Dag(dag_id, is_paused, tags=(wave,), **{"owners": ("data",), **about})
            reading.histories[side][dag_id] = history
            reading.surveys[side].dags[dag_id] = DagFacts(None, str(every), "UTC", False, None, None, len(history.runs))
        return self

    def link(self, upstream, downstream, kind="dataset"):
        self.reading.surveys["old"].links.append(Link(upstream, downstream, kind))
        return self

    def find(self, severity, *dag_ids, rule="sla", message="`sla` is ignored by Airflow 3.", waived=None):
        self.reading.check.findings.append(Finding(rule, severity, dag_ids, "common.py", 12, message, "", None, waived))
        return self

    def act(self, at, command, **about):
        self.reading.journal.acts.append(Act(at=at, command=command, by=OPERATOR, **about))
        return self

    def note(self, *notes, renamed=()):
        self.reading.receipts.append(Receipt(format=1, source="old", notes=list(notes), renamed=list(renamed)))
        return self


def _run(tick, late=2, state="success"):
    started = tick.end + timedelta(seconds=late)
    ended = started + (tick.end - tick.start) / 5
    run_id = f"scheduled__{tick.start.isoformat()}"
    return Run(run_id, "scheduled", tick.start, tick.start, tick.end, state, started, 0, False, ended)


def company(size):
    """Two thirds through its migration, with some of each kind of trouble."""
    chance = random.Random(size)
    teams = ["reporting", "marketing", "logistics", "billing", "search", "support", "finance", "fraud", "stock", "crm"]
    per_wave = min(50, size // 3 + 1)
    waves = [f"{teams[n % 10]}-{n // 10 + 1}" for n in range(-(-size // per_wave))]
    waiver = {
        "rule": "sla",
        "reason": "Deadline alerts replace these in March",
        "owner": "platform",
        "expires": "2027-03-31",
    }
    estate, ids = Estate(waves, waivers=[waiver]), []
    done = len(waves) * 2 // 3
    troubles = {size // 4: "paused", size // 2: "failed"} | ({407: "doubled", 411: "missed", 633: "dark"})
    for number, wave in enumerate(waves):
        moved = NOW - (done - number) * DAY - 11.4 * HOUR if number < done else None
        if moved:
            estate.act(moved - HOUR, f"sync {wave}")
            estate.act(
                moved - HOUR / 60, f"run {wave}", ticket=f"CHG-{4100 + number}", plan=f"{chance.getrandbits(256):x}"
            )
        team, first = teams[number % 10], len(ids)
        for index in range(first, min(first + per_wave, size)):
            job = chance.choice(
                ["orders_daily", "export", "refresh_dashboards", "ingest_events", "partner_feed_reconciliation"]
            )
            ids.append(dag_id := f"{team}_{job}_{index:03}")
            estate.add(
                dag_id,
                wave,
                moved=moved,
                every=chance.choice([HOUR / 4, HOUR, HOUR, 6 * HOUR, DAY] + [30 * DAY] * (number == 3)),
                dark=chance.uniform(0.7, 2.4),
                trouble=troubles.get(index),
                owners=(f"team-{team}",),
                description=f"Loads {job.replace('_', ' ')} into the warehouse",
            )
            if index > first and chance.random() < 0.45:
                estate.link(
                    chance.choice(ids[max(first, index - 4) : -1]), dag_id, chance.choice(["dataset", "sensor"])
                )
    estate.link(ids[done * per_wave - 1], ids[done * per_wave], "trigger")
    estate.find(
        "warning", *ids[-size // 10 :], rule="email-alert", message="`email_on_failure` needs an SMTP connection."
    )
    until = estate.reading.config.waivers[0].expires
    estate.find("info", *ids[::7], waived=Waived("warning", waiver["reason"], "platform", until))
    reason = "NaN became text; the original is in bundle 20270206T220104-5f3a91c2"
    estate.note(*(Note(f"XCom return_value of {ids[n % 9]} manual__{n} score", reason) for n in range(size * 20)))
    return estate.note(Note("connection legacy_ftp", "its extra is no JSON object, and was emptied"))
