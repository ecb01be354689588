#include "formats/source_files.h"

#include <stdio.h>
#include <string.h>

#include "base/stop.h"
#include "formats/paths.h"

static weft_status entry_of(const char *path, char out_entry[PATH_MAX]) {
  TRY(path_resolve_folder(path, out_entry));
  size_t length = strlen(out_entry);
  (void)snprintf(out_entry + length, PATH_MAX - length, "%s", path_file_name(path));
  return WEFT_OK;
}

static weft_status add(source_files *files, graph *g, const source_file *file) {
  source_file *kept = arena_copy(g->memory, file, 1, sizeof *file);
  TRY(graph_take_status(g));
  kept->next = NULL;
  *(files->last ? &files->last->next : &files->model) = kept;
  files->last = kept;
  return WEFT_OK;
}

static weft_status name_file(graph *g, const char *path, const char *resolved,
                             source_file *out_file) {
  char entry[PATH_MAX];
  TRY(entry_of(path, entry));
  *out_file =
      (source_file){arena_format(g->memory, "%s", path), arena_format(g->memory, "%s", entry),
                    resolved ? arena_format(g->memory, "%s", resolved) : NULL};
  return graph_take_status(g);
}

static weft_status move_into_memory(graph *g, source_file *file) {
  storage *copy = graph_allocate(g, file->size);
  if (!copy) return graph_take_status(g);
  TRY(mapped_file_copy(copy->heap, file->data, file->size));
  mapped_file_close(&file->storage->file);
  file->data = copy->heap;
  file->storage = copy;
  return WEFT_OK;
}

/* `opened` is the path to open: a model's own, or the one that was checked. */
static weft_status open_file(source_files *files, graph *g, const char *path, const char *opened,
                             const char *resolved) {
  storage *where = graph_map_file(g, opened);
  if (!where) return graph_take_status(g);
  source_file file;
  TRY(name_file(g, path, resolved, &file));
  file.status = where->file.status;
  file.data = where->file.data;
  file.size = where->file.size;
  file.storage = where;
  if (files->copy_budget > 0 && file.size <= files->copy_budget) {
    files->copy_budget -= file.size;
    TRY(move_into_memory(g, &file));
  }
  return add(files, g, &file);
}

weft_status source_files_open_model(source_files *files, graph *g, const char *path) {
  char resolved[PATH_MAX];
  /* A file with no name left, such as /proc/self/fd/3 may lead to, can still be read. */
  return open_file(files, g, path, path, path_resolve(path, resolved) == WEFT_OK ? resolved : path);
}

weft_status source_files_copy_model(source_files *files, graph *g, const void *data, size_t size) {
  storage *where = graph_allocate(g, size);
  if (!where) return graph_take_status(g);
  TRY(stop_copy(where->heap, data, size));
  return add(files, g, &(source_file){.data = where->heap, .size = size, .storage = where});
}

weft_status source_files_lend_model(source_files *files, graph *g, const void *data, size_t size) {
  storage *where = graph_borrow(g, &(storage){0});
  storage *fresh = graph_allocate(g, 0);
  TRY(graph_take_status(g));
  where->serial = fresh->serial;
  return add(files, g, &(source_file){.data = data, .size = size, .storage = where});
}

weft_status source_files_set_folder(source_files *files, graph *g, const char *folder) {
  char resolved[PATH_MAX];
  TRY(path_resolve(folder, resolved));
  files->model->data_folder =
      arena_format(g->memory, "%s%s", resolved, *path_file_name(resolved) ? "/" : "");
  return graph_take_status(g);
}

static const char *without_leading_dots(const char *name) {
  while (strncmp(name, "./", 2) == 0) name += 2;
  return name;
}

weft_status source_files_supply_file(source_files *files, graph *g, const char *name,
                                     const void *data, size_t size) {
  TRY(source_files_copy_model(files, g, data, size));
  files->last->supplied_as = arena_format(g->memory, "%s", name);
  return graph_take_status(g);
}

weft_status source_files_derive(const source_files *files, graph *g, source_files *out_derived) {
  *out_derived = (source_files){.unused_bytes = files->unused_bytes};
  if (!files->model) return add(out_derived, g, &(source_file){0});
  for (const source_file *file = files->model; file; file = file->next)
    TRY(add(out_derived, g, file));
  return WEFT_OK;
}

weft_status source_files_lend_file(source_files *files, graph *g, const char *name,
                                   const void *data, size_t size) {
  TRY(source_files_lend_model(files, g, data, size));
  files->last->supplied_as = name;
  return WEFT_OK;
}

