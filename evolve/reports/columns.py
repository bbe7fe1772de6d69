"""Flattens a listing for a spreadsheet or a data frame."""

from itertools import chain

from evolve.reports import wording
from evolve.reports.documents import Document

# The columns are listed here so that an empty listing has them too. Each metric of the executions adds one more.
_COLUMNS = {
    "runs": "run task status executions metric score gain low high confirmed created_at caveats phase",
    "ideas": "id title source effect low high basis status reason in_winner origin parents rationale "
    "forecast.gain forecast.chance proxy_scored predicted_effect departures replaces knobs fate cause",
    "executions": "id candidate ideas seed purpose stage round status reason seconds cpu_seconds attempts node "
    "isolation started_at",
}


def flatten(name: str, listing: list[Document]) -> tuple[list[str], list[list[object]]]:
    """The listing's headers and rows.

    An interval becomes the columns `low` and `high`, a dict becomes a column for each key, and a list becomes text.
    """
    flat = [_flat(document) for document in listing]
    headers = list(dict.fromkeys(chain(_COLUMNS[name].split(), *flat)))
    return headers, [[row.get(header) for header in headers] for row in flat]


def _flat(document: Document) -> Document:
    row: Document = {}
    for key, value in document.items():
        if key == "interval":
            row["low"], row["high"] = value or (None, None)
        elif key == "knobs":
            row[key] = wording.tuned(value)
        elif isinstance(value, dict):
            row |= {f"{key}.{name}": item for name, item in value.items()}
        else:
            row[key] = "; ".join(value) if isinstance(value, list) else value
    return row
