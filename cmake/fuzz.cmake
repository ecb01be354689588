# The fuzz targets, built by `fuzz_targets`. With WEFT_FUZZ they are libFuzzer programs. Otherwise
# each is a test that replays what it once found.
file(GLOB harness_sources CONFIGURE_DEPENDS tests/fuzz/support/*.c)
add_library(fuzz_harness STATIC EXCLUDE_FROM_ALL ${harness_sources} tests/c/support/random.c)
target_include_directories(fuzz_harness PUBLIC tests/fuzz/support tests/c)
target_link_libraries(fuzz_harness PUBLIC engine)
add_programs(fuzz_targets tests/fuzz/fuzz_*.c fuzz fuzz_harness)

if(WEFT_FUZZ)
  # Tracing the comparisons in loops over elements would take most of the time, and teach nothing.
  target_compile_options(engine_objects PRIVATE -fsanitize=fuzzer-no-link)
  set(hot_sources ${engine_sources})
  list(FILTER hot_sources INCLUDE REGEX "^src/(base|reference|backends/cpu)/|/(data_type|tensor|protobuf)\\.c")
  set_source_files_properties(${hot_sources} PROPERTIES COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp)
  target_link_options(fuzz_harness INTERFACE -fsanitize=fuzzer LINKER:-u,LLVMFuzzerTestOneInput)
  target_sources(fuzz_onnx PRIVATE tests/fuzz/protobuf_mutator.c)
  return()
endif()

target_sources(fuzz_harness PRIVATE tests/fuzz/replay.c)
foreach(program ${programs})
  string(REPLACE fuzz_ "" target ${program})
  file(GLOB findings CONFIGURE_DEPENDS tests/fuzz/findings/${target}/*)
  if(findings)
    add_test(NAME ${program} COMMAND ${program} ${findings})
    add_dependencies(c_tests ${program})
  endif()
endforeach()
