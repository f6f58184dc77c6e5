"""A pool of imaginary workers under an imaginary clock, which ticks a second at each survey."""

from concurrent.futures import Future
from dataclasses import dataclass

from foldkin.execution.pool import WorkerLostError


@dataclass
class Call:
    future: Future
    seconds: float
    action: object
    rows: tuple = ()


class SimulatedProcess:
    """Runs its calls one by one, a second a row."""

    def __init__(self, pool, slot):
        self.pool, self.slot = pool, slot
        self.calls = []
        self.alive = True
        self.delay = pool.start_seconds.get(slot, 1)
        self.stage = None

    def call(self, function):
        return self._queue(1, function)

    def prepare(self, stage):
        self.stage = stage
        return self._queue(self.pool.prepare_seconds, stage.prepare)

    def work(self, shard):
        rows = self.stage.read(shard)
        self.pool.most_in_flight = max(self.pool.most_in_flight, len(self.calls) + 1)
        return self._queue(len(rows), lambda: (self._compute(rows), len(rows)), rows)

    def kill(self):
        self.alive = False
        for call in self.calls:
            call.future.set_exception(WorkerLostError())
        self.calls = []

    def tick(self):
        self.delay -= 1
        if self.delay >= 0 or not self.calls or self.slot in self.pool.dead_slots:
            return
        call = self.calls[0]
        faults = [self.stage.faults.get(row) for row in call.rows]
        call.seconds -= "hang" not in faults
        if "crash" in faults:
            self.kill()
        elif call.seconds <= 0:
            self.calls.pop(0)
            try:
                call.future.set_result(call.action())
            except Exception as error:
                call.future.set_exception(error)

    def _compute(self, rows):
        if self.slot in self.pool.faulty_slots:
            raise RuntimeError("uncorrectable ECC error")
        return self.stage.write(self.stage.compute(rows))

    def _queue(self, seconds, action, rows=()):
        call = Call(Future(), seconds, action, rows)
        self.calls.append(call)
        if not self.alive:
            self.kill()
        return call.future


class SimulatedPool:
    def __init__(self, *slots):
        self.listed = list(slots)
        self.now = 0
        self.processes = []
        self.start_seconds = {}
        self.prepare_seconds = 1
        self.faulty_slots = set()
        self.dead_slots = set()
        self.most_in_flight = 0
        self._events = {}

    def at(self, second, event):
        self._events.setdefault(second, []).append(event)

    def preempt(self, slot):
        """As on a real cluster, the workers vanish well before their node is declared dead."""
        self.dead_slots.add(slot)
        for process in self.processes:
            if process.slot == slot:
                process.kill()
        self.at(self.now + 20, lambda: self.listed.remove(slot))

    def slots(self):
        self.now += 1
        assert self.now < 100_000, "the scheduler is stuck"
        for event in self._events.pop(self.now, []):
            event()
        for process in self.processes:
            process.tick()
        return list(self.listed)

    def start(self, slot):
        self.processes.append(SimulatedProcess(self, slot))
        return self.processes[-1]
