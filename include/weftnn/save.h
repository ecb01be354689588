/* Writing a network as a file. The network comes from weft_network_load, in any format that weftnn
 * reads, or from weft_builder_build_network. */
#ifndef WEFTNN_SAVE_H
#define WEFTNN_SAVE_H

#include "weftnn/network.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Start from WEFT_SAVE_OPTIONS_INIT. An option that does not concern the format is ignored. */
typedef struct weft_save_options {
  size_t size;        /* sizeof(weft_save_options), which lets the struct grow */
  bool optimize;      /* fold constants, merge equal nodes and recognise composites first */
  bool strict;        /* .webnn, .json: refuse what WebNN cannot express, instead of warning */
  bool raw_weights;   /* .webnn, .json: a raw blob and a manifest, instead of SafeTensors */
  bool external_data; /* .onnx: keep the weights in a second file, even below 2 GB */
  /* Called with each warning, if it is not NULL. The message lasts until it returns. */
  void (*warn)(void *context, const char *message);
  void *warn_context;
} weft_save_options;

#define WEFT_SAVE_OPTIONS_INIT \
  { sizeof(weft_save_options), false, false, false, false, NULL, NULL }

/* Writes the form that the extension of `path` names: .onnx, .webnn, .json (GraphJson), .mjs, .html
 * or .dot. Weights may go in files beside it. `options` may be NULL. After a failure, the files
 * that were there are unchanged. It is an error to change a file that the network was loaded from,
 * unless `path` is the model's own, or to save a network whose mapped files have been overwritten.
 * The new files' modes let nobody read them whom the modes of those files keep out; the permissions
 * of their folders are not taken into account. */
WEFT_API weft_status weft_network_save(const weft_network *network, const char *path,
                                       const weft_save_options *options);

#ifdef __cplusplus
}
#endif
#endif
