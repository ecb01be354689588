/* Sparing the other models that a conversion's weights files would change. */
#ifndef WEFT_FORMATS_FILES_NEIGHBOURS_H
#define WEFT_FORMATS_FILES_NEIGHBOURS_H

#include "formats/source_files.h"
#include "formats/target.h"

/* Fails if a sidecar of `target`, whose files are flushed, would replace a file that such a model
 * reads, or be found before it. Converting in place only warns of a namesake. `source` is what the
 * target was read from, and `fold` is as for source_read. */
weft_status spare_neighbours(model_target *target, const source_files *source, fold_function *fold);

#endif
