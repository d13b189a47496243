"""From encoded samples to a padded batch. It runs in threads or, pickled, in DataLoader workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.audio import Encoded, resample
from ...core.errors import DamageError
from ...core.format import is_intact
from ..catalog import Address, BatchColumns, ShardFile, resampled_length
from .disk import Disk

type Batch = dict[str, Any]
type Allocate = Callable[[tuple[int, ...]], np.ndarray]  # float32, of that shape


@dataclass(frozen=True)
class Collator:
    files: list[ShardFile]
    columns: BatchColumns
    rate: int

    def shape(self, addresses: list[Address]) -> tuple[int, ...]:
        """Of each audio column."""
        return len(addresses), *self.columns.channels, max(address.length for address in addresses)

    def __call__(
        self, addresses: list[Address], samples: Sequence[bytes | memoryview | None], empty: Allocate, disk: Disk
    ) -> Batch:
        """A sample that is None is read here, so that it is checked and decoded while still in the CPU's cache."""
        lengths = [address.length for address in addresses]
        audio = {column: empty(self.shape(addresses)) for column in self.columns.audio}
        for padded in audio.values():  # in one call, since at each the threads may have to queue for the GIL
            padded[..., min(lengths) :] = 0
        rows = []
        for number, (address, data) in enumerate(zip(addresses, samples, strict=True)):
            component, stored, shard, name = self.files[address.shard]
            if data is None:
                data = disk.read(address)
            if not is_intact(data, address.size, address.checksum):
                utterance = stored.utterance_id(shard, address.offset)
                raise stored.home.damage(name, utterance, len(data) < address.size)
            members, row = stored.home.open(name, data)
            row |= address.annotations or ()
            row |= self.columns.labels[component.name]
            rows.append(row)
            for column, encoded in zip(stored.index.audio_columns, members, strict=True):
                if column in audio:
                    if resampled_length(encoded.frames, encoded.rate, self.rate) != address.length:
                        raise stored.damage()
                    try:
                        self._fill(audio[column][number, ..., : address.length], encoded, stored.index.keeps_channels)
                    except DamageError as error:
                        raise DamageError(
                            f"{stored.home.folder.locate(name)}: utterance {row['id']}: {error}. "
                            "Replace its source file and convert again."
                        ) from None
        others = {key: [row.get(column) for row in rows] for key, column in self.columns.others.items()}
        return {**others, **audio, "lengths": np.array(lengths, np.int64)}

    def _fill(self, out: np.ndarray, encoded: Encoded, keeps_channels: bool) -> None:
        if self.columns.channels:
            out[encoded.channels if keeps_channels else 1 :] = 0
            out = out[: encoded.channels] if keeps_channels else out[0]
        if encoded.rate == self.rate:
            encoded.decode_into(out)
        else:
            encoded.decode_into(stored := np.empty((*out.shape[:-1], encoded.frames), np.float32))
            samples = resample(stored.T, encoded.rate, self.rate)[: out.shape[-1]]
            out.T[: len(samples)], out.T[len(samples) :] = samples, 0
