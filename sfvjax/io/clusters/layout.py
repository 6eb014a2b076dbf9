"""The settings that say how clusterings are read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from sfvjax._util.checks import check_flag
from sfvjax._util.wording import quoted, setting
from sfvjax.data.layout import CLUSTER_COLUMNS, ColumnNames, as_tuple, column_mapping
from sfvjax.data.spelling import normal_name
from sfvjax.errors import SettingError
from sfvjax.io.clusters.clustering import Clustering


@dataclass(frozen=True)
class ClusterLayout:
    """The checked arguments of `score_clusters` that describe its two sides. `ClusterLayout.of` makes one.

    Attributes:
        columns: As `column_mapping` returns them.
        fields: For the "key" or the "response", the column or the field that the user named for its clusters.
        noise: The labels whose items each stand alone, or None if the user did not say.
        prefix: What the config keys of these settings begin with.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    fields: Mapping[str, str] = field(default_factory=dict)
    noise: tuple[Any, ...] | None = None
    partial_key: bool = False
    prefix: str = ""

    @classmethod
    def of(
        cls,
        columns: ColumnNames | None = None,
        key_field: str | None = None,
        response_field: str | None = None,
        noise: Any = None,
        partial_key: bool = False,
        prefix: str = "",
    ) -> "ClusterLayout":
        check_flag(f"{prefix}partial_key", partial_key)
        mapping = column_mapping(columns, CLUSTER_COLUMNS, several="item", config_key=f"{prefix}columns")
        named = {"key": key_field, "response": response_field}
        fields = {side: normal_name(name) for side, name in named.items() if name is not None}
        return cls(mapping, fields, None if noise is None else as_tuple(noise), partial_key, prefix)

    def setting(self, key: str, value: str | bool | None = None) -> str:
        """One of these settings, as the caller would write it."""
        return setting(self.prefix + key, value)

    def check_used(self, sides: Collection[Clustering] = ()) -> None:
        """Refuse a name for a column or a field that none of the sides was read by. An empty one could have had any."""
        if any(side.rows.is_empty() for side in sides):
            return
        given = {f"columns.{ours}": theirs for ours, theirs in self.columns.items()}
        given |= {f"{side}_field": name for side, name in self.fields.items()}
        for key, name in given.items():
            if not any(key in side.settings for side in sides):
                raise SettingError(
                    f"{self.setting(key.partition(':')[0])} is {quoted(name)}, but no clustering is read from a column "
                    "or a field of that name. Correct it, or leave it out."
                )
