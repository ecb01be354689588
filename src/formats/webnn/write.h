/* What the writers for WebNN share. */
#ifndef WEFT_FORMATS_WEBNN_WRITE_H
#define WEFT_FORMATS_WEBNN_WRITE_H

#include "formats/target.h"

/* Lists what WebNN cannot express in the target's graph: as an error if `refuse`, else as a
 * warning. With `sizes_are_known`, dynamic sizes count as numbers. */
weft_status check_within_webnn(const model_target *target, bool refuse, bool sizes_are_known);

#endif
