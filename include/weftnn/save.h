/* Writing a network as a file. The network comes from weft_network_load, in any format that weftnn
 * reads, or from weft_builder_build_network. */
#ifndef WEFTNN_SAVE_H
#define WEFTNN_SAVE_H

#include "weftnn/network.h"

#ifdef __cplusplus
extern "C" {
#endif

/* How to store float weights; see docs/quantization.md. Inputs and outputs keep their types. */
typedef enum weft_quantization {
  WEFT_QUANTIZE_NONE = 0,
  WEFT_QUANTIZE_INT8 = 1,
  WEFT_QUANTIZE_INT4 = 2,
  WEFT_QUANTIZE_FLOAT16 = 3,
} weft_quantization;

/* What quantising did with one float tensor. */
typedef struct weft_weight_info {
  const char *name;
  weft_data_type type, new_type; /* the same if it was left alone */
  uint64_t bytes, new_bytes;     /* the latter with scales and zero points */
  int64_t block_size;            /* 0 unless it is in blocks */
  /* Why it stayed in float, or NULL if it was quantised. With a reason it may still have become
   * float16, if that changes no element. */
  const char *reason;
} weft_weight_info;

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

  /* From here to `quantize_context` counts only if `quantize` is set. */
  weft_quantization quantize;
  int block_size; /* 16, 32, 64, 128 or 256; default: chosen for each matrix */
  int threads;    /* default: the physical cores that this process may use */
  /* A weight stays in float if its name, or that of a node which reads it, contains one of these.
   */
  const char *const *keep;
  size_t keep_count;
  /* These may be NULL, and are called on the caller's thread before any file is opened. `report`
   * gets each float tensor of more than one element, which lasts until it returns. `progress` gets
   * bytes of the weights, last with `done` equal to `total`; if it gives false, the save ends with
   * WEFT_ABORT_ERROR. */
  void (*report)(void *context, const weft_weight_info *weight);
  bool (*progress)(void *context, uint64_t done, uint64_t total);
  void *quantize_context;

  const char *note; /* .html: text for the top of the overview, or NULL */
  /* .html: the steps from weft_execution_profile, whose times are shown at their nodes. */
  const weft_profile_entry *profile;
  size_t profile_count;
} weft_save_options;

#define WEFT_SAVE_OPTIONS_INIT                                                                   \
  {                                                                                              \
    sizeof(weft_save_options), false, false, false, false, NULL, NULL, WEFT_QUANTIZE_NONE, 0, 0, \
        NULL, 0, NULL, NULL, NULL, NULL, NULL, 0                                                 \
  }

/* Writes the form that the extension of `path` names: .onnx, .webnn, .json (GraphJson), .mjs, .html
 * or .dot. Weights may go in files beside it. `options` may be NULL. After a failure, the files
 * that were there are unchanged. It is an error to change a file that the network was loaded from,
 * unless `path` is the model's own, or to save a network whose mapped files have been overwritten.
 * The new files' modes let nobody read them whom the modes of those files keep out; the permissions
 * of their folders are not taken into account. */
WEFT_API weft_status weft_network_save(const weft_network *network, const char *path,
                                       const weft_save_options *options);

/* Draws an ONNX file's own nodes as an .html page, and marks those that weftnn does not support.
 * `options` may be NULL. Give the message of a load's WEFT_NOT_SUPPORTED_ERROR as its `note`: that
 * becomes a warning, or the error again if the file is not ONNX or the page not .html. */
WEFT_API weft_status weft_draw_onnx(const char *model_path, const char *page_path,
                                    const weft_save_options *options);

#ifdef __cplusplus
}
#endif
#endif
