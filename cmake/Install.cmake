# The installed tree, which works wherever it is moved, and the Debian package of it.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/Kiln")

install(TARGETS kiln_runtime_shared EXPORT KilnTargets FILE_SET HEADERS
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}") # For a CMake that is too old for file sets.
if(KILN_BUILD_COMPILER)
  install(TARGETS kiln kiln_compiler_shared EXPORT KilnTargets FILE_SET HEADERS)
endif()
install(EXPORT KilnTargets NAMESPACE Kiln:: DESTINATION "${package_folder}")

# Interfaces only grow, so a project that asks for one version builds with any later one.
write_basic_package_version_file(KilnConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/KilnConfig.cmake cmake/KilnAddModel.cmake "${PROJECT_BINARY_DIR}/KilnConfigVersion.cmake"
        DESTINATION "${package_folder}")

set(documents_folder "${CMAKE_INSTALL_DATAROOTDIR}/doc/kiln")
install(FILES README.md CHANGELOG.md DESTINATION "${documents_folder}")
install(DIRECTORY docs samples DESTINATION "${documents_folder}" PATTERN build EXCLUDE PATTERN __pycache__ EXCLUDE)

if(KILN_BUILD_COMPILER)
  install(FILES tools/editors/completion.bash RENAME kiln
          DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/bash-completion/completions")
  install(DIRECTORY tools/editors DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/kiln" FILES_MATCHING PATTERN *.json)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_NAME kiln)
  if(NOT KILN_BUILD_COMPILER)
    set(CPACK_PACKAGE_NAME kiln-runtime)
    set(CPACK_DEBIAN_PACKAGE_CONFLICTS kiln)
  endif()
  set(CPACK_PACKAGE_CONTACT "The Kiln maintainers")
  set(CPACK_PACKAGE_DESCRIPTION
      "Kiln compiles a model, with its loops and gradients, into a small library with a C header.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON) # The dependencies are whatever was linked.
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS cmake)
  include(CPack)
endif()
