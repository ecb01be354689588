/* The .webnn text form and GraphJson, with their weights; and modules for MLGraphBuilder.
 *
 * Both forms are read into, and written from, a document: an item tree shaped like GraphJson. */
#ifndef WEFT_FORMATS_WEBNN_WEBNN_H
#define WEFT_FORMATS_WEBNN_WEBNN_H

#include "formats/source.h"
#include "formats/target.h"

bool webnn_recognize(const uint8_t *data, size_t size);
weft_status webnn_read(graph *g, const model_source *source);

/* Needs no weights. An output whose type cannot be inferred has "?". */
weft_status webnn_summarize(const model_source *source, arena *memory, weft_summary *out_summary);

/* The target's graph has been through webnn_translate. */
weft_status webnn_write_text(model_target *target);
weft_status webnn_write_json(model_target *target);
weft_status webnn_write_module(model_target *target);

#endif
