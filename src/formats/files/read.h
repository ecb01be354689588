/* Reading a model in the format that its content shows. */
#ifndef WEFT_FORMATS_FILES_READ_H
#define WEFT_FORMATS_FILES_READ_H

#include "formats/source.h"

/* Reads the model that `files` has opened into the empty graph `g`, in whichever format it has. The
 * caller has set the graph's fold function. */
weft_status source_read(graph *g, source_files *files, const weft_model_options *options);

/* Describes the file in its format's own terms, in `memory`. */
weft_status source_summarize(const char *path, arena *memory, weft_summary *out_summary);

#endif
