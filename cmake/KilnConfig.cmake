# Defines Kiln::runtime and kiln_add_model(); and Kiln::compiler and Kiln::kiln, unless only the runtime was built.

include("${CMAKE_CURRENT_LIST_DIR}/KilnTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/KilnAddModel.cmake")

foreach(_kiln_component IN LISTS Kiln_FIND_COMPONENTS)
  if(TARGET Kiln::${_kiln_component})
    set(Kiln_${_kiln_component}_FOUND TRUE)
  elseif(Kiln_FIND_REQUIRED_${_kiln_component})
    set(Kiln_FOUND FALSE)
    set(Kiln_NOT_FOUND_MESSAGE "This installation of Kiln has no component `${_kiln_component}`")
  endif()
endforeach()
unset(_kiln_component)
