# weftnn.node, the Node package's addon. It is built only if the Node-API headers are at hand.
find_path(NODE_API_DIR node_api.h PATHS ${PROJECT_SOURCE_DIR}/node_modules/node-api-headers/include
          NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
if(NOT EXISTS ${NODE_API_DIR}/node_api.h OR WEFT_SANITIZE)
  return()
endif()

file(GLOB addon_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/addon/*.c)
add_library(node_addon MODULE ${addon_sources})
target_include_directories(node_addon SYSTEM PRIVATE ${NODE_API_DIR})
target_compile_definitions(node_addon PRIVATE NAPI_VERSION=8)
target_link_libraries(node_addon PRIVATE weftnn_static)
# Node unloads an addon with the worker that loaded it, but the engine's idle threads live on.
target_link_options(node_addon PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
set_target_properties(node_addon PROPERTIES OUTPUT_NAME weftnn PREFIX "" SUFFIX .node)
