cmake_minimum_required(VERSION 3.20)
project(vision_msgs)

find_package(Python3 REQUIRED COMPONENTS Interpreter Development NumPy)
foreach(dependency ament_cmake rosidl_default_generators std_msgs geometry_msgs)
  find_package(${dependency} REQUIRED)
endforeach()

file(GLOB messages RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} msg/*.msg)
rosidl_generate_interfaces(vision_msgs ${messages} DEPENDENCIES std_msgs geometry_msgs)
ament_package()
