#include "base/output_set.h"

#include <string.h>

#include "base/error.h"
#include "base/mapped_file.h"

weft_status output_set_add(output_set *set, const char *path, output_file **out_file) {
  *out_file = &set->files[set->count];
  TRY(output_file_open(path, set->privacy, *out_file));
  set->count++;
  return WEFT_OK;
}

bool output_file_changes_nothing(const output_file *file) {
  mapped_file a = {0}, b = {0};
  bool same = mapped_file_open(file->path, &a) == WEFT_OK &&
              mapped_file_open(file->draft, &b) == WEFT_OK && a.size == b.size &&
              memcmp(a.data, b.data, a.size) == 0;
  mapped_file_close(&a);
  mapped_file_close(&b);
  return same;
}

static weft_status check_ready(output_set *set) {
  for (int i = 0; i < set->count; i++) {
    output_file *file = &set->files[i];
    TRY(output_file_flush(file));
    if (i > 0 && path_exists(file->path) && !path_exists(set->files[0].path) &&
        !output_file_changes_nothing(file)) {
      return error_set(WEFT_INVALID_STATE_ERROR,
                       "'%s' needs '%s', which exists and may belong to another model; remove it "
                       "or choose another name",
                       set->files[0].path, file->path);
    }
  }
  return WEFT_OK;
}

weft_status output_set_finish(output_set *set, weft_status status) {
  if (status == WEFT_OK) status = check_ready(set);
  while (set->count > 0) {
    output_file *file = &set->files[--set->count];
    if (status == WEFT_OK) {
      status = output_file_commit(file);
    } else {
      output_file_discard(file);
    }
  }
  return status;
}
