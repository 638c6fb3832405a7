# In pipeline order: a stage includes only those above it.
add_subdirectory(support)
add_subdirectory(ir)
add_subdirectory(interpreter)
add_subdirectory(schedule/placement)
add_subdirectory(codegen/interface)
add_subdirectory(toolchain)
add_subdirectory(report)
