/* Summaries: what a model's file holds, in its format's own terms. */
#include <stdlib.h>
#include <string.h>

#include "api/arguments.h"
#include "formats/files/read.h"

typedef struct {
  weft_summary summary; /* first, so that the caller's pointer leads back here */
  arena memory;
} owned_summary;

static int most_frequent_first(const void *left, const void *right) {
  const weft_operator_count *a = left, *b = right;
  if (a->count != b->count) return a->count > b->count ? -1 : 1;
  return strcmp(a->name, b->name);
}

weft_status weft_summary_load(const char *path, const weft_summary **out_summary) {
  API_CLEAR(out_summary);
  API_REQUIRE(path);
  owned_summary *owned = memory_alloc_zeroed(1, sizeof *owned);
  TRY_ALLOC(owned);
  weft_summary *summary = &owned->summary;
  weft_status status = source_summarize(path, &owned->memory, summary);
  if (status != WEFT_OK) {
    weft_summary_release(summary);
    return status;
  }
  qsort((void *)summary->operators, summary->operator_count, sizeof(weft_operator_count),
        most_frequent_first);
  *out_summary = summary;
  return WEFT_OK;
}

void weft_summary_release(const weft_summary *summary) {
  if (!summary) return;
  owned_summary *owned = (owned_summary *)summary;
  arena_free(&owned->memory);
  memory_free(owned);
}