weft_status source_files_take_model(source_files *files, graph *g, text *model) {
  if (model->exhausted || g->memory->exhausted) graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  storage *where = graph_allocate(g, model->length);
  if (where) {
    files->model->data = memcpy(where->heap, text_string(model), model->length);
    files->model->size = model->length;
    files->model->storage = where;
  }
  text_free(model);
  return graph_take_status(g);
}

/* The text of strings follows the pointers to it, in one block. */
weft_status source_files_supply_tensor(source_files *files, graph *g, const char *name,
                                       const tensor *given) {
  const size_t bytes = tensor_bytes(given);
  const int64_t strings = given->type == WEFT_STRING ? tensor_count(given) : 0;
  const char *const *texts = given->data;
  size_t total = bytes;
  for (int64_t i = 0; i < strings; i++) total += strlen(texts[i]) + 1;
  storage *where = graph_allocate(g, total);
  const source_file file = {.supplied_as = arena_format(g->memory, "%s", name),
                            .shaped = arena_copy(g->memory, given, 1, sizeof *given)};
  TRY(graph_take_status(g));
  TRY(add(files, g, &file));
  files->last->storage = where;
  files->last->data = where->heap;
  files->last->size = total;
  TRY(stop_copy(where->heap, given->data, bytes));
  char *next = (char *)where->heap + bytes;
  for (int64_t i = 0; i < strings; i++) {
    const size_t size = strlen(texts[i]) + 1;
    ((const char **)where->heap)[i] = memcpy(next, texts[i], size);
    next += size;
  }
  return WEFT_OK;
}

static weft_status borrow(source_files *files, graph *g, const source_file *earlier) {
  source_file file = *earlier;
  file.storage = graph_borrow(g, earlier->storage);
  return add(files, g, &file);
}

weft_status source_files_reopen_model(source_files *files, graph *g) {
  return borrow(files, g, files->earlier->model);
}

weft_status source_files_find_supplied(source_files *files, graph *g, const char *name,
                                       bool is_tensor, const source_file **out_file) {
  const source_file *file = (files->earlier ? files->earlier : files)->model->next;
  for (; file; file = file->next) {
    if (!file->supplied_as || (file->shaped != NULL) != is_tensor) continue;
    if (is_tensor ? !strcmp(file->supplied_as, name)
                  : !strcmp(without_leading_dots(file->supplied_as), without_leading_dots(name))) {
      break;
    }
  }
  *out_file = file;
  if (!file || !files->earlier) return WEFT_OK;
  TRY(borrow(files, g, file));
  *out_file = files->last;
  return WEFT_OK;
}

static const source_file *opened_as(const source_files *files, const char *path) {
  const source_file *file = files->model->next;
  while (file && !(file->resolved && strcmp(file->path, path) == 0)) file = file->next;
  return file;
}

static bool lies_beside(const char *resolved, const char *other) {
  const size_t folder_length = (size_t)(path_file_name(other) - other);
  return folder_length > 0 && strncmp(resolved, other, folder_length) == 0;
}

static bool is_in_reach(const char *resolved, const source_file *model) {
  if (model->data_folder) return lies_beside(resolved, model->data_folder);
  return lies_beside(resolved, model->entry) || lies_beside(resolved, model->resolved);
}

weft_status source_files_open(source_files *files, graph *g, const char *path,
                              const source_file **out_file) {
  if (files->earlier) {
    const source_file *earlier = opened_as(files->earlier, path);
    if (!earlier) return error_set(WEFT_INVALID_STATE_ERROR, "'%s' was not loaded", path);
    TRY(borrow(files, g, earlier));
  } else {
    char resolved[PATH_MAX];
    TRY(path_resolve(path, resolved));
    if (!is_in_reach(resolved, files->model)) {
      return error_set(WEFT_DATA_ERROR,
                       "'%s' is a link to '%s', which is outside the model's folder; put the file "
                       "itself beside the model",
                       path, resolved);
    }
    TRY(open_file(files, g, path, resolved, resolved));
  }
  *out_file = files->last;
  return WEFT_OK;
}

weft_status source_files_find(source_files *files, graph *g, const char *path, bool *out_exists) {
  *out_exists = files->earlier ? opened_as(files->earlier, path) != NULL : path_exists(path);
  if (*out_exists || files->earlier) return WEFT_OK;
  source_file absent;
  TRY(name_file(g, path, NULL, &absent));
  return add(files, g, &absent);
}

static bool is_mapped(const source_file *file) {
  return file->storage && file->storage->file.data;
}

