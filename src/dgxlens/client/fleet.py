"""One sidecar or several, asked as one. Among several, one that fails is named and left out."""

import heapq
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from dgxlens.client import SidecarClient
from dgxlens.errors import UserError
from dgxlens.operations.dispatch import In, Operation, Out
from dgxlens.records import Entry, Exchange, Query
from dgxlens.store import Order, UnknownExchange


@dataclass
class Fleet:
    sidecars: list[SidecarClient]  # those that answer
    warn: Callable[[str], None] | None = None  # is told of each failure; without it, one raises
    missing: list[SidecarClient] = field(default_factory=list)
    failures: list[tuple[str, str]] = field(default_factory=list)  # each one's name, and why
    unsearched: int = 0  # exchanges whose text `entries` could not search

    @property
    def exit_status(self) -> int:
        """An answer that lacks a host is printed, and is still a job not done."""
        return 2 if self.failures else 0

    @property
    def several(self) -> bool:
        return len(self.sidecars) + len(self.failures) > 1

    def only(self, why: str) -> SidecarClient:
        if self.several:
            names = ", ".join(sorted(each.exact_name for each in [*self.sidecars, *self.missing]))
            raise UserError(f"{why}. Choose one with --host: {names}.")
        return self.sidecars[0]

    def call(self, op: Operation[In, Out], request: In) -> list[tuple[SidecarClient, Out]]:
        """The answers of those that give one."""
        return list(self.each(lambda sidecar: sidecar.call(op, request)))

    def each(self, ask: Callable[[SidecarClient], Out]) -> Iterator[tuple[SidecarClient, Out]]:
        """The same for any question, and each answer as it comes."""
        for sidecar in self.sidecars:
            with self.excusing(sidecar):
                yield sidecar, ask(sidecar)

    def entries(
        self, query: Query, order: Order, size: int
    ) -> Iterator[tuple[SidecarClient, Entry]]:
        """Of all their logs in one order, fetched `size` at a time."""

        def of(sidecar: SidecarClient) -> Iterator[tuple[SidecarClient, Entry]]:
            cursor = None
            with self.excusing(sidecar):
                while sidecar not in self.missing:
                    page = sidecar.page(query, order, size, cursor)
                    self.unsearched += page.unsearched
                    yield from ((sidecar, entry) for entry in page.exchanges)
                    if (cursor := page.next) is None:
                        return

        return heapq.merge(
            *map(of, self.sidecars),
            key=lambda found: found[1].started_at,
            reverse=order is Order.NEWEST,
        )

    def find_exchange(self, exchange_id: str) -> tuple[SidecarClient, Exchange]:
        failure: UserError | None = None
        for sidecar in self.sidecars:
            try:
                return sidecar, sidecar.exchange(exchange_id)
            except UserError as error:
                if len(self.sidecars) == 1:
                    raise
                failure = failure if isinstance(error, UnknownExchange) else error
        asked = ", ".join(sidecar.name for sidecar in self.sidecars)
        raise failure or UnknownExchange(
            f"no exchange has the id {exchange_id!r} on {asked}. `dgxlens log` lists those kept."
        )

    @contextmanager
    def excusing(self, sidecar: SidecarClient) -> Iterator[None]:
        """Around a question to one of them."""
        try:
            yield
        except UserError as error:
            self.lose(sidecar, error)

    def lose(self, sidecar: SidecarClient, error: UserError) -> None:
        if not (self.several and self.warn):
            raise error
        self.warn(f"{sidecar.name} is missing from this answer: {error}")
        self.sidecars = [each for each in self.sidecars if each is not sidecar]
        self.missing.append(sidecar)
        self.failures.append((sidecar.name, str(error)))
        if not self.sidecars:
            raise UserError("no host answered, so nothing is known of the log.")
