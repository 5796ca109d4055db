"""The built-in processes, by name."""

from jumar.kernels.ambiguous import Ambiguous
from jumar.kernels.drift import Drift
from jumar.kernels.freeform import Freeform
from jumar.kernels.games import Games
from jumar.kernels.gated import Gated
from jumar.kernels.leader import Leader
from jumar.kernels.noisy import Noisy
from jumar.kernels.process import Process

PROCESSES: dict[str, type[Process]] = {
    "freeform": Freeform,
    "gated": Gated,
    "ambiguous": Ambiguous,
    "drift": Drift,
    "games": Games,
    "leader": Leader,
    "noisy": Noisy,
}
