/* A model's kernels as source, for a device that cannot compile them itself. */
#include "api/arguments.h"
#include "api/devices.h"
#include "api/load.h"
#include "backends/cpu/device.h"
#include "backends/gpu/collector.h"
#include "backends/gpu/drivers/fpga.h"
#include "base/output_file.h"
#include "runtime/compile/plan.h"

static weft_status save(const device *collector, const source_files *files, const char *path,
                        int *out_count) {
  if (source_files_at(files, path)) {
    return error_set(WEFT_INVALID_STATE_ERROR, "'%s' is a file of the model; choose another name",
                     path);
  }
  text source = {0};
  output_file file;
  *out_count = collector_write(collector, &source);
  weft_status status = source.exhausted
                           ? WEFT_OUT_OF_MEMORY_ERROR
                           : output_file_open(path, source_files_privacy(files), &file);
  if (status == WEFT_OK) {
    output_file_write(&file, source.bytes, source.length);
    status = output_file_commit(&file);
  }
  text_free(&source);
  return status;
}

weft_status weft_device_write_fpga_kernels(const char *model_path,
                                           const weft_model_options *options,
                                           const char *source_path, int *out_count) {
  API_REQUIRE(model_path);
  API_REQUIRE(source_path);
  API_REQUIRE(out_count);
  weft_model_options full;
  plan_options settings = {0};
  TRY(api_read_model_options(options, &full));
  TRY(cpu_device_open(&settings.cpu));
  TRY(collector_open(&FPGA_TARGET, &settings.device));
  graph *g = NULL;
  plan *p = NULL;
  source_files files = {0};
  weft_status status = api_read_graph(model_path, NULL, 0, &full, &files, NULL, &g);
  if (status == WEFT_OK) status = plan_compile(g, &settings, &p);
  if (status == WEFT_OK) status = save(settings.device, &files, source_path, out_count);
  plan_destroy(p);
  graph_destroy(g);
  devices_close(settings.device);
  return status;
}
