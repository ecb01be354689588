# `cmake --install`: libraries, headers, the command and its manual, and what CMake and pkg-config
# need to find them. The installed tree can be moved.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/weftnn)

set_target_properties(weftnn_shared PROPERTIES EXPORT_NAME weftnn)
set_target_properties(weftnn_static PROPERTIES EXPORT_NAME static)
install(TARGETS ${installed_libraries} EXPORT weftnn
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/weftnn TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
if(WEFT_BUILD_COMMAND)
  install(TARGETS weftnn)
  install(FILES docs/weftnn.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

install(EXPORT weftnn NAMESPACE weftnn:: FILE weftnnConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(weftnnConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/weftnnConfigVersion.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR}
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM static_needs REPLACE "^.*/lib([^/.]+)\\.[^/]*$" "\\1" OUTPUT_VARIABLE link_flags)
list(TRANSFORM link_flags PREPEND -l)
list(JOIN link_flags " " link_flags)
configure_file(cmake/weftnn.pc.in weftnn.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/weftnn.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
