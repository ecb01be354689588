"""The operator benchmark's cases. Each module named below holds the rows of one family."""

from operators import (
    classical,
    control,
    elementwise,
    images,
    microsoft,
    movement,
    products,
    quantised,
    reductions,
    text,
)

FAMILIES = (
    *(elementwise, reductions, movement, products, images),
    *(quantised, control, text, classical, microsoft),
)
ROWS = [row for family in FAMILIES for row in family.ROWS]
