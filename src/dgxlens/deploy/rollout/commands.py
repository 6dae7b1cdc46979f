"""What a play asks for -> nothing to do, or a rollout for it to follow."""

from dataclasses import dataclass, field, replace
from typing import Any

from dgxlens.deploy.rollout import history, launcher, timer
from dgxlens.deploy.rollout.artifacts import Artifacts
from dgxlens.deploy.rollout.changes import changes, file_diffs
from dgxlens.deploy.rollout.config import Config
from dgxlens.deploy.rollout.history import Ending
from dgxlens.deploy.rollout.journal import Journal, Rollout, RolloutSettings
from dgxlens.deploy.rollout.machine import Machine
from dgxlens.deploy.rollout.paths import HostPaths, read, write
from dgxlens.deploy.rollout.service import VllmService
from dgxlens.deploy.rollout.sidecar import has_sidecar
from dgxlens.errors import UserError


@dataclass
class Answer:
    changed: bool = False
    follow: str | None = None
    """The id of the rollout that is under way."""
    standing: str | None = None
    """Of the live config, where there is nothing to do."""
    held: str | None = None
    """Why the `changes` were not made: `rotating` or `rejected`."""
    changes: list[Any] = field(default_factory=list)
    diff: list[dict[str, str]] = field(default_factory=list)


