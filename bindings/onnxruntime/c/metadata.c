/* A model's metadata, as a copy that may outlive its session. */
#include "allocator.h"
#include "pairs.h"
#include "session.h"

struct OrtModelMetadata {
  char *producer_name, *domain, *description, *graph_name, *graph_description;
  int64_t version;
  OrtKeyValuePairs custom;
};

static OrtStatus *copy_metadata(OrtModelMetadata *to, const weft_session_metadata *from) {
  to->version = from->version;
  TRY(replace_text(&to->producer_name, from->producer_name));
  TRY(replace_text(&to->domain, from->domain));
  TRY(replace_text(&to->description, from->description));
  TRY(replace_text(&to->graph_name, from->graph_name));
  TRY(replace_text(&to->graph_description, from->graph_description));
  for (size_t i = 0; i < from->custom_count; i++)
    TRY(pairs_set(&to->custom, from->custom[i].key, from->custom[i].value));
  return NULL;
}

OrtStatus *ort_SessionGetModelMetadata(const OrtSession *session, OrtModelMetadata **out) {
  REQUIRE(session, out);
  OrtModelMetadata *metadata = calloc(1, sizeof *metadata);
  if (!metadata) return no_memory();
  OrtStatus *status = copy_metadata(metadata, weft_session_describe(session->engine));
  if (status) ort_ReleaseModelMetadata(metadata);
  *out = status ? NULL : metadata;
  return status;
}

void ort_ReleaseModelMetadata(OrtModelMetadata *metadata) {
  if (!metadata) return;
  free(metadata->producer_name);
  free(metadata->domain);
  free(metadata->description);
  free(metadata->graph_name);
  free(metadata->graph_description);
  pairs_clear(&metadata->custom);
  free(metadata);
}

#define TEXT_GETTER(name, member)                                                                \
  OrtStatus *ort_##name(const OrtModelMetadata *metadata, OrtAllocator *allocator, char **out) { \
    REQUIRE(metadata, allocator, out);                                                           \
    return allocator_copy_text(allocator, metadata->member, out);                                \
  }

TEXT_GETTER(ModelMetadataGetProducerName, producer_name)
TEXT_GETTER(ModelMetadataGetDomain, domain)
TEXT_GETTER(ModelMetadataGetDescription, description)
TEXT_GETTER(ModelMetadataGetGraphName, graph_name)
TEXT_GETTER(ModelMetadataGetGraphDescription, graph_description)
GETTER(ModelMetadataGetVersion, OrtModelMetadata, int64_t, self->version)

OrtStatus *ort_ModelMetadataLookupCustomMetadataMap(const OrtModelMetadata *metadata,
                                                    OrtAllocator *allocator, const char *key,
                                                    char **out) {
  REQUIRE(metadata, allocator, key, out);
  const char *value = ort_GetKeyValue(&metadata->custom, key);
  *out = NULL;
  return value ? allocator_copy_text(allocator, value, out) : NULL;
}

OrtStatus *ort_ModelMetadataGetCustomMetadataMapKeys(const OrtModelMetadata *metadata,
                                                     OrtAllocator *allocator, char ***out_keys,
                                                     int64_t *out_count) {
  REQUIRE(metadata, allocator, out_keys, out_count);
  const size_t count = metadata->custom.count;
  void *block = NULL;
  if (count) TRY(ort_AllocatorAlloc(allocator, count * sizeof(char *), &block));
  char **keys = block;
  for (size_t i = 0; i < count; i++) {
    OrtStatus *status = allocator_copy_text(allocator, metadata->custom.keys[i], &keys[i]);
    if (!status) continue;
    while (i) allocator_take_back(allocator, keys[--i]);
    allocator_take_back(allocator, keys);
    return status;
  }
  *out_keys = keys;
  *out_count = (int64_t)count;
  return NULL;
}
