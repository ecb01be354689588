/* The files that a model is read from. They are noted as they are opened, so that a writer can
 * spare them, and so that the model can be read again without going back to their paths. */
#ifndef WEFT_FORMATS_SOURCE_FILES_H
#define WEFT_FORMATS_SOURCE_FILES_H

#include "base/text.h"
#include "graph/graph.h"

/* It lies in the graph's arena. */
typedef struct source_file {
  const char *path;     /* as the reader asked for it */
  const char *entry;    /* the same with its folder resolved, but not a link that it is itself */
  const char *resolved; /* NULL for one that was looked for, and is not there */
  file_status status;
  held_file held; /* see source_files_hold */
  const uint8_t *data;
  size_t size;
  storage *storage;
  /* What the caller gave in memory has this name, and no path. With `shaped` it is the data of the
   * stored tensor that it replaces, and without it a file. */
  const char *supplied_as;
  const tensor *shaped;
  /* These two are for the model's own file. */
  const char *data_folder; /* see source_files_set_folder */
  bool ignores_unknown_dims;
  struct source_file *next;
} source_file;

/* Start zeroed, but for one of the first two. */
typedef struct source_files {
  size_t copy_budget; /* so many more bytes of files are read into memory, instead of mapped */
  const struct source_files *earlier; /* take every file from there */
  source_file *model;                 /* the first; its `path` is NULL if it came from memory */
  source_file *last;
  const struct graph_proto *onnx_graph; /* what an ONNX file declares, once it has been read */
  uint64_t unused_bytes;                /* of external data that a derived model has replaced */
} source_files;

/* The model's own file comes first: from `path`, from a copy of the bytes, or as it was earlier,
 * which source_files_check_unchanged must have passed. */
weft_status source_files_open_model(source_files *files, graph *g, const char *path);
weft_status source_files_copy_model(source_files *files, graph *g, const void *data, size_t size);
weft_status source_files_reopen_model(source_files *files, graph *g);

/* Like the second, for bytes that outlive every reading. */
weft_status source_files_lend_model(source_files *files, graph *g, const void *data, size_t size);

/* Has ONNX's external data looked for under `folder`, instead of beside the model. */
weft_status source_files_set_folder(source_files *files, graph *g, const char *folder);

/* These add a copy of a file of external data, and of a tensor that replaces a stored one. */
weft_status source_files_supply_file(source_files *files, graph *g, const char *name,
                                     const void *data, size_t size);
weft_status source_files_supply_tensor(source_files *files, graph *g, const char *name,
                                       const tensor *given);

/* These make a model in memory from another, whose files it can still read and stands for. The
 * first lists those, the second adds external data that outlives `g`, and the last frees `model`.
 */
weft_status source_files_derive(const source_files *files, graph *g, source_files *out_derived);
weft_status source_files_lend_file(source_files *files, graph *g, const char *name,
                                   const void *data, size_t size);
weft_status source_files_take_model(source_files *files, graph *g, text *model);

/* What was supplied or lent under this name, or NULL. */
weft_status source_files_find_supplied(source_files *files, graph *g, const char *name,
                                       bool is_tensor, const source_file **out_file);

/* A file that the model refers to. With links resolved, it must lie under the folder of the model's
 * path or under that of the file which the path leads to, as in the Hugging Face cache. */
weft_status source_files_open(source_files *files, graph *g, const char *path,
                              const source_file **out_file);

/* Whether there is such a file. One that is not there is noted too, since making it would change
 * what the model reads. */
weft_status source_files_find(source_files *files, graph *g, const char *path, bool *out_exists);

/* Holds the mapped files open until source_files_release, so that they can be checked even after
 * they are renamed, replaced or deleted. Their pages leave memory until they are next read. */
void source_files_hold(source_files *files);
void source_files_release(source_files *files);

/* Before graph_trim of `g`, which read `files`: lets the model be read again from `out_kept` for as
 * long as `g` lives. Files that `g` mapped are held so, and blocks that it needs anyway stay. With
 * `may_copy`, all the files are copied instead. `out_kept` stays empty if any is out of reach. */
weft_status source_files_keep(const source_files *files, graph *g, bool may_copy,
                              source_files *out_kept);

/* Makes `keeper` the owner of the files that a graph has just read, and lists them in `out_kept`.
 * That graph goes on using them, so `keeper` must outlive it. */
weft_status source_files_hand_over(const source_files *files, graph *keeper,
                                   source_files *out_kept);

uint64_t source_files_bytes(const source_files *files);

/* Fails unless each mapped file is known not to have been written to since it was opened. Reading
 * one that has been gives another model's bytes, or SIGBUS. */
weft_status source_files_check_unchanged(const source_files *files);

/* Whether writing `path` would replace the model's own file; and the file that it would replace or
 * make, or NULL. */
bool source_files_is_model(const source_files *files, const char *path);
const source_file *source_files_at(const source_files *files, const char *path);

file_privacy source_files_privacy(const source_files *files);

#endif
