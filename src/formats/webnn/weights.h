/* The files beside a graph that hold its weights: SafeTensors, or a raw blob and a manifest. */
#ifndef WEFT_FORMATS_WEBNN_WEIGHTS_H
#define WEFT_FORMATS_WEBNN_WEIGHTS_H

#include "formats/item.h"
#include "formats/source.h"
#include "formats/target.h"

#define SAFETENSORS_METADATA_KEY "__metadata__"
#define PACKED_NIBBLES_KEY "rustnn.webnn.packed4"

/* Start as `{g, source, scratch}`. The files are opened on first need. */
typedef struct {
  graph *graph;
  const model_source *source;
  arena *scratch;
  const char *path;
  const source_file *file;
  size_t data_start; /* what the entries' offsets count from */
  bool is_safetensors, packs_nibbles;
  map entries, rewritten; /* by key, and by the key as upstream rewrites it */
} weight_source;

/* The constant stored under `key`. A failure names the key, and is kept in the graph. */
value *weights_find(weight_source *source, const char *key, data_type type, int_list shape);

void weights_close(weight_source *source);

typedef struct {
  const char *key;
  const value *constant; /* of one of WebNN's types */
} stored_weight;

typedef VECTOR(stored_weight) weight_list;

/* Adds the sidecars to the target's files. */
weft_status weights_write(model_target *target, const weight_list *weights);

/* How SafeTensors names one of WebNN's types, in `memory`. */
const char *safetensors_type_name(arena *memory, data_type type);

#endif
