#include "formats/source_files.h"

#include <stdio.h>
#include <string.h>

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
  mapped_file_copy(copy->heap, file->data, file->size);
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
  if (files->copies) TRY(move_into_memory(g, &file));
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
  if (size > 0) memcpy(where->heap, data, size);
  return add(files, g, &(source_file){.data = where->heap, .size = size, .storage = where});
}

static weft_status borrow(source_files *files, graph *g, const source_file *earlier) {
  source_file file = *earlier;
  file.storage = graph_borrow(g, earlier->storage);
  return add(files, g, &file);
}

weft_status source_files_reopen_model(source_files *files, graph *g) {
  return borrow(files, g, files->earlier->model);
}

static const source_file *opened_as(const source_files *files, const char *path) {
  const source_file *file = files->model->next;
  while (file && !(file->resolved && strcmp(file->path, path) == 0)) file = file->next;
  return file;
}

static bool lies_beside(const char *resolved, const char *other) {
  return strncmp(resolved, other, (size_t)(path_file_name(other) - other)) == 0 && *other == '/';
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
    if (!lies_beside(resolved, files->model->entry) &&
        !lies_beside(resolved, files->model->resolved)) {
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

static weft_status keep_file(source_files *kept, graph *g, source_file file, bool may_copy) {
  if (file.path) file.path = arena_format(g->memory, "%s", file.path);
  if (file.resolved) file.resolved = arena_format(g->memory, "%s", file.resolved);
  file.entry = NULL;
  file.held = (held_file){0};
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