class Commands:
    """With `check`, each says what it would do and writes nothing."""

    def __init__(self, machine: Machine, paths: HostPaths, *, check: bool = False) -> None:
        self._machine, self._paths, self._check = machine, paths, check
        self._artifacts = Artifacts(machine, paths)

    def deploy(
        self,
        wanted: Config,
        terms: RolloutSettings,
        *,
        token: str = "",
        verify_interval: int = 0,
        take_over: dict[str, Any] | None = None,
        redeploy: bool = False,
        rotating: bool = False,
    ) -> Answer:
        changed = timer.schedule(self._machine, self._paths, verify_interval, check=self._check)
        changed |= self._store(token)
        wanted = self._artifacts.resolved(wanted)
        journal = Journal.load(self._paths)
        if rotating and journal.live and not journal.live.is_like(wanted):
            return Answer(changed, held="rotating", changes=changes(journal.live, wanted))
        if journal.is_rejected(wanted) and not redeploy:
            return Answer(changed, held="rejected", changes=changes(journal.live, wanted))
        rollout = self._living(journal)
        is_the_same = (
            rollout and rollout.kind == "deploy" and rollout.wanted.has_settings_of(wanted)
        )
        if rollout and is_the_same and journal.terms == terms:
            return Answer(changed=True, follow=None if self._check else rollout.id)
        journal = self._cleared(journal)
        journal.terms, journal.rejected = terms, None
        server = VllmService(self._machine, self._paths, terms)
        self._inherit(journal, server, take_over)
        self._credit_later_passes(journal)
        live, on_disk = journal.live, server.on_disk()
        if live and live.is_like(wanted) and self._needs_nothing(live, journal, server):
            changed |= self._refresh(
                journal, server, replace(live, command=wanted.command, unit=wanted.unit)
            )
            diff = file_diffs(self._paths, on_disk, wanted.with_command(journal.installed))
            return Answer(changed or bool(diff), standing=live.standing, diff=diff)
        rollout = launcher.new_rollout("deploy", wanted, self._what_runs(journal, server))
        rollout = replace(rollout, wanted=replace(wanted, deploy=rollout.id))
        return self._launch(journal, rollout, on_disk)

    def verify_pending(self) -> Answer:
        """Finish the deploy of a server that was started before it had a sidecar."""
        journal = Journal.load(self._paths)
        live = journal.live
        if journal.rollout or not live or live.container or live.standing != "unprobed":
            return Answer()
        rollout = launcher.new_rollout("deploy", live, live)
        return self._launch(journal, rollout, live)

    def roll_back(self) -> Answer:
        journal = Journal.load(self._paths)
        if (rollout := self._living(journal)) and rollout.kind == "rollback":
            return Answer(changed=True, follow=None if self._check else rollout.id)
        cut_off = journal.rollout
        told = VllmService(self._machine, self._paths, journal.terms).on_disk().deployment
        if told.get("managed") is False and not (journal.live or cut_off):
            raise UserError("This server is not managed by dgxlens, which never stops it.")
        journal = self._cleared(journal)
        server = VllmService(self._machine, self._paths, journal.terms)
        live = journal.live
        # After drift, or in the midst of a deploy, it is the live config that is to come back.
        is_in_doubt = live and not cut_off and server.runs(live, journal.installed)
        earlier = journal.rollback_target(live if is_in_doubt else None)
        if not earlier:
            raise UserError(
                "There is nothing to roll back to: no other settings have worked on this server."
            )
        if is_in_doubt and not journal.rejected:
            journal.rejected = live
        before = self._what_runs(journal, server)
        rollout = launcher.new_rollout("rollback", earlier.on_port(journal.terms.port), before)
        return self._launch(journal, rollout, server.on_disk())

    def recover(self) -> Answer:
        """At boot. A deploy is never taken up again, as its settings may have frozen the host."""
        journal = Journal.load(self._paths)
        rollout, live = journal.rollout, journal.live
        if not rollout or rollout.kind != "deploy" or self._living(journal):
            return Answer()
        is_on_trial = not live or live.standing in ("untried", "failed")
        if is_on_trial and journal.kept and not journal.terms.only_reports:
            return self.roll_back()
        return Answer()

    def watch(
        self, deployment: dict[str, Any], terms: RolloutSettings, verify_interval: int
    ) -> Answer:
        """For a server that is not ours to start: only tell the sidecar what it is."""
        changed = timer.schedule(self._machine, self._paths, verify_interval, check=self._check)
        server = VllmService(self._machine, self._paths, terms)
        changed |= server.on_disk().deployment != deployment
        journal = self._cleared(Journal.load(self._paths))
        if not self._check:
            server.publish(deployment)
            replace(journal, terms=terms, live=None, rejected=None).save(self._paths)
        return Answer(changed)

    def _living(self, journal: Journal) -> Rollout | None:
        is_alive = journal.rollout and launcher.is_under_way(self._machine, self._paths)
        return journal.rollout if is_alive else None

    def _cleared(self, journal: Journal) -> Journal:
        if journal.rollout and not self._check:
            return launcher.cut_short(self._machine, self._paths)
        return journal

    def _store(self, token: str) -> bool:
        """A later run without a token keeps this one, and so does a rollback."""
        is_new = bool(token) and read(self._paths.token) != token
        if is_new and not self._check:
            write(self._paths.token, token, 0o600)
        return is_new

    def _inherit(
        self, journal: Journal, server: VllmService, take_over: dict[str, Any] | None
    ) -> None:
        if take_over:
            found = _adopted_container(server, take_over["name"], take_over["deployment"])
        elif journal.live or journal.installed.image:
            return
        else:
            found = _adopted_unit(server, self._artifacts)
        if not found or (journal.live and journal.live.is_like(found)):
            return
        adoption = launcher.new_rollout("adoption", found, None)
        journal.live = replace(found, deploy=adoption.id)
        journal.installed = (
            running.command if (running := server.as_it_runs()) and found.unit else found.command
        )
        if found.standing == "inherited":
            journal.keep(journal.live)
        if not self._check:
            journal.save(self._paths)
            summary = "It was found running, and is kept as the rollback target."
            history.record(self._paths, adoption, Ending("unverified", summary))

    def _needs_nothing(self, live: Config, journal: Journal, server: VllmService) -> bool:
        is_judged = {
            "untried": False,
            "failed": journal.terms.only_reports,
            "inconclusive": journal.terms.only_reports,
            "unprobed": live.standing == "unprobed" and not has_sidecar(self._machine, self._paths),
        }.get(live.standing, True)
        is_up = server.runs(live, journal.installed) and server.answers()
        return is_judged and is_up and not server.other_release(live)

    def _refresh(self, journal: Journal, server: VllmService, live: Config) -> bool:
        """Mend what the process does not depend on, such as the unit's other lines."""
        journal.live = live
        journal.spread_unit_of(live)
        journal.installed = journal.installed._replace(options=live.command.options)
        installed, files = live.with_command(journal.installed), server.on_disk()
        is_enabled = self._machine.unit(self._paths.name("vllm")).get("UnitFileState") == "enabled"
        is_stale = (files.unit, files.deployment) != (installed.unit, live.deployment)
        is_stale |= not is_enabled
        if not self._check:
            if is_stale:
                server.write_files(installed)
                server.publish(live.deployment)
            journal.save(self._paths)
        return is_stale

    def _what_runs(self, journal: Journal, server: VllmService) -> Config | None:
        """For the diff, which should show a hand's edit being undone too."""
        live = journal.live
        if live and not server.runs(live, journal.installed) and (real := server.as_it_runs()):
            edited = live.with_command(real.unpinned().command)
            return replace(edited, environment=real.environment, image_id=real.image_id)
        return live

    def _launch(self, journal: Journal, rollout: Rollout, on_disk: Config) -> Answer:
        if not self._check:
            self._credit_later_passes(journal)
            launcher.launch(self._machine, self._paths, journal, rollout)
        wanted = rollout.wanted
        pinned = wanted.pinned_command(wanted.command.image, None)
        return Answer(
            changed=True,
            follow=None if self._check else rollout.id,
            changes=changes(rollout.before, rollout.wanted),
            diff=file_diffs(self._paths, on_disk, wanted.with_command(pinned)),
        )

    def _credit_later_passes(self, journal: Journal) -> None:
        """A config that its deploy left unverified may have passed since, on the timer."""
        if (live := journal.live) and live.standing in ("inconclusive", "unprobed"):
            name = "dgxlens_verify_last_pass_timestamp_seconds"
            server = VllmService(self._machine, self._paths, journal.terms)
            if (server.sidecar_metric(name) or 0) > live.judged_at:
                journal.live = replace(live, standing="passed")
                journal.keep(journal.live)


def _adopted_unit(server: VllmService, artifacts: Artifacts) -> Config | None:
    """One that was deployed before there were journals, or whose journal was deleted."""
    if not (running := server.as_it_runs()):
        return None
    return replace(
        artifacts.resolved(running).unpinned(),
        # The first deploys recorded no client settings.
        deployment={"request": {"skip_special_tokens": False}, **running.deployment},
        image_id=running.image_id,
        image_digest=artifacts.image(running.image_id or "")[1],
        standing="inherited" if server.answers() else "untried",
    )


def _adopted_container(server: VllmService, name: str, deployment: dict[str, Any]) -> Config | None:
    container = server.container(name)
    if not (container and container.running):
        return None
    if container.is_removed_on_exit:
        raise UserError(
            f"The container {name} was started with --rm, so once stopped it could not be rolled"
            " back to. Start it again without --rm, or stop it yourself and deploy without"
            " vllm_take_over."
        )
    return Config(
        deployment,
        container=name,
        restart_policy=container.restart_policy,
        image_id=container.image_id,
        standing="inherited",
    )
