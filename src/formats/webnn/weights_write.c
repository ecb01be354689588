/* Writing the weights as SafeTensors, or as a blob and a manifest. */
#include <string.h>

#include "formats/paths.h"
#include "formats/translation/rules.h"
#include "formats/webnn/syntax.h"
#include "formats/webnn/weights.h"

/* Neither form has gaps between tensors, so the widest elements go first to keep all aligned. */
static const stored_weight **widest_first(arena *memory, const weight_list *weights) {
  const stored_weight **order = ARENA_NEW(memory, const stored_weight *, weights->count);
  int count = 0;
  for (int bits = 64; order && bits >= 4; bits /= 2) {
    for (int i = 0; i < weights->count; i++) {
      if (type_bits(weights->items[i].constant->type) == bits) order[count++] = &weights->items[i];
    }
  }
  return order;
}

static item *safetensors_entry(arena *memory, const value *v, int64_t offset) {
  item *entry = item_new(memory, ITEM_OBJECT);
  int64_t bytes = (int64_t)value_bytes(v);
  item_set(entry, "dtype", item_string(memory, safetensors_type_name(memory, v->type)));
  item_set(entry, "shape", item_ints(memory, type_bits(v->type) < 8 ? INTS(bytes) : shape_of(v)));
  item_set(entry, "data_offsets", item_ints(memory, INTS(offset, offset + bytes)));
  return entry;
}

static item *manifest_entry(arena *memory, const value *v, int64_t offset) {
  item *entry = item_new(memory, ITEM_OBJECT);
  item_set(entry, "dataType", item_string(memory, type_name(v->type)));
  item_set(entry, "shape", item_ints(memory, shape_of(v)));
  item_set(entry, "byteOffset", item_int(memory, offset));
  item_set(entry, "byteLength", item_int(memory, (int64_t)value_bytes(v)));
  item_set(entry, "layout", item_string(memory, "row-major"));
  return entry;
}

static weft_status begin_safetensors(model_target *target, item *entries, bool has_nibbles,
                                     output_file **out_file) {
  enum { DATA_ALIGNMENT = 64 };
  arena *memory = target->graph->memory;
  if (has_nibbles) {
    item *metadata = item_set(entries, SAFETENSORS_METADATA_KEY, item_new(memory, ITEM_OBJECT));
    item_set(metadata, PACKED_NIBBLES_KEY, item_string(memory, "1"));
  }
  TRY(target_add_sidecar(target, ".safetensors", out_file));
  text header = {0};
  item_print(entries, SYNTAX_JSON, 0, &header);
  text_format(&header, "%*s", (int)(-(sizeof(uint64_t) + header.length) % DATA_ALIGNMENT), "");
  output_file_write(*out_file, &(uint64_t){header.length}, sizeof(uint64_t));
  weft_status status = target_write_text(*out_file, &header);
  text_free(&header);
  return status;
}

static const char BLOB_HEADER[8] = {'W', 'G', 'W', 'T', 1, 0, 0, 0};

static weft_status begin_blob(model_target *target, item *entries, output_file **out_file) {
  arena *memory = target->graph->memory;
  const char *preferred = path_with_extension(memory, target->path, ".safetensors");
  TRY_ALLOC(preferred);
  if (path_exists(preferred)) {
    return error_set(WEFT_INVALID_STATE_ERROR,
                     "readers would take '%s' for the weights of '%s'; "
                     "remove it or choose another name",
                     preferred, target->path);
  }
  item *manifest = item_new(memory, ITEM_OBJECT);
  item_set(manifest, "format", item_string(memory, "wg-weights-manifest"));
  item_set(manifest, "version", item_int(memory, 1));
  item_set(manifest, "endianness", item_string(memory, "little"));
  item_set(manifest, "tensors", entries);
  output_file *manifest_file;
  TRY(target_add_sidecar(target, ".manifest.json", &manifest_file));
  TRY(target_write_json(manifest_file, manifest, 2));
  TRY(target_add_sidecar(target, ".weights", out_file));
  output_file_write(*out_file, BLOB_HEADER, sizeof BLOB_HEADER);
  return WEFT_OK;
}

weft_status weights_write(model_target *target, const weight_list *weights) {
  if (weights->count == 0) return WEFT_OK;
  arena *memory = target->graph->memory;
  bool raw = target->options->raw_weights;
  const stored_weight **order = widest_first(memory, weights);
  TRY_ALLOC(order);
  item *entries = item_new(memory, ITEM_OBJECT);
  int64_t offset = raw ? sizeof BLOB_HEADER : 0;
  for (int i = 0; i < weights->count; i++) {
    const value *v = order[i]->constant;
    item_set(entries, order[i]->key, (raw ? manifest_entry : safetensors_entry)(memory, v, offset));
    offset += (int64_t)value_bytes(v);
  }
  bool has_nibbles = type_bits(order[weights->count - 1]->constant->type) < 8;
  output_file *file;
  TRY(raw ? begin_blob(target, entries, &file)
          : begin_safetensors(target, entries, has_nibbles, &file));
  for (int i = 0; i < weights->count; i++) target_write_constant(file, order[i]->constant);
  return WEFT_OK;
}
