cmake_minimum_required(VERSION 3.16)
project(uq_tta_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)
find_package(vision_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/TrackedObject.msg
  msg/TrackedObjectArray.msg
  msg/UncertainDetection.msg
  msg/UncertainDetectionArray.msg
  DEPENDENCIES geometry_msgs std_msgs vision_msgs
)

install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)
install(PROGRAMS scripts/uq-tta DESTINATION lib/${PROJECT_NAME})
install(PROGRAMS scripts/uq-tta DESTINATION bin)

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  ament_add_pytest_test(tests test TIMEOUT 1800)
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()

# The message generator installs a Python package of this name, on Rolling as late as ament_package(). The sources are
# laid over it afterwards, or its __init__.py would replace ours.
ament_get_python_install_dir(python_dir)
install(DIRECTORY uq_tta_ros/ DESTINATION ${python_dir}/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY msg/ DESTINATION ${python_dir}/${PROJECT_NAME}/definitions)
