/* Which convolutions take Winograd's method, and which of those store their filters' points. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_FLOAT_WINOGRAD_CHOICE_H
#define WEFT_BACKENDS_CPU_PRODUCT_FLOAT_WINOGRAD_CHOICE_H

#include "backends/lowering.h"

bool winograd_suits(const node *n, const tensor *filter);

/* Points take four times the room of the taps, which are kept too. So a graph has a budget for
 * them, and it goes to the filters that are applied to the most tiles. */
bool winograd_stores_points(lowering *l, const node *n, const tensor *filter);

#endif
