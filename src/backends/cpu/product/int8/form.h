/* Chooses, from their values, the form that an int8 product's weights are packed in. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_INT8_FORM_H
#define WEFT_BACKENDS_CPU_PRODUCT_INT8_FORM_H

#include "backends/cpu/product/int8/step.h"

/* Sets `form`, to the fastest that is exact for every weight less its zero point, and
 * `small_weights`. */
void int8_choose_form(const lowering *l, int8_step *q);

#endif