void source_files_hold(source_files *files) {
  /* A model may have a file for each tensor, and a process only a thousand descriptors. */
  enum { MAX_HELD = 32 };
  int count = 0;
  for (source_file *file = files->model; file; file = file->next) {
    if (!is_mapped(file)) continue;
    mapped_file_evict(file->data, file->size);
    if (count++ < MAX_HELD) file->held = held_file_open(file->resolved, &file->status);
  }
}

static bool can_stay(const source_file *file) {
  const storage *home = file->storage;
  return !home || (!home->lent && (is_mapped(file) || home->needed));
}

/* The same file, described in the arena of `g`. */
static source_file described_in(graph *g, source_file file) {
  const char **names[] = {&file.path, &file.entry, &file.resolved, &file.supplied_as,
                          &file.data_folder};
  for (int i = 0; i < COUNT_OF(names); i++) {
    if (*names[i]) *names[i] = arena_format(g->memory, "%s", *names[i]);
  }
  if (file.shaped) file.shaped = arena_copy(g->memory, file.shaped, 1, sizeof *file.shaped);
  file.held = (held_file){0};
  return file;
}

static weft_status keep_file(source_files *kept, graph *g, source_file file, bool may_copy) {
  file = described_in(g, file);
  if (may_copy && file.storage && !file.storage->heap) {
    file.storage = graph_allocate(g, file.size);
    if (file.storage) file.data = memcpy(file.storage->heap, file.data, file.size);
  }
  if (file.storage) file.storage->needed = true;
  return add(kept, g, &file);
}

weft_status source_files_keep(const source_files *files, graph *g, bool may_copy,
                              source_files *out_kept) {
  for (const source_file *file = files->model; file; file = file->next) {
    if (!may_copy && !can_stay(file)) return WEFT_OK;
  }
  for (const source_file *file = files->model; file; file = file->next) {
    TRY(keep_file(out_kept, g, *file, may_copy));
  }
  source_files_hold(out_kept);
  return WEFT_OK;
}

weft_status source_files_hand_over(const source_files *files, graph *keeper,
                                   source_files *out_kept) {
  for (const source_file *file = files->model; file; file = file->next) {
    source_file kept = described_in(keeper, *file);
    storage *home = file->storage;
    if (home) kept.storage = graph_borrow(keeper, home);
    TRY(add(out_kept, keeper, &kept));
    if (!home) continue;
    home->needed = home->heap != NULL;
    *kept.storage = *home;
    home->lent = true;
  }
  source_files_hold(out_kept);
  return WEFT_OK;
}

uint64_t source_files_bytes(const source_files *files) {
  uint64_t bytes = 0;
  for (const source_file *file = files->model; file; file = file->next) bytes += file->size;
  return bytes > files->unused_bytes ? bytes - files->unused_bytes : 0;
}

void source_files_release(source_files *files) {
  for (source_file *file = files->model; file; file = file->next) held_file_close(&file->held);
}

weft_status source_files_check_unchanged(const source_files *files) {
  for (const source_file *file = files->model; file; file = file->next) {
    if (!is_mapped(file)) continue;
    file_status now;
    const bool found = (file->held.is_open ? file_status_of_descriptor(file->held.descriptor, &now)
                                           : file_status_of(file->resolved, &now)) &&
                       files_are_same(&file->status, &now);
    if (found && !file_was_written(&file->status, &now)) continue;
    return error_set(WEFT_INVALID_STATE_ERROR, "'%s' has been %s since it was loaded", file->path,
                     found ? "overwritten" : "moved or replaced");
  }
  return WEFT_OK;
}

bool source_files_is_model(const source_files *files, const char *path) {
  const source_file *model = files->model;
  char entry[PATH_MAX];
  return model && model->path && entry_of(path, entry) == WEFT_OK &&
         (strcmp(entry, model->entry) == 0 || strcmp(entry, model->resolved) == 0);
}

const source_file *source_files_at(const source_files *files, const char *path) {
  char entry[PATH_MAX];
  file_status status;
  if (entry_of(path, entry) != WEFT_OK) return NULL;
  const bool exists = file_status_of(path, &status);
  for (const source_file *file = files->model; file; file = file->next) {
    if (!file->path) continue;
    if (strcmp(entry, file->entry) == 0) return file;
    if (exists && file->resolved && files_are_same(&status, &file->status)) return file;
  }
  return NULL;
}

file_privacy source_files_privacy(const source_files *files) {
  file_privacy privacy = {0};
  for (const source_file *file = files->model; file; file = file->next) {
    if (file->resolved) file_privacy_add(&privacy, &file->status);
  }
  return privacy;
}
