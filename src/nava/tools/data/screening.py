"""Text on its way into a picture or a packed file, where no mask would find it afterwards."""

from typing import Any, NamedTuple

from nava.domain.errors import ToolError
from nava.domain.secrets import FILTERS, key_lines
from nava.domain.secrets.masks import MARK, masks_in
from nava.domain.tool import ToolContext

Series = dict[str, list[float]]
Exported = tuple[bytes, str, dict[str, str]]  # The file, what to say of it, and its columns' text.

# A value that only has the look of a key's line is a digest, more often than not.
_EXPORTED = tuple(f"{MARK}_{kind.upper()}_" for kind in (*FILTERS, key_lines.NAME))


class Plot(NamedTuple):
    title: str  # Of the first column.
    across: list[Any]
    series: Series
    notes: str

    def masked(self, context: ToolContext) -> "Plot":
        words = (self.title, *self.series, *self.across)
        texts = list(dict.fromkeys(each for each in words if isinstance(each, str)))
        joined = "\n\0\n".join(text.replace("\0", " ") for text in texts)
        shown = dict(zip(texts, _masked(joined, context).split("\n\0\n"), strict=True))
        series = {shown[name]: values for name, values in self.series.items()}
        across = [shown.get(each, each) for each in self.across]
        return Plot(shown[self.title], across, series, self.notes)


def refuse_secrets(columns: dict[str, str], context: ToolContext) -> None:
    """A mask in their place would spoil the data. Personal data is exported as it is."""
    for name, text in columns.items():
        new = {mask for _, _, mask in masks_in(_masked(text, context))}
        new -= {mask for _, _, mask in masks_in(text)}
        if not all(mask.startswith(_EXPORTED) for mask in new):
            raise ToolError(
                f"The column {name} holds a secret, so nothing was written. Leave it out."
            )


def _masked(text: str, context: ToolContext) -> str:
    return context.masked(text.encode(errors="replace"), "")[0].decode(errors="replace")
