# The WebAssembly build: the engine and Node's addon as weftnn.wasm and weftnn-relaxed.wasm, which
# differ only in their kernels, and the scripts that tools/web/bundle.mjs makes for browsers.
set(here ${CMAKE_CURRENT_LIST_DIR})

file(GLOB addon_sources CONFIGURE_DEPENDS bindings/node/addon/*.c)
add_library(addon_objects OBJECT ${addon_sources})
target_include_directories(addon_objects PRIVATE include)
target_include_directories(addon_objects SYSTEM PRIVATE node_modules/node-api-headers/include)
target_compile_definitions(addon_objects PRIVATE NAPI_VERSION=8 NAPI_EXTERN=)
target_compile_options(addon_objects PRIVATE -Os)

# Emscripten's runtime passes on a call of each function that node_api.cjs has.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${here}/node_api.cjs)
file(STRINGS ${here}/node_api.cjs imports REGEX "^ +napi_[a-z0-9_]+[(:]")
string(REGEX MATCHALL "  napi_[a-z0-9_]+" imports "${imports}")
list(TRANSFORM imports REPLACE "  (.+)" "\\1: (...args) => Module['nodeApi']['\\1'](...args),")
list(JOIN imports "\n" imports)
set(library ${PROJECT_BINARY_DIR}/generated/imports.js)
file(CONFIGURE OUTPUT ${library} CONTENT "addToLibrary({
${imports}
emscripten_num_logical_cores: () => Module['cpus'],
// Emscripten's own clears the block that a file is about to fill.
$mmapAlloc__deps: ['emscripten_builtin_memalign'],
$mmapAlloc: (size) => _emscripten_builtin_memalign(65536, size),
});")

set(stop_functions _weft_stop_create,_weft_stop_watch,_weft_stop_unwatch)
function(add_wasm name kernels)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE engine_objects addon_objects ${kernels} ${JSON_C_LIBRARY})
  target_link_options(${name} PRIVATE --no-entry --js-library=${library}
    -sMODULARIZE -sEXPORT_NAME=createRuntime -sWASM_ASYNC_COMPILATION=0 -sDYNAMIC_EXECUTION=0
    -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4gb -sINITIAL_MEMORY=16mb -sSTACK_SIZE=8mb
    -Wno-pthreads-mem-growth -sPTHREAD_POOL_SIZE_STRICT=0
    -sEXPORTED_FUNCTIONS=_malloc,_free,_napi_register_wasm_v1,${stop_functions}
    -sEXPORTED_RUNTIME_METHODS=FS,wasmTable
    -sINCOMING_MODULE_JS_API=instantiateWasm,wasmMemory,mainScriptUrlOrBlob)
  set_target_properties(${name} PROPERTIES SUFFIX .cjs LINKER_LANGUAGE C LINK_DEPENDS ${library})
endfunction()
add_wasm(weftnn kernels_simd128)
add_wasm(weftnn-relaxed kernels_relaxed)

set(bundler ${PROJECT_SOURCE_DIR}/tools/web/bundle.mjs)
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS ${here}/*js bindings/node/lib/*.cjs)
add_custom_command(OUTPUT weftnn.js COMMAND node ${bundler} ${PROJECT_BINARY_DIR}
                   DEPENDS weftnn weftnn-relaxed ${bundler} ${scripts})
add_custom_target(bundles ALL DEPENDS weftnn.js)
