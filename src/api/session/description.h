/* A model's inputs, outputs and metadata, as ONNX Runtime reports them. */
#ifndef WEFT_API_SESSION_DESCRIPTION_H
#define WEFT_API_SESSION_DESCRIPTION_H

#include "base/tape.h"
#include "formats/source_files.h"
#include "weftnn/session.h"

typedef struct {
  weft_value_info *inputs, *outputs; /* the inputs that have defaults follow the others */
  size_t input_count, default_count, output_count;
  weft_session_metadata metadata;
  const char **unread; /* the names of the tensor inputs on which no output depends */
  size_t unread_count;
} session_description;

bool description_is_unread(const session_description *description, const char *name);

/* For a graph that has just been read from `files` with `options`. All that it gives lies in the
 * graph's arena. */
weft_status description_of_graph(graph *g, const source_files *files,
                                 const weft_model_options *options,
                                 session_description *out_description);

/* For the model cache. What is read lies in the tape and in the arena of `g`. */
void description_write(text *out, const session_description *description);
weft_status description_read(tape *t, graph *g, session_description *out_description);

/* What a compiled model still knows. It lies in `memory` and in the model. */
weft_status description_of_model(const weft_model *model, arena *memory,
                                 session_description *out_description);

#endif
