/* What stands in for the parts that a build leaves out; see cmake/parts.cmake. */
#include "api/session/optimized.h"
#include "weftnn/device.h"
#include "weftnn/save.h"

#if defined(WEFT_WITHOUT_DEVICES)
weft_status weft_device_write_fpga_kernels(const char *model_path,
                                           const weft_model_options *options,
                                           const char *source_path, int *out_count) {
  (void)model_path, (void)options, (void)source_path, (void)out_count;
  return error_set(WEFT_NOT_SUPPORTED_ERROR, "this build of weftnn leaves out device fpga");
}
#endif

#if defined(WEFT_WITHOUT_WRITERS)
static weft_status refuse_to_write(const char *path) {
  return error_set(WEFT_NOT_SUPPORTED_ERROR,
                   "cannot write '%s': this build of weftnn leaves out the writers",
                   path ? path : "");
}

weft_status weft_network_save(const weft_network *network, const char *path,
                              const weft_save_options *options) {
  (void)network, (void)options;
  return refuse_to_write(path);
}

weft_status weft_draw_onnx(const char *model_path, const char *page_path,
                           const weft_save_options *options) {
  (void)model_path, (void)options;
  return refuse_to_write(page_path);
}

weft_status optimized_write(source_loan *origin, const weft_session_options *options,
                            const char *data_name) {
  (void)origin, (void)data_name;
  return refuse_to_write(options->optimized_path);
}
#endif
