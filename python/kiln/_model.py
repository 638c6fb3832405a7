"""An open model."""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import InputError
from ._names import identifier
from ._settings import FilePath, Renames, budget_bytes, dim_sizes, rename_rules, whole_number
from ._snapshot import snapshot


class State(Mapping[str, Any]):
    """A model's params and state, by dotted name. Reading gives a read-only copy; assign to change one."""

    def __init__(self, instance: _native.Instance) -> None:
        self._instance = instance
        self._names = dict.fromkeys(instance.state_names())

    def __getitem__(self, name: str) -> Any:
        return snapshot(self._instance.read_state(self._known(name)))

    def __setitem__(self, name: str, value: object) -> None:
        self._instance.write_state(self._known(name), value)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<kiln.State {list(self)}>"

    def update(self, values: Mapping[str, object]) -> None:
        """Assigns each in turn."""
        for name, value in values.items():
            self[name] = value

    def _known(self, name: str) -> str:
        if name not in self:
            raise KeyError(name)
        return name


class Model:
    """A model with its own params, state, workspace and threads. `compile` and `load` make one.

    Each entry is an attribute, and is called as its signature reads. One result is returned bare, and
    several as a named tuple. An entry hides the method of its name: write `kiln.Model.save(model, path)` then.
    """

    def __init__(self, instance: _native.Instance, options: _native.OpenOptions) -> None:
        self.__instance = instance
        self.__options = options
        self.__entries = {entry.name: entry for entry in instance.entries()}
        self.__state = State(instance)
        self.entries: Mapping[str, _native.Entry] = self.__entries
        vars(self).update(
            {identifier(name): entry for name, entry in self.__entries.items()} | self.__entries
        )

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> _native.Entry: ...

    def __repr__(self) -> str:
        return f"<kiln.Model {'; '.join(entry.signature for entry in self.__entries.values())}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # It carries the code itself: the files that it came from may have changed, or be on another machine.
        instance = self.__instance
        return _unpickle, (
            instance.library_bytes(),
            self.__options,
            instance.read_all_state(),
            instance.weights_file_bytes(),
        )

    @property
    def state(self) -> State:
        return self.__state

    def save(self, path: FilePath, *, params_only: bool = False) -> None:
        """Writes params and state as safetensors. If that fails, the file stays as it was."""
        try:
            self.__instance.save_weights(path, bool(params_only))
        except InputError as error:
            raise OSError(str(error)) from None

    def load_weights(self, path: FilePath, *, rename: Renames = (), partial: bool = False) -> list[str]:
        """Reads a save, a checkpoint or its folder, and gives the names of what it loaded.

        `rename` holds rules for the keys, as in ["*.weight=*.W.T"] or {"*.weight": "*.W.T"}.
        An unknown key or a missing param is an error, unless `partial` is set.
        """
        os.stat(path)
        return self.__instance.load_weights(path, rename_rules(rename), bool(partial), True)

    def summary(self, /, entry: str = "", **dims: int) -> dict[str, Any]:
        """Layers, output shapes and parameter counts, as `kiln summary --json` gives them."""
        return dict(json.loads(self.__instance.summary(entry, dim_sizes(dims))))

    def memory(
        self,
        /,
        entry: str = "",
        *,
        memory_budget: float | str | None = None,
        max: str = "",
        replays: int = 1,
        **dims: int,
    ) -> dict[str, Any]:
        """The bytes that a call needs, as `kiln memory --json` gives them. Nothing is run or allocated.

        `memory_budget` stands in for the model's own. `max` names a dim whose largest size is wanted, at
        which no loop is replayed more than `replays` times.
        """
        report = self.__instance.memory(
            entry, dim_sizes(dims), budget_bytes(memory_budget), max, whole_number(replays, "replays")
        )
        return dict(json.loads(report))

    def release_workspace(self) -> None:
        """Frees the memory that is kept between calls. The next call takes it again."""
        self.__instance.release_workspace()


def _unpickle(
    library: bytes, options: _native.OpenOptions, state: Mapping[str, Any], weights: bytes = b""
) -> Model:
    with tempfile.TemporaryDirectory(prefix="kiln-") as folder:
        library_file, weights_file = Path(folder, "libmodel.so"), Path(folder, "model.weights")
        library_file.write_bytes(library)
        weights_file.write_bytes(weights)
        instance = _native.load(library_file, options, weights_file if weights else None)
    State(instance).update(state)
    return Model(instance, options)
