/* Each model that may be concerned is read, which shows the files that it opens and those that it
 * looks for first. */
#include "formats/files/neighbours.h"

#include <strings.h>

#include "formats/files/read.h"
#include "formats/paths.h"

typedef struct {
  model_target *target;
  const source_files *source;
  fold_function *fold;
} conversion;

/* The path of a sidecar that changes what is read from `files`, or NULL. A model that does not load
 * has no answers to lose to a new file, but still owns its old ones. */
static const char *harmful_sidecar(const output_set *set, const source_files *files, bool loads) {
  if (source_files_is_model(files, set->files[0].path)) return NULL;
  for (int i = 1; i < set->count; i++) {
    const source_file *file = source_files_at(files, set->files[i].path);
    if (file && (loads || file->resolved) && !output_file_changes_nothing(&set->files[i]))
      return set->files[i].path;
  }
  return NULL;
}

static weft_status find_harm(const conversion *c, const char *path, const char **out_sidecar) {
  *out_sidecar = NULL;
  if (!path_exists(path)) return WEFT_OK;
  graph *g;
  TRY(graph_create(&g));
  g->fold = c->fold;
  source_files files = {0};
  weft_status status = source_files_open_model(&files, g, path);
  if (status == WEFT_OK)
    status = source_read(g, &files, &(weft_model_options)WEFT_MODEL_OPTIONS_INIT);
  *out_sidecar = harmful_sidecar(&c->target->files, &files, status == WEFT_OK);
  graph_destroy(g);
  return status == WEFT_OUT_OF_MEMORY_ERROR ? status : WEFT_OK;
}

static weft_status spare_namesake(const conversion *c, const char *path) {
  TRY_ALLOC(path);
  /* The source's own files have been spared already, and the target is being replaced. */
  if (source_files_is_model(c->source, path) || !strcmp(path, c->target->path)) return WEFT_OK;
  const char *sidecar;
  TRY(find_harm(c, path, &sidecar));
  if (!sidecar) return WEFT_OK;
  if (!source_files_is_model(c->source, c->target->path)) {
    return error_set(WEFT_INVALID_STATE_ERROR,
                     "writing '%s' would change the weights of '%s'; remove that or choose another "
                     "name for '%s'",
                     sidecar, path, c->target->path);
  }
  error_format("'%s' shares the weights that are replaced; convert it again", path);
  target_warn(c->target);
  return WEFT_OK;
}

/* A link at the target's path is replaced, and the model that it leads to stays behind. */
static weft_status spare_linked(const conversion *c) {
  const char *path = c->target->path;
  char linked[PATH_MAX];
  if (!path_is_link(path) || path_resolve(path, linked) != WEFT_OK) return WEFT_OK;
  const char *sidecar;
  TRY(find_harm(c, linked, &sidecar));
  if (!sidecar) return WEFT_OK;
  return error_set(WEFT_INVALID_STATE_ERROR,
                   "'%s' is a link, and writing '%s' would change the weights of '%s'; write that "
                   "file or choose another name",
                   path, sidecar, linked);
}

static weft_status spare_listed(void *context, const char *name) {
  const conversion *c = context;
  const char *extension = path_extension(name);
  if (strcasecmp(extension, ".webnn") != 0 && strcasecmp(extension, ".json") != 0) return WEFT_OK;
  return spare_namesake(c, path_beside(c->target->graph->memory, c->target->path, name));
}

/* Any graph in the folder that has no weights of its own stem takes these. */
static bool writes_common_weights(const output_set *set) {
  const char *name = path_file_name(set->files[set->count - 1].path);
  return !strcmp(name, "model.safetensors") || !strcmp(name, "model.weights");
}

weft_status spare_neighbours(model_target *target, const source_files *source,
                             fold_function *fold) {
  if (target->files.count == 1) return WEFT_OK;
  conversion c = {target, source, fold};
  arena *memory = target->graph->memory;
  TRY(spare_linked(&c));
  if (strcasecmp(path_extension(target->path), ".onnx") == 0) return WEFT_OK;
  TRY(spare_namesake(&c, path_with_extension(memory, target->path, ".onnx")));
  if (writes_common_weights(&target->files))
    return path_list_folder(target->path, spare_listed, &c);
  TRY(spare_namesake(&c, path_with_extension(memory, target->path, ".webnn")));
  return spare_namesake(&c, path_with_extension(memory, target->path, ".json"));
}
