<?xml version="1.0"?>
<package format="3">
  <name>vision_msgs</name>
  <version>0.0.0</version>
  <description>The 2D messages of vision_msgs 4.1, field for field, for tests on a machine without ROS.</description>
  <maintainer email="maintainers@example.com">tracker_ros maintainers</maintainer>
  <license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
</package>
