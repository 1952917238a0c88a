"""What tokens would cost at a vendor's API prices, by the list that `genai-prices` ships.

The list takes a quarter of a second and 30 MB to load, so only workers do that.
"""

from datetime import UTC, datetime
from decimal import Decimal

from msgspec import Struct

from sessionmemd.sessions.ledger import Charge

# Some models cost more once a prompt passes a size, and those sizes are multiples of this.
_PROMPT_STEP = 8000
_DAY_SECONDS = 86_400


class Tariff(Struct, frozen=True, array_like=True, gc=False):
    """Responses with the same tariff pay the same for each token."""

    model: str
    day: int
    prompt_steps: int

    @classmethod
    def of(cls, charge: Charge, time: float) -> "Tariff":
        prompt = charge.input + charge.cache_read + charge.cache_write
        return cls(charge.model, int(time // _DAY_SECONDS), (prompt - 1) // _PROMPT_STEP)


class Lot(Struct, array_like=True, gc=False):
    """Responses of one tariff, added up."""

    tariff: Tariff
    responses: int = 0
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    hour_cache_write: int = 0

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    def add(self, charge: Charge) -> None:
        self.responses += 1
        self.input += charge.input
        self.output += charge.output
        self.cache_read += charge.cache_read
        self.cache_write += charge.cache_write
        self.hour_cache_write += min(charge.hour_cache_write, charge.cache_write)


def estimate(lots: list[Lot]) -> list[float | None]:
    """Return each lot's cost in dollars, or None if the list lacks its model."""
    return [_estimate(lot) for lot in lots]


def _estimate(lot: Lot) -> float | None:
    """A lot costs what its average response does, times their number."""
    from genai_prices import Usage, calc_price

    counts = {
        "input_tokens": lot.input + lot.cache_read + lot.cache_write,
        "output_tokens": lot.output,
        "cache_read_tokens": lot.cache_read,
        "cache_write_tokens": lot.cache_write,
        "cache_write_1h_tokens": lot.hour_cache_write,
    }
    # Rounding down keeps the cached tokens within the input.
    average = Usage(**{name: _share(count, lot.responses) for name, count in counts.items()})
    try:
        noon = datetime.fromtimestamp((lot.tariff.day + 0.5) * _DAY_SECONDS, UTC)
        # A gateway names a model as vendor/model.
        model = lot.tariff.model.rpartition("/")[2]
        price = calc_price(average, model, genai_request_timestamp=noon)
    except (LookupError, ValueError, OverflowError):
        return None
    return float(price.total_price) * lot.responses


def _share(tokens: int, responses: int) -> Decimal:
    return Decimal(tokens * 1000 // responses) / 1000
